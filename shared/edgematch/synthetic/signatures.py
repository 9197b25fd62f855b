"""Simulated writers, for demonstrations and tests. Their error rates say nothing about real people.

The pen follows Plamondon's sigma-lognormal model: a signature is a series of strokes that overlap
in time, each a circular arc towards a target, travelled with a lognormal speed. A writer is one
such plan. Every attempt carries it out a little differently, and the plan itself wanders over the
days. A forger sees the shape, so copies the targets and arcs, but brings another rhythm and pressure.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgematch.samples.signature import Signature, write_signature
from edgematch.synthetic.seeds import drift, generator

Array = NDArray[np.float64]

RATE = 100
UNITS_PER_MM = 100
PRESSURE_LEVELS = 1023


class _Plan(NamedTuple):
    """One value for each stroke."""

    x: Array
    y: Array
    bend: Array
    """The angle that the arc turns through."""
    log_interval: Array
    """Of the seconds since the stroke before it began."""
    mu: Array
    sigma: Array
    pressure: Array


# Standard deviations, in the order and units of a plan's fields.
_BETWEEN_ATTEMPTS = np.array([[0.35], [0.45], [0.09], [0.05], [0.015], [0.008], [0.03]])
_OVER_THE_YEARS = 1.5 * _BETWEEN_ATTEMPTS
_FORGERS_EYE = 2 * _BETWEEN_ATTEMPTS


class Writer:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        random = generator("writer", seed)
        strokes = int(random.integers(16, 30))
        upward = np.where(np.arange(strokes) % 2 == 0, 1.0, -0.6)
        height = random.lognormal(1.6, 0.5, strokes) * upward
        height[0] *= 2
        advance = np.cumsum(random.normal(random.uniform(1.5, 3), 2.8, strokes))
        self._plan = np.array(
            _Plan(
                advance + random.normal(0.25, 0.25) * height,
                height + random.normal(0, 0.1) * advance,
                random.normal(random.normal(0, 0.5), 1.2, strokes).clip(-3, 3),
                *_habits(random, strokes),
            )
        )
        self._in_air = np.zeros(strokes, np.bool_)
        self._in_air[random.choice(np.arange(3, strokes - 3, 3), random.integers(0, 4), replace=False)] = True

    def sign(self, attempt: int, day: float = 0) -> bytes:
        """A genuine signature, as CSV. The same arguments always give the same one."""
        plan = self._plan + _OVER_THE_YEARS * drift("writer", self.seed, day, self._plan.shape)
        return self._write(plan, generator("signature", self.seed, attempt, float(day)))

    def forged(self, attempt: int) -> bytes:
        """A practised imitation, by another forger at each attempt."""
        random = generator("forgery", self.seed, attempt)
        seen = _Plan(*self._plan + _FORGERS_EYE * random.standard_normal(self._plan.shape))
        log_interval, mu, sigma, pressure = _habits(random, len(seen.x))
        caution = random.uniform(0.25, 0.7)
        plan = _Plan(seen.x, seen.y, seen.bend, log_interval + caution, mu + 0.7 * caution, sigma, pressure)
        return self._write(np.array(plan), random)

    def _write(self, intended: Array, random: np.random.Generator) -> bytes:
        plan = _Plan(*intended + _BETWEEN_ATTEMPTS * random.standard_normal(intended.shape))
        time, progress = _progress(plan, tempo=random.lognormal(0, 0.035))
        placing = random.lognormal(0, 0.05) * np.exp(1j * random.normal(0, 0.02))
        path = _path(plan, progress) * placing * UNITS_PER_MM + complex(*random.uniform(4000, 6000, 2))
        path += random.normal(0, 0.7, len(time)) + 1j * random.normal(0, 0.7, len(time))

        airborne = np.asarray(((progress[self._in_air] > 0.15) & (progress[self._in_air] < 0.85)).any(axis=0))
        came_by_air = np.append(True, airborne[:-1])
        pressure = plan.pressure[0] + np.diff(plan.pressure) @ progress[1:]
        # The pen takes a few samples to settle after it lands.
        landed = np.maximum.accumulate(np.where(came_by_air, time, 0))
        pressure *= (1 - 0.7 * np.exp((landed - time) / 0.04)) * random.lognormal(0, 0.04)
        levels = np.clip(np.rint(pressure * PRESSURE_LEVELS), 1, PRESSURE_LEVELS)

        down = ~airborne
        x, y = np.rint(path.real[down]), np.rint(path.imag[down])
        return write_signature(Signature(x, y, time[down], levels[down], ~came_by_air[down]))


def _habits(random: np.random.Generator, strokes: int) -> tuple[Array, Array, Array, Array]:
    """What a finished signature does not show: its timing and pressure."""
    return (
        random.normal(random.normal(np.log(0.11), 0.1), 0.28, strokes),
        random.normal(-1.55, 0.08, strokes),
        random.uniform(0.2, 0.32, strokes),
        random.normal(random.uniform(0.4, 0.7), 0.12, strokes),
    )


def _progress(plan: _Plan, tempo: float) -> tuple[Array, Array]:
    """The sample times, and the share of each stroke (a row) that is done at each."""
    starts = np.cumsum(np.exp(plan.log_interval))
    first = starts[0] + np.exp(plan.mu[0] - 2 * plan.sigma[0])
    last = starts[-1] + np.exp(plan.mu[-1] + 1.5 * plan.sigma[-1])
    time = np.arange(int((last - first) / tempo * RATE)) / RATE
    elapsed = np.maximum(first + time * tempo - starts[:, None], 1e-3)
    z = (np.log(elapsed) - plan.mu[:, None]) / plan.sigma[:, None]
    # The normal distribution function to within 0.0002, as numpy has no erf.
    return time, 0.5 + 0.5 * np.tanh(z * (0.797885 + 0.035677 * z * z))


def _path(plan: _Plan, progress: Array) -> NDArray[np.complex128]:
    """Positions in millimetres, as x + iy: the sum of the strokes' arcs so far."""
    chords = np.diff(plan.x + 1j * plan.y, prepend=0)
    radii = chords / np.expm1(1j * plan.bend)
    turned = plan.bend[:, None] * progress
    return np.asarray(radii @ (np.cos(turned) - 1 + 1j * np.sin(turned)))
