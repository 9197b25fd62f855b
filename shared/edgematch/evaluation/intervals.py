"""Confidence intervals, by drawing the people again with replacement.

Scores that share a person are not independent, so resampling scores gives intervals that are far
too narrow. Here a person drawn w times counts w times in both roles: a genuine comparison weighs
w, and an impostor comparison the product of its two people's weights. Scores are resampled one by one
only when they name nobody, or too few people to draw from.

Each replicate is counted at one grid of real scores, which holds every score of a small set, and is
densest around the figures of interest in a large one.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgematch.evaluation.curve import Curve, Floats
from edgematch.evaluation.scores import Scores, Trials

CONFIDENCE = 0.95
USUAL_FMRS = (0.01, 0.001, 0.0001)
FEWEST_PEOPLE = 5

_TAILS = [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2]
_MOST_REPLICATES, _FEWEST_REPLICATES = 1000, 200
_WORK = 200_000_000  # comparisons times replicates, above which there are fewer replicates
_ROWS = 256  # so many products of a byte each stay in the cache, and sum within 16 bits


class Interval(NamedTuple):
    low: float
    high: float


def bound_without_errors(independent: int) -> float:
    """The highest rate at which that many independent tries may well show no error: about 3/n."""
    return float(1 - (1 - CONFIDENCE) ** (1 / independent))


class Intervals:
    """95% intervals for the figures of `scores.curve`. The same scores give the same intervals."""

    def __init__(
        self, scores: Scores, fmrs: Sequence[float] = USUAL_FMRS, thresholds: Sequence[float] = ()
    ) -> None:
        self._scores, self._curve = scores, scores.curve
        focus = [self._curve.equal_error, *map(self._curve.at_fmr, fmrs)]
        self.grid = _grid(self._curve, [*thresholds, *(point.threshold for point in focus)])
        self.by_people = _can_draw_people(scores.impostor) and _can_draw_people(scores.genuine)
        people = len(scores.people) if self.by_people else 0
        genuine, impostor = _resample([scores.genuine.usable, scores.impostor.usable], people, self.grid)
        # With few people, a draw can miss a whole class.
        whole = genuine.any(axis=1) & impostor.any(axis=1)
        self._fnmr = _share_below(genuine[whole])
        self._fmr = _share_below(impostor[whole], above=True)

    def fmr(self, threshold: float) -> Interval:
        """Exact at the thresholds that the constructor was given, or chose for its figures."""
        replicates = self._fmr[:, self._column(threshold)]
        return _rate(replicates, self._curve.at(threshold).fmr, self._scores.impostor, self.by_people)

    def fnmr(self, threshold: float) -> Interval:
        replicates = self._fnmr[:, self._column(threshold)]
        return _rate(replicates, self._curve.at(threshold).fnmr, self._scores.genuine, self.by_people)

    @property
    def eer(self) -> Interval:
        if self._curve.eer == 0:
            threshold = self._curve.equal_error.threshold
            return Interval(0.0, (self.fmr(threshold).high + self.fnmr(threshold).high) / 2)
        gap = np.abs(self._fmr - self._fnmr)
        nearest = np.arange(len(gap)), gap.shape[1] - 1 - gap[:, ::-1].argmin(axis=1)
        return _around((self._fmr[nearest] + self._fnmr[nearest]) / 2, self._curve.eer)

    @property
    def auc(self) -> Interval:
        if self._curve.auc == 1:
            return Interval(1 - self.eer.high, 1.0)
        _, fmr, fnmr = self._curve.along(self.grid)
        coarseness = self._curve.auc - np.trapezoid(1 - fmr, fnmr)
        replicates = np.trapezoid(1 - self._fmr, self._fnmr, axis=1) + coarseness
        return _around(replicates.clip(0, 1), self._curve.auc)

    def fnmr_at_fmr(self, fmr: float) -> Interval:
        """Includes the doubt about where the threshold lies."""
        replicates = self._fnmr_at(np.array([fmr]))[:, 0]
        return _rate(replicates, self._curve.at_fmr(fmr).fnmr, self._scores.genuine, self.by_people)

    def band(self, fmrs: Floats) -> tuple[Floats, Floats]:
        """The low and high FNMR at each of these FMRs, point by point."""
        low, high = np.quantile(self._fnmr_at(fmrs), _TAILS, axis=0)
        return low, high

    def _fnmr_at(self, fmrs: Floats) -> Floats:
        limits = -fmrs * (1 + 1e-12)
        columns = np.array([np.searchsorted(-fmr, limits) for fmr in self._fmr])
        return np.take_along_axis(self._fnmr, columns, axis=1)

    def _column(self, threshold: float) -> int:
        return min(int(self.grid.searchsorted(threshold)), len(self.grid) - 1)


def share_accepted(trials: Trials, people: int, threshold: float) -> tuple[float, Interval]:
    """The share of one class at or above a threshold, with its interval."""
    usable, by_people = trials.usable, _can_draw_people(trials)
    (counts,) = _resample([usable], people if by_people else 0, np.array([-np.inf, threshold]))
    replicates = _share_below(counts[counts.any(axis=1)], above=True)[:, 1]
    share = float(np.mean(usable.score >= threshold))
    return share, _rate(replicates, share, usable, by_people)


def _around(replicates: Floats, estimate: float) -> Interval:
    low, high = np.quantile(replicates, _TAILS).tolist()
    return Interval(min(low, estimate), max(high, estimate))


def _rate(replicates: Floats, estimate: float, trials: Trials, by_people: bool) -> Interval:
    """Resampling cannot show an error, or a success, that never occurred; those ends get a bound."""
    if 0 < estimate < 1:
        return _around(replicates, estimate)
    bound = bound_without_errors(trials.independent if by_people else len(trials.usable))
    low, high = _around(replicates, estimate)
    return Interval(0.0, max(high, bound)) if estimate == 0 else Interval(min(low, 1 - bound), 1.0)


def _can_draw_people(trials: Trials) -> bool:
    return trials.claimed is not None and np.count_nonzero(np.bincount(trials.claimed)) >= FEWEST_PEOPLE


def _resample(classes: list[Trials], people: int, grid: Floats) -> list[Floats]:
    """For each class and replicate, how many scores lie from each grid score up to the next."""
    random = np.random.default_rng(0)
    if not people:
        return [_draw_scores(trials.score, grid, random) for trials in classes]
    replicates = int(np.clip(_WORK // sum(map(len, classes)), _FEWEST_REPLICATES, _MOST_REPLICATES))
    weights = _draw_people(people, replicates, random)
    return [_weigh(trials, grid, weights) for trials in classes]


def _grid(curve: Curve, focus: Sequence[float]) -> Floats:
    parts = [np.array([*focus, curve.reject_all])]
    for scores in (curve.genuine, curve.impostor):
        steps = np.geomspace(1, len(scores), 80).astype(np.intp) - 1
        centres = np.array([0, len(scores) - 1, *scores.searchsorted(focus)])
        ranks = np.append(centres[:, None] + np.append(steps, -steps), np.linspace(0, len(scores), 300))
        parts.append(scores[ranks.astype(np.intp).clip(0, len(scores) - 1)])
    return np.unique(np.concatenate(parts))


def _draw_people(people: int, replicates: int, random: np.random.Generator) -> NDArray[np.uint8]:
    """How often each person (a row) is drawn in each replicate (a column)."""
    weights = np.empty((replicates, people), np.uint8)
    for row in weights:
        row[:] = np.bincount(random.integers(people, size=people), minlength=people)
    return np.ascontiguousarray(weights.T)


def _draw_scores(scores: Floats, grid: Floats, random: np.random.Generator) -> Floats:
    counts = np.diff(np.sort(scores).searchsorted(grid), append=len(scores))
    drawn = np.zeros((_MOST_REPLICATES, len(grid)))
    drawn[:, counts > 0] = random.multinomial(len(scores), counts[counts > 0] / len(scores), len(drawn))
    return drawn


def _weigh(trials: Trials, grid: Floats, weights: NDArray[np.uint8]) -> Floats:
    assert trials.claimed is not None and trials.actual is not None
    people, replicates = weights.shape
    # A last row of ones stands in for the second person where there is only one.
    weights = np.vstack([weights, np.ones(replicates, np.uint8)])
    order = trials.score.argsort()
    edges = [*trials.score.searchsorted(grid, sorter=order).tolist(), len(order)]
    totals = np.zeros((len(grid), replicates))
    for total, start, stop in zip(totals, edges, edges[1:], strict=False):
        for first in range(start, stop, _ROWS):
            chosen = order[first : min(first + _ROWS, stop)]
            claimed, actual = trials.claimed[chosen], trials.actual[chosen]
            actual[actual == claimed] = people
            # Nobody is drawn 16 times in practice (1e-14), so a product fits in a byte.
            product = weights.take(claimed, axis=0)
            product *= weights.take(actual, axis=0)
            total += product.sum(axis=0, dtype=np.uint16)
    return totals.T


def _share_below(counts: Floats, above: bool = False) -> Floats:
    total = counts.sum(axis=1, keepdims=True)
    below = counts.cumsum(axis=1) - counts
    shares: Floats = (total - below if above else below) / total
    return shares
