"""The plain GMM-HMM recipe for signatures, on numpy and hmmlearn alone: the peer of the benchmarks.

After Fierrez and others (2007): seven functions of the raw points, and a left-to-right model that
hmmlearn initialises and trains with its defaults.

    model = enrol([path.read_bytes() for path in references])
    score(model, probe.read_bytes())
"""

import io
import logging
import warnings

import numpy as np
from hmmlearn.hmm import GMMHMM

STATES = 6
MIXTURES = 2
TINY = np.finfo(float).eps

logging.getLogger("hmmlearn").setLevel(logging.ERROR)


def read(data: bytes) -> np.ndarray:
    """The columns x, y and pressure of an SVC2004 Task 2, SUSIG or simulated signature."""
    if data.startswith(b"X, Y"):
        return np.loadtxt(io.BytesIO(data), skiprows=2, usecols=(0, 1, 3))
    if data.startswith(b"x,y"):
        return np.loadtxt(io.BytesIO(data), skiprows=1, usecols=(0, 1, 3), delimiter=",")
    return np.loadtxt(io.BytesIO(data), skiprows=1, usecols=(0, 1, 6))


def features(data: bytes) -> np.ndarray:
    x, y, pressure = read(data).T
    dx, dy = np.gradient(x), np.gradient(y)
    angle, speed = np.arctan2(dy, dx), np.hypot(dx, dy)
    turn = np.gradient(np.unwrap(angle))
    log_radius = np.log((speed + 1) / (np.abs(turn) + 0.01))
    acceleration = np.hypot(np.gradient(speed), speed * turn)
    frames = np.column_stack([x, y, pressure, angle, speed, log_radius, acceleration])
    return (frames - frames.mean(axis=0)) / (frames.std(axis=0) + TINY)


def train(references: list[bytes], states: int = STATES, seed: int = 0) -> GMMHMM | None:
    """A model, or None if it came out unusable, as many do."""
    frames = [features(data) for data in references]
    model = GMMHMM(states, MIXTURES, random_state=seed, init_params="mcw", params="tmcw")
    model.startprob_ = np.eye(states)[0]
    model.transmat_ = (np.eye(states) + np.eye(states, k=1)) / 2
    model.transmat_[-1, -1] = 1
    try:
        with warnings.catch_warnings(action="ignore"):
            model.fit(np.vstack(frames), [len(sample) for sample in frames])
            usable = np.isfinite(model.score(frames[0])) and model.covars_.min() > TINY
    except ValueError:
        return None
    return model if usable else None


def enrol(references: list[bytes]) -> GMMHMM:
    """The first usable model, trying other seeds and then fewer states."""
    for states in range(STATES, 0, -1):
        for seed in range(2):
            if (model := train(references, states, seed)) is not None:
                return model
    raise ValueError("hmmlearn made no usable model from these references")


def score(model: GMMHMM, data: bytes) -> float:
    """From a file's bytes to its log-likelihood per point."""
    frames = features(data)
    return model.score(frames) / len(frames)
