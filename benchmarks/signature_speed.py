"""The signature matcher's speed beside its peers, on corpus signatures and on the largest legal input.

    EDGEMATCH_DATA=... python benchmarks/signature_speed.py

Under a minute. Each time is the least of several runs, taken in turn with the peer's.
"""

import time
from functools import partial

import hmmlearn_recipe
import numpy as np
from dtaidistance import dtw_ndim
from signature_corpora import CORPORA, writers

from edgematch.matchers import open_matcher
from edgematch.matchers.signature.warp import BAND, side_by_side, warp
from edgematch.samples.signature import MAX_POINTS, Signature, write_signature

PEOPLE = 10
MATCHER = open_matcher("signature")


def least(*calls, runs=15):
    times = np.empty((runs, len(calls)))
    for run in range(runs):
        for number, call in enumerate(calls):
            started = time.perf_counter()
            call()
            times[run, number] = time.perf_counter() - started
    return times.min(axis=0)


def warping(references, probe):
    """dtaidistance's band is not slanted, so both get references stretched to the probe's length."""
    ours, *theirs = (MATCHER.extract(data).view(True).embedded for data in (probe, *references))
    theirs = [each[np.linspace(0, len(each) - 1, len(ours)).astype(int)] for each in theirs]
    columns, starts = side_by_side(theirs)
    first, *others = (each.astype(float) for each in (ours, *theirs))
    window = int(BAND * len(ours)) + 3
    return least(
        lambda: [dtw_ndim.distance_fast(first, other, window=window) for other in others],
        lambda: [warp(ours, columns, starts[i], starts[i + 1]) for i in range(len(theirs))],
    )


def scoring(references, probe):
    model = hmmlearn_recipe.enrol(references)
    template = MATCHER.load(MATCHER.enrol([MATCHER.extract(data) for data in references]))
    return least(
        partial(hmmlearn_recipe.score, model, probe),
        lambda: MATCHER.compare(template, MATCHER.extract(probe)),
    )


def _longest(seed):
    """As many points as are allowed, over three hours."""
    along = np.linspace(0, 1, MAX_POINTS)
    along += 0.002 * np.sin((7 + 3 * seed) * along + seed)
    x, y = np.sin(90 * along) + 9 * along, np.sin(230 * along)
    return write_signature(Signature(x, y, np.linspace(0, 10_800, MAX_POINTS), 2 + np.sin(50 * along)))


def extremes():
    files = writers()[2].files
    probe, *references = (MATCHER.extract(file.read_bytes()) for file in files[:6])
    stored = MATCHER.enrol(references)
    template, traces = MATCHER.load(stored), MATCHER.trace(references[0]) * 10_000
    *longest, last = map(_longest, range(MATCHER.max_samples + 1))
    largest = MATCHER.load(MATCHER.enrol([MATCHER.extract(data) for data in longest]))
    calls = {
        "enrol five": lambda: MATCHER.enrol(references),
        f"load a template ({len(stored):,} bytes)": lambda: MATCHER.load(stored),
        "replay check, no traces": lambda: MATCHER.is_replay(template, probe, b""),
        "replay check, 10,000 traces": lambda: MATCHER.is_replay(template, probe, traces),
        "100,000 points against ten such": lambda: MATCHER.compare(largest, MATCHER.extract(last)),
    }
    for title, seconds in zip(calls, least(*calls.values()), strict=True):
        print(f"{title}: {seconds * 1e3:.2f} ms")


def main():
    MATCHER.warm()
    rows = (
        ("DTW, five references", warping, "dtaidistance", 2.5),
        ("samples to score", scoring, "hmmlearn", 3),
    )
    for title, race, peer, target in rows:
        for corpus in CORPORA:
            people = [writer for writer in writers() if writer.corpus == corpus][:PEOPLE]
            samples = [[file.read_bytes() for file in writer.files[:6]] for writer in people]
            theirs, ours = np.array([race(each[:5], each[5]) for each in samples]).T
            print(
                f"{title}, {corpus}: {ours.mean() * 1e6:.0f} µs, {peer} {theirs.mean() * 1e6:.0f} µs:"
                f" {theirs.sum() / ours.sum():.1f}x (target {target}x; worst {min(theirs / ours):.1f}x)"
            )
    extremes()


if __name__ == "__main__":
    main()
