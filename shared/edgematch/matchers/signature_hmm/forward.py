"""A left-to-right GMM-HMM, and its forward pass in compiled code.

The result is hmmlearn's `score`: every path from the first state counts, wherever it ends. Each
probability is held as `factor * exp(log)`. Sums then need no logarithm and cannot underflow, and
the loops that take the time hold only arithmetic, which the compiler turns into vector code.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from edgematch.matchers.signature_hmm.observations import CHANNELS, Floats

Doubles = NDArray[np.float64]

_IMPOSSIBLE = -1e30
# A factor at most doubles and multiplies by the number of mixtures in a frame.
_FRAMES_BETWEEN_LOGS = 8


class Hmm(NamedTuple):
    stay: Doubles
    """For each state, the chance of staying; the rest moves on to the next. The last is 1."""
    weights: Doubles
    """States by mixtures."""
    means: Doubles
    """States by mixtures by channels, as are the variances."""
    variances: Doubles


class Scorer:
    def __init__(self, hmm: Hmm, ignored: int = 0) -> None:
        """The first `ignored` channels are integrated out, as if they had never been modelled."""
        precisions = 0.5 / hmm.variances
        precisions[..., :ignored] = 0
        peaks = np.log(hmm.weights) - 0.5 * np.log(math.tau * hmm.variances[..., ignored:]).sum(axis=-1)
        self._mixtures = tuple(np.ascontiguousarray(a, np.float32) for a in (peaks, hmm.means, precisions))
        self._transitions = np.log(hmm.stay), np.append(0, np.log1p(-hmm.stay[:-1]))

    def log_likelihood(self, observed: Floats) -> float:
        return float(_forward(*self.emissions(observed), *self._transitions))

    def emissions(self, observed: Floats) -> tuple[Floats, Floats]:
        """The log and factor of each state's density (a row) at each frame."""
        found: tuple[Floats, Floats] = _emissions(observed, *self._mixtures)
        return found


@njit(cache=True, nogil=True, fastmath=True, inline="always")
def _exp(x: float) -> float:
    """For x up to 0, to within 1e-9. The library's exp is a call, which stops vector code."""
    r = max(x, -64.0) * (1 / 128)
    y = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120)))))
    for _ in range(7):
        y *= y
    return y


@njit(cache=True, nogil=True, fastmath=True)
def _emissions(observed: Floats, peaks: Floats, means: Floats, precisions: Floats) -> tuple[Floats, Floats]:
    (states, mixtures), frames = peaks.shape, observed.shape[1]
    # Padded to whole vectors, which spares each loop a slow tail.
    padded = -(-frames // 16) * 16
    values = np.zeros((CHANNELS, padded), np.float32)
    for channel in range(CHANNELS):
        for t in range(frames):
            values[channel, t] = observed[channel, t]
    logs = np.full((states, padded), _IMPOSSIBLE, np.float32)
    factors = np.zeros((states, padded), np.float32)
    parts = np.empty((mixtures, padded), np.float32)
    for state in range(states):
        for mixture in range(mixtures):
            mean, precision, peak = means[state, mixture], precisions[state, mixture], peaks[state, mixture]
            for t in range(padded):
                part = peak
                for channel in range(CHANNELS):
                    offset = values[channel, t] - mean[channel]
                    part -= offset * offset * precision[channel]
                parts[mixture, t] = part
            for t in range(padded):
                logs[state, t] = max(logs[state, t], parts[mixture, t])
        for mixture in range(mixtures):
            for t in range(padded):
                factors[state, t] += _exp(parts[mixture, t] - logs[state, t])
    return logs[:, :frames], factors[:, :frames]


@njit(cache=True, nogil=True, fastmath=True)
def _forward(logs: Floats, factors: Floats, log_stay: Doubles, log_enter: Doubles) -> float:
    states, frames = logs.shape
    # Place 0 stands before the first state, and is never occupied.
    log, factor = np.full(states + 1, _IMPOSSIBLE), np.ones(states + 1)
    next_log, next_factor = np.empty(states), np.empty(states)
    log[1], factor[1] = logs[0, 0], factors[0, 0]
    for t in range(1, frames):
        for state in range(states):
            stayed, entered = log[state + 1] + log_stay[state], log[state] + log_enter[state]
            lesser = _exp(-abs(stayed - entered))
            own, before = factor[state + 1], factor[state]
            next_log[state] = max(stayed, entered)
            next_factor[state] = own + lesser * before if stayed > entered else before + lesser * own
        for state in range(states):
            log[state + 1] = next_log[state] + logs[state, t]
            factor[state + 1] = next_factor[state] * factors[state, t]
        if t % _FRAMES_BETWEEN_LOGS == 0:
            for place in range(1, states + 1):
                log[place], factor[place] = log[place] + math.log(factor[place]), 1.0
    top, total = log.max(), 0.0
    for place in range(1, states + 1):
        total += factor[place] * _exp(log[place] - top)
    return float(top + math.log(total))
