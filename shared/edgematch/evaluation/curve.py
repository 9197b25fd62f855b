"""The exact trade-off between false matches and false non-matches.

A score at or above the threshold accepts, so the rates change only at scores that occurred. Every
figure here is a count at such a step: nothing is binned, sampled or interpolated. A threshold is
placed midway between the two scores that it separates, where it best serves people not yet seen.
"""

import math
from bisect import bisect_left
from fractions import Fraction
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgematch.errors import BadInput

Floats = NDArray[np.float64]
Counts = NDArray[np.intp]

_BLOCK = 1 << 16


class Point(NamedTuple):
    threshold: float
    fmr: float
    fnmr: float

    @property
    def hter(self) -> float:
        return (self.fmr + self.fnmr) / 2


class Points(NamedTuple):
    """Rates at rising thresholds."""

    threshold: Floats
    fmr: Floats
    fnmr: Floats


class Curve:
    """Higher scores mean more alike. NaN is a failure to acquire, and is left out."""

    def __init__(self, genuine: ArrayLike, impostor: ArrayLike) -> None:
        self.genuine = _sorted(genuine, "genuine")
        self.impostor = _sorted(impostor, "impostor")

    def at(self, threshold: float) -> Point:
        false_matches, false_non_matches = self.errors(threshold)
        return Point(
            float(threshold), false_matches / len(self.impostor), false_non_matches / len(self.genuine)
        )

    def errors(self, threshold: float) -> tuple[int, int]:
        """The numbers of false matches and of false non-matches."""
        rejected = int(self.impostor.searchsorted(threshold))
        return len(self.impostor) - rejected, int(self.genuine.searchsorted(threshold))

    def along(self, thresholds: Floats) -> Points:
        accepted = len(self.impostor) - self.impostor.searchsorted(thresholds)
        rejected = self.genuine.searchsorted(thresholds)
        return Points(thresholds, accepted / len(self.impostor), rejected / len(self.genuine))

    def points(self) -> Points:
        """The whole curve: every distinct score as a threshold, then one that rejects everyone."""
        merged = np.concatenate([self.genuine, self.impostor, [self.reject_all]])
        merged.sort(kind="stable")  # merges the two sorted runs in one pass
        fmr, fnmr, count = np.empty(len(merged)), np.empty(len(merged)), 0
        # In blocks, because getting fresh memory for ten million values costs more than counting them.
        for start in range(0, len(merged), _BLOCK):
            block = merged[start : start + _BLOCK]
            first = np.flatnonzero(np.diff(block, prepend=merged[start - 1] if start else np.nan))
            if not len(first):
                continue
            distinct, part = block[first], slice(count, count + len(first))
            low, high = self.genuine.searchsorted(distinct[[0, -1]])
            steps = distinct.searchsorted(self.genuine[low:high], side="right")
            rejected = low + np.bincount(steps, minlength=len(first)).cumsum()
            np.divide(rejected, len(self.genuine), out=fnmr[part])
            np.divide(rejected - first + (len(self.impostor) - start), len(self.impostor), out=fmr[part])
            merged[part], count = distinct, part.stop
        return Points(merged[:count], fmr[:count], fnmr[:count])

    @property
    def reject_all(self) -> float:
        """The lowest threshold that accepts nobody."""
        return math.nextafter(max(self.genuine[-1], self.impostor[-1]), math.inf)

    @cached_property
    def equal_error(self) -> Point:
        """Where FMR and FNMR are nearest; of two thresholds equally near, the stricter."""

        def excess(threshold: float) -> int:
            false_matches, false_non_matches = self.errors(threshold)
            return false_non_matches * len(self.impostor) - false_matches * len(self.genuine)

        candidates = [self.reject_all]
        for scores in (self.genuine, self.impostor):
            crossing = bisect_left(scores, 0, key=excess)
            candidates += scores[max(crossing - 1, 0) : crossing + 1].tolist()
        return self._step(min(candidates, key=lambda threshold: (abs(excess(threshold)), -threshold)))

    @property
    def eer(self) -> float:
        return self.equal_error.hter

    def at_fmr(self, fmr: float) -> Point:
        """The lowest FNMR that a real threshold gives without exceeding this FMR."""
        if not 0 <= fmr <= 1:
            raise BadInput(f"a false match rate is a fraction from 0 to 1, not {fmr:g}")
        # In floats, 0.29 of 100 would allow only 28.
        allowed = int(Fraction(str(fmr)) * len(self.impostor))
        if allowed == len(self.impostor):
            return self._step(-math.inf)
        return self._step(math.nextafter(self.impostor[-1 - allowed], math.inf))

    def at_least_cost(self, fmr_weight: float) -> Point:
        """Where `fmr_weight * FMR + (1 - fmr_weight) * FNMR` is least; of equals, the strictest."""
        thresholds, fmr, fnmr = self.hull
        cost = fmr_weight * fmr + (1 - fmr_weight) * fnmr
        return self._step(thresholds[np.flatnonzero(cost <= cost.min() + 1e-14)[-1]])

    @cached_property
    def auc(self) -> float:
        """The chance that a genuine score beats an impostor's, with ties counting half."""
        below = self.impostor.searchsorted(self.genuine).sum()
        not_above = self.impostor.searchsorted(self.genuine, side="right").sum()
        return int(below + not_above) / (2 * len(self.genuine) * len(self.impostor))

    @cached_property
    def cllr(self) -> float:
        """In bits, taking the scores for natural logs of likelihood ratios."""
        return (_mean_softplus(self.genuine, -1) + _mean_softplus(self.impostor, 1)) / (2 * math.log(2))

    @cached_property
    def min_cllr(self) -> float:
        """Cllr after the best monotonic calibration, whose likelihood ratios are the hull's slopes."""
        impostor, genuine = -np.diff(self.hull.fmr), np.diff(self.hull.fnmr)
        mixed = (impostor > 0) & (genuine > 0)
        impostor, genuine = impostor[mixed], genuine[mixed]
        bits = genuine * np.log2(1 + impostor / genuine) + impostor * np.log2(1 + genuine / impostor)
        return float(bits.sum() / 2)

    @cached_property
    def hull(self) -> Points:
        """The points that are best for some cost of errors: the convex hull of the curve."""
        ends = [min(self.genuine[0], self.impostor[0])], [self.reject_all]
        corners = np.concatenate([ends[0], self.genuine, ends[1]])
        thresholds, fmr, fnmr = self.along(corners[np.append(True, corners[1:] != corners[:-1])])
        kept, spans = [0, len(thresholds) - 1], [np.arange(len(thresholds))]
        while spans:
            span = spans.pop()
            x, y = fmr[span] - fmr[span[0]], fnmr[span] - fnmr[span[0]]
            depth = y * x[-1] - x * y[-1]
            deepest = int(depth.argmax())
            if depth[deepest] > 0:
                kept.append(span[deepest])
                outside = depth > 0
                outside[[0, -1]] = True
                spans += [span[: deepest + 1][outside[: deepest + 1]], span[deepest:][outside[deepest:]]]
        kept.sort()
        return Points(thresholds[kept], fmr[kept], fnmr[kept])

    def _step(self, threshold: float) -> Point:
        """The point with the same errors as `threshold`, midway between the scores on either side."""
        below, above = [], []
        for scores in (self.genuine, self.impostor):
            split = scores.searchsorted(threshold)
            below += scores[max(split - 1, 0) : split].tolist()
            above += scores[split : split + 1].tolist()
        if not above:
            return self.at(self.reject_all)
        middle = max(below) / 2 + min(above) / 2 if below else min(above)
        # Neighbouring floats have nothing between them.
        return self.at(middle if not below or middle > max(below) else min(above))


def _sorted(scores: ArrayLike, kind: str) -> Floats:
    ordered = np.asarray(scores, dtype=np.float64).ravel()
    # Sorted scores that nobody can change need no copy, which for a large file is 80 MB.
    if ordered.flags.writeable or not np.all(ordered[:-1] <= ordered[1:]):
        ordered = np.sort(ordered)
    ordered = ordered[: ordered.searchsorted(np.nan)]
    if not len(ordered):
        raise BadInput(f"there are no usable {kind} scores")
    if np.isinf(ordered[[0, -1]]).any():
        raise BadInput(f"some {kind} scores are infinite")
    return ordered


def _mean_softplus(scores: Floats, sign: int) -> float:
    # In blocks that stay in the cache; np.logaddexp takes several times as long.
    blocks = (sign * scores[start : start + _BLOCK] for start in range(0, len(scores), _BLOCK))
    total = sum(np.maximum(block, 0).sum() + np.log1p(np.exp(-np.abs(block))).sum() for block in blocks)
    return float(total / len(scores))
