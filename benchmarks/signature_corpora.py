"""The signature corpora by writer, and their signatures as other devices would have recorded them."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from edgematch.corpus import files_by_subject, read_list
from edgematch.samples.signature import Signature, read_signature

CORPORA = {"SVC2004": "svc2004-task2", "SUSIG": "susig-visual"}
FOLDS = 5
SESSION = 10


class Writer(NamedTuple):
    corpus: str
    name: str
    fold: int
    genuine: list[Signature]
    """In the order of signing: two sessions, of which the first starts with the listed references."""
    forged: list[Signature]
    files: list[Path]
    """Of the genuine ones."""


@cache
def writers() -> list[Writer]:
    found = []
    for corpus, name in CORPORA.items():
        folder = Path(os.environ["EDGEMATCH_DATA"]) / "signatures" / name
        trials = read_list(folder / "trials.csv")
        genuine = files_by_subject([row for row in trials if row.get("kind") == "genuine"])
        forged = files_by_subject([row for row in trials if row.get("kind") == "forgery"])
        for number, (writer, files) in enumerate(files_by_subject(read_list(folder / "enrol.csv")).items()):
            files += genuine[writer]
            own, others = ([read_signature(f.read_bytes()) for f in each] for each in (files, forged[writer]))
            found.append(Writer(corpus, writer, number % FOLDS, own, others, files))
    return found


def wander(random, count, smoothness):
    """Smooth noise of unit spread."""
    return gaussian_filter1d(random.normal(size=count), smoothness, mode="wrap") * np.sqrt(3.545 * smoothness)


def as_recorded(signature, random):
    return signature


def without_pressure(signature, random):
    return signature._replace(pressure=None)


def by_finger(signature, random):
    """60 Hz, whole pixels of 800 across, 2 ms of jitter in the stamps, and only gaps between strokes."""
    steps = np.diff(signature.time, prepend=0)
    lifted = ~signature.pen_down | (steps > 0.045)
    # Both corpora sample at 100 Hz, whatever their stamps say.
    time = np.cumsum(np.where(lifted, np.maximum(steps, 0.01), 0.01))
    strokes = []
    for stroke in np.split(np.arange(len(time)), np.flatnonzero(lifted)[1:]):
        first, last = time[stroke[[0, -1]]]
        ticks = np.arange(first + random.random() * min(1 / 60, last - first), last + 1e-9, 1 / 60)
        strokes.append([np.interp(ticks, time[stroke], row[stroke]) for row in (*signature[:2], time)])
    x, y, time = np.hstack(strokes)
    pixel = np.hypot(np.ptp(x), np.ptp(y)) / 800
    stamps = np.round(time + random.normal(0, 0.002, len(time)), 3)
    return Signature(np.rint(x / pixel), np.rint(-y / pixel), stamps - stamps[0])


def with_idle_pressure(signature, random):
    """A finger on a screen whose coarse "pressure" says nothing about the writer."""
    signature = by_finger(signature, random)
    level = 8 * random.lognormal(0, 0.1) + wander(random, len(signature.x), 3)
    return signature._replace(pressure=np.rint(level) / 16)


DEVICES = {
    "as recorded": as_recorded,
    "no pressure": without_pressure,
    "60 Hz, jitter, no pressure": by_finger,
    "60 Hz, jitter, idle pressure": with_idle_pressure,
}
