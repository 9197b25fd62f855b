"""Whether a threshold calibrated on enrolled templates holds on samples that were not enrolled.

    EDGEMATCH_DATA=... python benchmarks/evaluation_calibration.py

About 20 seconds.
"""

import math
import os
from pathlib import Path

from edgematch.corpus import files_by_subject, read_list
from edgematch.evaluation import Scores, calibrate_enrolled
from edgematch.matchers import make_template, open_matcher
from edgematch.samples import read_sample
from edgematch.scoring import Gallery

FMR = 0.01
CORPORA = {
    "signatures/svc2004-task2": "signature",
    "signatures/susig-visual": "signature",
    "faces/orl": "face-wavelet",
}


def main() -> None:
    for corpus, name in CORPORA.items():
        folder, matcher = Path(os.environ["EDGEMATCH_DATA"], corpus), open_matcher(name)
        people, trials = files_by_subject(read_list(folder / "enrol.csv")), read_list(folder / "trials.csv")
        templates = [make_template(matcher, [*map(read_sample, files)]) for files in people.values()]
        found = calibrate_enrolled(matcher, templates, FMR)
        gallery = Gallery(matcher)
        gallery.enrol(people)
        values = [math.nan if each.score is None else each.score for each in gallery.score_list(trials)]
        scores = Scores.of(values, (trial.get("kind") for trial in trials))
        real = scores.curve.at(found.threshold)
        forged = (
            f", forgeries {scores.against_forgeries().curve.at(found.threshold).fmr:.0%}"
            if scores.forgery
            else ""
        )
        expected = "unknown" if found.fnmr is None else f"{found.fnmr:.1%}"
        print(
            f"{corpus}, {name}: expected FMR {found.fmr:.2%} (up to {found.fmr_interval.high:.2%}),"
            f" FNMR {expected}; on the trials FMR {real.fmr:.2%}, FNMR {real.fnmr:.1%}{forged}"
        )


if __name__ == "__main__":
    main()
