"""Comparisons with their ground truth: what every figure and picture is computed from."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from edgematch.errors import BadInput
from edgematch.evaluation.curve import Curve, Floats

Numbers = NDArray[np.int32]

GENUINE, IMPOSTOR, FORGERY = range(3)
KINDS = ("genuine", "impostor", "forgery")


@dataclass(frozen=True)
class Trials:
    """Comparisons of one kind. A NaN score is a failure to acquire.

    `claimed` is whose template was used and `actual` whose sample it was, as positions in
    `Scores.people`. Where the sample's owner is not known, `actual` repeats `claimed`.
    `probe` numbers the samples, for ranking one against the whole gallery.
    """

    score: Floats = field(default_factory=lambda: np.empty(0))
    claimed: Numbers | None = None
    actual: Numbers | None = None
    probe: Numbers | None = None

    def __len__(self) -> int:
        return len(self.score)

    def where(self, chosen: NDArray[np.bool_]) -> "Trials":
        columns = (self.claimed, self.actual, self.probe)
        return Trials(self.score[chosen], *(None if column is None else column[chosen] for column in columns))

    @property
    def usable(self) -> "Trials":
        failed = np.isnan(self.score)
        return self.where(~failed) if failed.any() else self

    @cached_property
    def independent(self) -> int:
        """How many distinct people, or pairs of people, the usable comparisons come from."""
        usable = self.usable
        if usable.claimed is None or usable.actual is None or not len(usable):
            return len(usable)
        people = int(max(usable.claimed.max(), usable.actual.max())) + 1
        pairs = np.minimum(usable.claimed, usable.actual, dtype=np.int32 if people < 2**15 else np.int64)
        pairs *= people
        pairs += np.maximum(usable.claimed, usable.actual)
        pairs.sort()
        return int(np.count_nonzero(pairs[1:] != pairs[:-1])) + 1


@dataclass(frozen=True)
class Scores:
    """One system's comparisons. Higher always means more alike: distances are held negated."""

    genuine: Trials
    impostor: Trials
    forgery: Trials = field(default_factory=Trials)
    people: Sequence[str] = ()
    name: str = "scores"
    distance: bool = False
    not_enrolled: Sequence[str] | None = None
    """Whose enrolment failed; None where the scores cannot tell."""
    threshold: float | None = None
    """The lowest score that the matcher itself accepted, where the file says."""

    @classmethod
    def of(
        cls,
        score: ArrayLike,
        kind: Iterable[str],
        claimed: Iterable[Hashable] | None = None,
        actual: Iterable[Hashable] | None = None,
        *,
        name: str = "scores",
        distance: bool = False,
    ) -> "Scores":
        """From one entry per comparison. A kind is "genuine", "impostor" or "forgery"."""
        kinds = list(kind)
        if unknown := set(kinds) - set(KINDS):
            raise BadInput(f"a kind is genuine, impostor or forgery, not {unknown.pop()!r}")
        people: dict[Hashable, int] = {}
        owners = [
            np.fromiter((people.setdefault(person, len(people)) for person in column), np.int32)
            for column in (claimed, actual)
            if column is not None
        ]
        values = np.asarray(score, dtype=np.float64)
        if {len(kinds), *map(len, owners)} != {len(values)}:
            raise BadInput("scores, kinds and people must be equally many")
        trials = Trials(-values if distance else values, *owners[:1], *owners[-1:])
        codes = np.fromiter(map(KINDS.index, kinds), np.int8)
        genuine, impostor, forgery = (trials.where(codes == code) for code in (GENUINE, IMPOSTOR, FORGERY))
        return cls(genuine, impostor, forgery, [str(person) for person in people], name, distance)

    @cached_property
    def curve(self) -> Curve:
        return Curve(self.genuine.score, self.impostor.score)

    def against_forgeries(self) -> "Scores":
        """The same genuine comparisons, with the forgeries in the impostors' place."""
        return replace(self, impostor=self.forgery, forgery=Trials())

    @property
    def only_forgeries(self) -> bool:
        return len(self.forgery) > 0 and not len(self.impostor)

    @cached_property
    def principal(self) -> "Scores":
        """What the pictures show: genuine against impostors, or against forgeries for want of any."""
        return self.against_forgeries() if self.only_forgeries else self

    def shown(self, value: float) -> float:
        """A score or threshold in the file's own sense; also the way back."""
        return -value + 0.0 if self.distance else value
