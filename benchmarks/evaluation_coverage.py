"""How often 95% intervals hold the truth, resampling people and resampling scores.

    EDGEMATCH_DATA=... python benchmarks/evaluation_coverage.py [--trials 300]

Each trial draws a small site from BSSR1's 517 people; the truth is the figure for them all. As a site
is a tenth or a fifth of the whole, it lies a little nearer the truth than an independent one would.
About a minute.
"""

import argparse
import os
from pathlib import Path

import numpy as np

from edgematch.evaluation import Intervals, Scores, Trials, read_scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=300)
    trials = parser.parse_args().trials
    whole = read_scores(Path(os.environ["EDGEMATCH_DATA"], "scores/bssr1/face-C.csv"))
    matrix = np.empty((len(whole.people),) * 2)
    for kind in (whole.genuine, whole.impostor):
        matrix[kind.claimed, kind.actual] = kind.score
    point = whole.curve.at_fmr(0.01)
    random = np.random.default_rng(0)
    for size in (50, 100):
        claimed, actual = np.indices((size, size)).reshape(2, -1)
        kinds = np.where(claimed == actual, "genuine", "impostor")
        covered = np.zeros((2, 2))
        for _ in range(trials):
            site = random.choice(len(matrix), size, replace=False)
            named = Scores.of(matrix[np.ix_(site, site)].ravel(), kinds, claimed, actual)
            nameless = Scores(Trials(named.genuine.score), Trials(named.impostor.score))
            for tally, scores in zip(covered, (named, nameless), strict=True):
                intervals = Intervals(scores, fmrs=(), thresholds=[point.threshold])
                eer, fmr = intervals.eer, intervals.fmr(point.threshold)
                tally += eer.low <= whole.curve.eer <= eer.high, fmr.low <= point.fmr <= fmr.high
        for drawn, (eer, fmr) in zip(("people", "scores"), covered / trials, strict=True):
            print(f"{size} people, resampling {drawn}: EER {eer:.0%}, FMR of 1% {fmr:.0%} (target 95%)")


if __name__ == "__main__":
    main()
