"""Who causes the errors: each person's record, the pairs that get confused, and ranks in a search."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgematch.evaluation.curve import Counts, Floats
from edgematch.evaluation.scores import Scores, Trials

ANIMALS = {
    "dove": "match themselves well and others poorly",
    "chameleon": "match everyone well",
    "phantom": "match nobody well, not even themselves",
    "worm": "match themselves poorly and others well",
}
FEWEST_FOR_QUARTILES = 4


class Confusion(NamedTuple):
    """`actual` was accepted as `claimed`, so many `times`. Both are positions in `Scores.people`."""

    actual: int
    claimed: int
    times: int
    best_score: float


class Confusions(NamedTuple):
    """The columns of `Confusion`: the most frequent first, and among equals the highest score."""

    actual: Counts
    claimed: Counts
    times: Counts
    best_score: Floats


@dataclass(frozen=True)
class Ranks:
    """`within[n - 1]` is the share of probes whose owner is among the first n of the gallery."""

    within: Floats
    probes: int


class Zoo:
    """Each array has an entry for each of `scores.people`. Errors are real ones, at `threshold`."""

    def __init__(self, scores: Scores, threshold: float) -> None:
        self.scores, self.threshold = scores, threshold
        genuine, impostor = scores.genuine.usable, scores.impostor.usable
        self._false_matches = impostor.where(impostor.score >= threshold)
        self.attempts = self._sum(genuine.claimed)
        self.rejected = self._sum(genuine.where(genuine.score < threshold).claimed)
        self.challenged = self._sum(impostor.claimed)
        self.impersonated = self._sum(self._false_matches.claimed)
        self.impersonating = self._sum(_between_two(self._false_matches).actual)
        # As Yager and Dunstone do, an impostor score counts for both of its people.
        pairs = _between_two(impostor)
        total = self._sum(impostor.claimed, impostor.score) + self._sum(pairs.actual, pairs.score)
        with np.errstate(invalid="ignore"):
            self.mean_genuine = self._sum(genuine.claimed, genuine.score) / self.attempts
            self.mean_impostor = total / (self.challenged + self._sum(pairs.actual))
        self.errors = self.rejected + self.impersonated + self.impersonating
        self.placed = np.flatnonzero(np.isfinite(self.mean_genuine) & np.isfinite(self.mean_impostor))

    @cached_property
    def quartiles(self) -> tuple[Floats, Floats]:
        """The first and third quartile of the mean genuine score, and of the mean impostor score."""
        genuine, impostor = self.mean_genuine[self.placed], self.mean_impostor[self.placed]
        return np.quantile(genuine, [0.25, 0.75]), np.quantile(impostor, [0.25, 0.75])

    @cached_property
    def animals(self) -> dict[str, Counts]:
        """The people in each corner of the zoo plot."""
        (weak, strong), (unlike, alike) = (
            _outer_quarters(means, quartiles)
            for means, quartiles in zip((self.mean_genuine, self.mean_impostor), self.quartiles, strict=True)
        )
        corners = [strong & unlike, strong & alike, weak & unlike, weak & alike]
        return dict(zip(ANIMALS, map(np.flatnonzero, corners), strict=True))

    @cached_property
    def often_rejected(self) -> Counts:
        """Turned away one time in five or more, and at least twice as often as the others, or always."""
        return _standing_out(self.rejected, self.attempts, self.mean_genuine, rate=0.2, factor=2, errors=1)

    @cached_property
    def often_impersonated(self) -> Counts:
        """Templates that accepted others three times or more, and four times as readily as the rest."""
        return _standing_out(
            self.impersonated, self.challenged, -self.mean_impostor, rate=0, factor=4, errors=3
        )

    @cached_property
    def confusions(self) -> Confusions:
        matches, people = _between_two(self._false_matches), len(self.scores.people)
        assert matches.actual is not None and matches.claimed is not None
        keys = matches.actual.astype(np.intp) * people + matches.claimed
        pairs, which, times = np.unique(keys, return_inverse=True, return_counts=True)
        best = np.full(len(pairs), -np.inf)
        np.maximum.at(best, which, matches.score)
        order = np.lexsort((-best, -times))
        return Confusions(pairs[order] // people, pairs[order] % people, times[order], best[order])

    def most_confused(self, limit: int, per_person: int | None = None) -> list[Confusion]:
        """With `per_person`, one person who resembles everybody cannot crowd out the rest."""
        chosen, involved = list[Confusion](), np.zeros(len(self.scores.people), int)
        for pair in map(Confusion, *(column[: 200 * limit].tolist() for column in self.confusions)):
            if len(chosen) == limit:
                break
            if per_person is None or max(involved[pair.actual], involved[pair.claimed]) < per_person:
                chosen.append(pair)
                involved[[pair.actual, pair.claimed]] += 1
        return chosen

    def _sum(self, people: NDArray[np.int32] | None, values: Floats | None = None) -> Floats:
        assert people is not None
        totals = np.zeros(len(self.scores.people))
        np.add.at(totals, people, 1.0 if values is None else values)
        return totals


def zoo_of(scores: Scores, threshold: float) -> Zoo | None:
    """None if the scores name nobody, or too few people to compare."""
    if not scores.people:
        return None
    zoo = Zoo(scores, threshold)
    return zoo if len(zoo.placed) >= FEWEST_FOR_QUARTILES else None


def ranks_of(scores: Scores) -> Ranks | None:
    """Closed-set identification, over the probes that were compared with the whole gallery.

    A tie counts against the owner. None unless each probe can be told apart and has one genuine score.
    """
    genuine, impostor = scores.genuine.usable, scores.impostor.usable
    if genuine.probe is None or not len(impostor):
        return None
    keys, first = np.unique(_probe_keys(genuine, slice(None)), return_index=True)
    if len(keys) < len(genuine):
        return None
    own_score, rivals, ahead = genuine.score[first], np.zeros(len(keys), int), np.zeros(len(keys), int)
    for start in range(0, len(impostor), 1 << 20):
        part = slice(start, start + (1 << 20))
        wanted = _probe_keys(impostor, part)
        probe = keys.searchsorted(wanted).clip(max=len(keys) - 1)
        known = keys[probe] == wanted
        rivals += np.bincount(probe[known], minlength=len(keys))
        ahead += np.bincount(probe[known & (impostor.score[part] >= own_score[probe])], minlength=len(keys))
    if not rivals.any():
        return None
    searched = ahead[rivals == rivals.max()]
    return Ranks(np.bincount(searched, minlength=rivals.max() + 1).cumsum() / len(searched), len(searched))


def _probe_keys(trials: Trials, part: slice) -> NDArray[np.int64]:
    assert trials.actual is not None and trials.probe is not None
    return trials.actual[part].astype(np.int64) << 32 | trials.probe[part]


def _between_two(trials: Trials) -> Trials:
    """Those whose sample has a known owner."""
    known = trials.actual != trials.claimed
    return trials if np.all(known) else trials.where(np.asarray(known))


def _outer_quarters(means: Floats, quartiles: Floats) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    low, high = means <= quartiles[0], means >= quartiles[1]
    return low & ~high, high & ~low


def _standing_out(
    wrong: Floats, tries: Floats, merit: Floats, *, rate: float, factor: int, errors: int
) -> Counts:
    """Those with at least that rate, that factor over everyone else, and that many errors; worst first."""
    own = wrong / np.maximum(tries, 1)
    others = (wrong.sum() - wrong) / np.maximum(tries.sum() - tries, 1)
    people = np.flatnonzero((wrong >= errors) & (own >= rate) & (own >= np.minimum(factor * others, 1)))
    return people[np.lexsort((merit[people], -own[people]))]
