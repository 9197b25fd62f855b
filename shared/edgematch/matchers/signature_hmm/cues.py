"""A writer's model with its yardsticks, and the few numbers that a score is fused from.

Likelihoods differ widely between writers. So each enrolment sample is also scored by a model of the
others, and the mean of those scores shows what to expect of this writer.
"""

import math
from collections.abc import Sequence
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np

from edgematch.matchers.signature.resample import Path
from edgematch.matchers.signature_hmm.forward import Doubles, Hmm, Scorer
from edgematch.matchers.signature_hmm.observations import PRESSURE_CHANNELS, Floats

STATES = 32
MIXTURES = 4
# Mean pressures further apart than this factor are taken to be on different devices' scales.
OTHER_DEVICE = 3.0


class Features(NamedTuple):
    path: Path
    observed: Floats


class Habits(NamedTuple):
    """Means over the enrolment samples."""

    expected: float
    """The left-out log-likelihood of a frame, with pressure set aside."""
    expected_with_pressure: float
    seconds: float
    pressure: float
    """0 unless every sample had pressure, on one scale."""


class WriterModel:
    def __init__(self, hmm: Hmm, habits: Habits) -> None:
        self.hmm, self.habits = hmm, habits
        self._scorers = _scorers(hmm)

    def cues(self, probe: Features) -> tuple[bool, tuple[float, ...]]:
        """Whether pressure could be compared, and the cues, ending in a constant for the bias."""
        habits = self.habits
        pressed = _same_scale(probe.path.pressure, habits.pressure)
        return pressed, (
            _per_frame(self._scorers[pressed], probe),
            habits.expected_with_pressure if pressed else habits.expected,
            abs(math.log(probe.path.seconds / habits.seconds)),
            abs(math.log(probe.path.pressure / habits.pressure)) if pressed else 0.0,
            1.0,
        )


def fit_writer(
    samples: Sequence[Features], states: int = STATES, mixtures: int = MIXTURES
) -> tuple[WriterModel, Doubles]:
    """The model, and each sample's log-likelihood of a frame under a model of the others."""
    from edgematch.matchers.signature_hmm.training import train

    observed = [sample.observed for sample in samples]
    left_out = np.empty((len(samples), 2))
    for position, sample in enumerate(samples):
        others = train(observed[:position] + observed[position + 1 :], states, mixtures)
        left_out[position] = [_per_frame(scorer, sample) for scorer in _scorers(others)]
    pressures = [sample.path.pressure for sample in samples]
    habits = Habits(
        expected=left_out[:, 0].mean(),
        expected_with_pressure=left_out[:, 1].mean(),
        seconds=geometric_mean(sample.path.seconds for sample in samples),
        pressure=geometric_mean(pressures) if _same_scale(min(pressures), max(pressures)) else 0.0,
    )
    return WriterModel(train(observed, states, mixtures), habits), left_out[:, 0]


def _scorers(hmm: Hmm) -> tuple[Scorer, Scorer]:
    """Without pressure, and with it."""
    return Scorer(hmm, PRESSURE_CHANNELS), Scorer(hmm)


def _per_frame(scorer: Scorer, sample: Features) -> float:
    return scorer.log_likelihood(sample.observed) / int(sample.observed.shape[1])


def _same_scale(pressure: float, other: float) -> bool:
    return bool(other / OTHER_DEVICE < pressure < other * OTHER_DEVICE)
