"""Real tables of vectors for the `vector` benchmark, made from the corpora."""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from edgematch.corpus import read_list
from edgematch.samples.signature import read_signature


class Corpus(NamedTuple):
    """A row for each file, with a person's enrolment files first."""

    vectors: np.ndarray
    person: np.ndarray
    forged: np.ndarray
    references: int


def pixels(file):
    with Image.open(file) as picture:
        return np.asarray(picture, np.float64).ravel()


def statistics(file):
    """39 numbers that describe a whole signature: its time, shape, speed, direction and pressure."""
    x, y, time, pressure, pen_down = read_signature(file.read_bytes())
    step = np.diff(x + 1j * y)[pen_down[1:]]
    seconds = np.diff(time).clip(0, 0.5)
    writing, length = seconds[pen_down[1:]].sum(), np.abs(step).sum()
    velocity = np.convolve(step, [1, 2, 3, 2, 1], "valid")
    velocity /= np.abs(velocity).mean()
    speed, change = np.abs(velocity), np.diff(velocity)
    direction = (np.angle(velocity) / (2 * np.pi) + 1 / 16) % 1
    positive = [
        *(seconds.sum(), writing, np.count_nonzero(~pen_down), length / writing),
        *(np.ptp(x) / np.ptp(y), x.std() / y.std(), length / np.ptp(x), length / np.ptp(y)),
        *(speed.std(), speed.max(), np.abs(change).mean(), np.abs(velocity.real).mean()),
        *(1 + np.count_nonzero(np.diff(part > 0)) for part in (velocity.real, velocity.imag)),
        *(pressure.mean(), pressure.std(), np.abs(np.diff(pressure)).mean()),
    ]
    order = np.arange(len(x))
    return np.concatenate(
        [
            np.log(positive),
            [np.corrcoef(a, b)[0, 1] for a, b in ((x, y), (x, order), (y, order), (pressure, order))],
            [
                (place - part.min()) / np.ptp(part)
                for part in (x, y)
                for place in (part[0], part[-1], part.mean())
            ],
            [np.mean(velocity.real > 0), np.mean(velocity.imag > 0), np.median(speed)],
            [np.mean((velocity[1:] * velocity[:-1].conj()).imag > 0)],
            np.sqrt(np.histogram(direction, 8, (0, 1), weights=speed)[0] / speed.sum()),
        ]
    )


def load(folder, describe):
    folder = Path(os.environ["EDGEMATCH_DATA"]) / folder
    enrolment, trials = read_list(folder / "enrol.csv"), read_list(folder / "trials.csv")
    rows = enrolment + [row for row in trials if row.get("kind") != "impostor"]
    return Corpus(
        np.array([describe(row.file) for row in rows]),
        np.unique([row.subject for row in rows], return_inverse=True)[1],
        np.array([row.get("kind") == "forgery" for row in rows]),
        len(enrolment) // len({row.subject for row in enrolment}),
    )
