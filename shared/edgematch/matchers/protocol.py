"""What a matcher is. Every matcher is a `Matcher`; the other protocols are optional abilities.

Features are the matcher's own in-memory form of one sample. A template is bytes (protobuf or raw
arrays) that hold nothing of other people. Higher scores mean more alike, and a score at or above
the threshold accepts. Methods may be called from several threads at once.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar, runtime_checkable

Features = TypeVar("Features")
Loaded = TypeVar("Loaded")
FeaturesIn = TypeVar("FeaturesIn", contravariant=True)
FeaturesOut = TypeVar("FeaturesOut", covariant=True)
LoadedIn = TypeVar("LoadedIn", contravariant=True)


@dataclass(frozen=True)
class OperatingPoint:
    """A threshold with the error rates measured at it. `basis` says on whom, in a few words."""

    threshold: float
    fmr: float
    fnmr: float
    basis: str


class Matcher(Protocol[Features, Loaded]):
    name: str
    version: str
    """Of the model. Templates are only ever compared with features of their own version."""
    sample_kind: str
    min_samples: int
    max_samples: int
    operating_point: OperatingPoint

    def warm(self) -> None:
        """Load and run everything that `extract` and `compare` need, so the first call is fast."""

    def extract(self, data: bytes) -> Features:
        """Read one sample file, or raise `UnusableSample` naming the cause."""

    def enrol(self, samples: Sequence[Features]) -> bytes:
        """Make a template, or raise `EnrolmentRefused`. The caller has checked the count."""

    def load(self, template: bytes) -> Loaded:
        """Unpack a template for comparing, or raise `BadInput` if it is not one of this matcher's."""

    def compare(self, template: Loaded, probe: Features) -> float:
        """A finite score."""


@runtime_checkable
class DetectsReplay(Protocol[FeaturesIn, LoadedIn]):
    """For behaviour, which a living person never repeats exactly."""

    def trace(self, probe: FeaturesIn) -> bytes:
        """A short sketch of an accepted sample, always of the same length, to know it again by."""

    def is_replay(self, template: LoadedIn, probe: FeaturesIn, traces: bytes) -> bool:
        """Whether the probe repeats a sample in the template, or one of the joined `traces`."""


@runtime_checkable
class Calibrated(Protocol):
    def log_odds(self, score: float) -> float:
        """The natural log of genuine against not genuine, at even prior odds. Rises with the score."""


@runtime_checkable
class Recalls(Protocol[FeaturesOut, LoadedIn]):
    """Lets a controller compare enrolled people with each other, having no samples."""

    def recall(self, template: LoadedIn) -> Sequence[FeaturesOut]:
        """The features of the samples that were enrolled."""


@runtime_checkable
class Updates(Protocol[FeaturesIn, LoadedIn]):
    """Follows a person as they change. The enrolled samples always stay."""

    updates_by_default: bool

    def propose(self, template: LoadedIn, probe: FeaturesIn, score: float) -> bytes | None:
        """At an edge: what to add after an accept with this score, or None if not confident."""

    def update(self, template: bytes, proposal: bytes) -> bytes:
        """At the controller: check the proposal afresh and apply it, or raise `EnrolmentRefused`."""

    def revert(self, template: bytes) -> bytes:
        """The template as it was enrolled."""


class Index(Protocol[FeaturesIn, LoadedIn]):
    """Finds likely people quickly. Not thread-safe. The caller confirms with `compare`."""

    def add(self, number: int, template: LoadedIn) -> None:
        """Add or replace the entry with this non-negative 63-bit number."""

    def remove(self, number: int) -> None: ...

    def candidates(self, probe: FeaturesIn) -> Sequence[int]:
        """A few entries' numbers, the most alike first."""

    def __len__(self) -> int: ...


@runtime_checkable
class Identifies(Protocol[FeaturesIn, LoadedIn]):
    def new_index(self) -> Index[FeaturesIn, LoadedIn]: ...

    def threshold_at(self, fmr: float) -> float | None:
        """The score that strangers reach at this rate per comparison; None if it cannot be told."""
