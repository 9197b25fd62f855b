"""Confidence intervals, by drawing the people again with replacement.

Scores that share a person are not independent, so resampling scores gives intervals that are far
too narrow. Here a person drawn w times counts w times in both roles: a genuine comparison weighs
w, and an impostor comparison the product of its two people's weights. Scores are resampled one by one
only when they name nobody, or too few people to draw from.

Each replicate is counted at one grid of real scores, which holds every score of a small set, and is
densest around the figures of interest in a large one.
"""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgematch.evaluation.curve import Curve, Floats
from edgematch.evaluation.scores import Scores, Trials

CONFIDENCE = 0.95
USUAL_FMRS = (0.01, 0.001, 0.0001)
FEWEST_PEOPLE = 5

_Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)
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
        self._people = min(_people_to_draw(scores.impostor), _people_to_draw(scores.genuine))
        self.by_people = self._people > 0
        if self.by_people:
            classes = [scores.genuine.usable, scores.impostor.usable]
            genuine, impostor = _resample_people(classes, len(scores.people), self.grid)
        else:
            genuine, impostor = _resample_scores([self._curve.genuine, self._curve.impostor], self.grid)
        # With few people, a draw can miss a whole class.
        whole = genuine.any(axis=1) & impostor.any(axis=1)
        self._fnmr = _share_below(genuine[whole])
        self._fmr = _share_below(impostor[whole], above=True)

    def fmr(self, threshold: float) -> Interval:
        """Exact at the thresholds that the constructor was given, or chose for its figures."""
        replicates = self._fmr[:, self._column(threshold)]
        return _rate(replicates, self._curve.at(threshold).fmr, self._scores.impostor, self._people)

    def fnmr(self, threshold: float) -> Interval:
        replicates = self._fnmr[:, self._column(threshold)]
        return _rate(replicates, self._curve.at(threshold).fnmr, self._scores.genuine, self._people)

    @property
    def eer(self) -> Interval:
        if self._curve.eer == 0:
            threshold = self._curve.equal_error.threshold
            return Interval(0.0, (self.fmr(threshold).high + self.fnmr(threshold).high) / 2)
        gap = np.abs(self._fmr - self._fnmr)
        nearest = np.arange(len(gap)), gap.shape[1] - 1 - gap[:, ::-1].argmin(axis=1)
        return _around((self._fmr[nearest] + self._fnmr[nearest]) / 2, self._curve.eer, self._people)

    @property
    def auc(self) -> Interval:
        if self._curve.auc == 1:
            return Interval(1 - self.eer.high, 1.0)
        _, fmr, fnmr = self._curve.along(self.grid)
        coarseness = self._curve.auc - np.trapezoid(1 - fmr, fnmr)
        replicates = np.trapezoid(1 - self._fmr, self._fnmr, axis=1) + coarseness
        return _around(replicates.clip(0, 1), self._curve.auc, self._people)

    def fnmr_at_fmr(self, fmr: float) -> Interval:
        """Includes the doubt about where the threshold lies."""
        replicates = self._fnmr_at(np.array([fmr]))[:, 0]
        return _rate(replicates, self._curve.at_fmr(fmr).fnmr, self._scores.genuine, self._people)

    def band(self, fmrs: Floats) -> tuple[Floats, Floats]:
        """The low and high FNMR at each of these FMRs, point by point."""
        low, high = np.array([_limits(column, self._people) for column in self._fnmr_at(fmrs).T]).T
        return low, high

    def _fnmr_at(self, fmrs: Floats) -> Floats:
        limits = -fmrs * (1 + 1e-12)
        columns = np.array([np.searchsorted(-fmr, limits) for fmr in self._fmr])
        return np.take_along_axis(self._fnmr, columns, axis=1)

    def _column(self, threshold: float) -> int:
        return min(int(self.grid.searchsorted(threshold)), len(self.grid) - 1)


def share_accepted(trials: Trials, people: int, threshold: float) -> tuple[float, Interval]:
    """The share of one class at or above a threshold, with its interval."""
    usable, drawn = trials.usable, _people_to_draw(trials)
    grid = np.array([-np.inf, threshold])
    (counts,) = (
        _resample_people([usable], people, grid) if drawn else _resample_scores([np.sort(usable.score)], grid)
    )
    replicates = _share_below(counts[counts.any(axis=1)], above=True)[:, 1]
    share = float(np.mean(usable.score >= threshold))
    return share, _rate(replicates, share, usable, drawn)


def _limits(replicates: Floats, people: int) -> Interval:
    """Percentiles, moved for the replicates' skew as in Efron's BCa and widened as by Student's t.

    Plain percentiles fall short of the truth twice as often as they should with 30 people.
    """
    spread = replicates - replicates.mean()
    variance = float(np.mean(spread**2))
    lean = (
        float(np.clip(np.mean(spread**2 * spread) / (6 * variance**1.5), -0.2, 0.2))
        if variance > 1e-24
        else 0
    )
    reach = _Z * (1 + (_Z**2 + 3) / (4 * (people - 1))) if people else _Z
    tails = [NormalDist().cdf(lean + (lean + z) / max(1 - lean * (lean + z), 0.1)) for z in (-reach, reach)]
    # Further out, the limit would be the luck of a single replicate.
    ranks = [round(min(max(tail, 0.003), 0.997) * (len(replicates) - 1)) for tail in tails]
    return Interval(*np.sort(replicates)[ranks].tolist())


def _around(replicates: Floats, estimate: float, people: int) -> Interval:
    low, high = _limits(replicates, people)
    return Interval(min(low, estimate), max(high, estimate))


def _rate(replicates: Floats, estimate: float, trials: Trials, people: int) -> Interval:
    """Resampling cannot show an error, or a success, that never occurred; those ends get a bound."""
    low, high = _around(replicates, estimate, people)
    if 0 < estimate < 1:
        return Interval(low, high)
    bound = bound_without_errors(trials.independent if people else len(trials.usable))
    return Interval(0.0, max(high, bound)) if estimate == 0 else Interval(min(low, 1 - bound), 1.0)


def _people_to_draw(trials: Trials) -> int:
    """How many people's templates were used, or 0 if too few are known to resample them."""
    people = 0 if trials.claimed is None else int(np.count_nonzero(np.bincount(trials.claimed)))
    return people if people >= FEWEST_PEOPLE else 0


def _resample_people(classes: list[Trials], people: int, grid: Floats) -> list[Floats]:
    """For each class and replicate, how many scores lie from each grid score up to the next."""
    random = np.random.default_rng(0)
    replicates = int(np.clip(_WORK // sum(map(len, classes)), _FEWEST_REPLICATES, _MOST_REPLICATES))
    # A last column of ones stands in for the second person where there is only one.
    weights = np.ones((replicates, people + 1), np.uint8)
    for row in weights:
        row[:-1] = np.bincount(random.integers(people, size=people), minlength=people)
    by_person = np.ascontiguousarray(weights.T)
    return [_weigh(trials, grid, by_person) for trials in classes]


def _resample_scores(classes: list[Floats], grid: Floats) -> list[Floats]:
    """The same from sorted scores that name nobody."""
    random, results = np.random.default_rng(0), []
    for scores in classes:
        counts = np.diff(scores.searchsorted(grid), append=len(scores))
        drawn = np.zeros((_MOST_REPLICATES, len(grid)))
        drawn[:, counts > 0] = random.multinomial(len(scores), counts[counts > 0] / len(scores), len(drawn))
        results.append(drawn)
    return results


def _grid(curve: Curve, focus: Sequence[float]) -> Floats:
    parts = [np.array([*focus, curve.reject_all])]
    for scores in (curve.genuine, curve.impostor):
        steps = np.geomspace(1, len(scores), 80).astype(np.intp) - 1
        centres = np.array([0, len(scores) - 1, *scores.searchsorted(focus)])
        ranks = np.append(centres[:, None] + np.append(steps, -steps), np.linspace(0, len(scores), 300))
        parts.append(scores[ranks.astype(np.intp).clip(0, len(scores) - 1)])
    return np.unique(np.concatenate(parts))


def _weigh(trials: Trials, grid: Floats, weights: NDArray[np.uint8]) -> Floats:
    assert trials.claimed is not None and trials.actual is not None
    order = trials.score.argsort()
    edges = [*trials.score.searchsorted(grid, sorter=order).tolist(), len(order)]
    totals = np.zeros((len(grid), weights.shape[1]))
    for total, start, stop in zip(totals, edges, edges[1:], strict=False):
        for first in range(start, stop, _ROWS):
            chosen = order[first : min(first + _ROWS, stop)]
            claimed, actual = trials.claimed[chosen], trials.actual[chosen]
            actual[actual == claimed] = -1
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
