"""The `signature` matcher: its score is the log-odds that a probe is genuine."""

import math
from collections.abc import Sequence

import numpy as np

from edgematch.errors import BadInput, EnrolmentRefused
from edgematch.matchers.signature import enrolment, replay
from edgematch.matchers.signature.cues import References, View, view_of
from edgematch.matchers.signature.model import Fitted
from edgematch.matchers.signature.network import Network
from edgematch.matchers.signature.resample import CONTACT, Path, X, Y, resample
from edgematch.matchers.signature.template import MAX_ENROLLED, MAX_LEARNED, pack, unpack
from edgematch.samples import SIGNATURE
from edgematch.samples.signature import Signature, read_signature, write_signature

# Mean pressures further apart than this factor are in the units of different devices.
OTHER_UNITS = 3.0
# How far above the default threshold the enrolled references alone must put a sample to learn it.
CONFIDENT = 3.0


class Features:
    """A path, and its views, each made when it is first needed."""

    def __init__(self, path: Path, network: Network) -> None:
        self.path, self._network = path, network
        self._views: dict[bool, View] = {}

    def view(self, pressure: bool) -> View:
        if pressure not in self._views:
            self._views[pressure] = view_of(self.path, pressure, self._network)
        return self._views[pressure]


class Template:
    def __init__(self, enrolled: Sequence[Path], learned: Sequence[Path], network: Network) -> None:
        self.enrolled, self.learned, self._network = enrolled, learned, network
        self.traces = b"".join(map(replay.trace, (*enrolled, *learned)))
        pressures = [path.pressure for path in enrolled]
        self.pressure = math.exp(sum(map(math.log, pressures)) / len(pressures)) if all(pressures) else 0.0
        self._references: dict[tuple[bool, bool], References] = {}

    def shares_pressure(self, path: Path) -> bool:
        return self.pressure / OTHER_UNITS < path.pressure < self.pressure * OTHER_UNITS

    def references(self, pressure: bool, enrolled_only: bool = False) -> References:
        learned = (
            [] if enrolled_only else [p for p in self.learned if not pressure or self.shares_pressure(p)]
        )
        key = (pressure, bool(learned))
        if key not in self._references:
            views = [view_of(path, pressure, self._network) for path in (*self.enrolled, *learned)]
            self._references[key] = References(views, len(self.enrolled))
        return self._references[key]


class SignatureMatcher:
    name = "signature"
    version = "1"
    sample_kind = SIGNATURE
    min_samples = 3
    max_samples = MAX_ENROLLED
    updates_by_default = True

    def __init__(self, fitted: Fitted) -> None:
        self._fitted = fitted
        self.operating_point = fitted.operating_point

    def warm(self) -> None:
        time = np.arange(50) / 50
        probe = self.extract(write_signature(Signature(time, np.sin(9 * time), time)))
        template = self.load(pack([probe.path] * self.min_samples))
        self.compare(template, probe)
        self.is_replay(template, probe, b"")

    def extract(self, data: bytes) -> Features:
        return self.describe(read_signature(data))

    def describe(self, signature: Signature) -> Features:
        return Features(resample(signature), self._fitted.network)

    def enrol(self, samples: Sequence[Features]) -> bytes:
        paths, views = [sample.path for sample in samples], [sample.view(False) for sample in samples]
        replay.refuse_duplicates(paths)
        enrolment.refuse_strangers(views, self._fitted.without_pressure.stranger)
        levels = [path.pressure for path in paths]
        one_device = max(levels) < OTHER_UNITS * min(levels)
        if not one_device or enrolment.pressure_agreement(paths, views) < enrolment.REPEATABLE:
            paths = [Path(path.rows[[X, Y, CONTACT, CONTACT]], path.seconds, 0.0) for path in paths]
        return pack(paths)

    def load(self, template: bytes) -> Template:
        loaded = Template(*self._unpack(template), self._fitted.network)
        loaded.references(loaded.pressure > 0)
        return loaded

    def compare(self, template: Template, probe: Features) -> float:
        return self._score(template, probe, enrolled_only=False)

    def trace(self, probe: Features) -> bytes:
        return replay.trace(probe.path)

    def is_replay(self, template: Template, probe: Features, traces: bytes) -> bool:
        return replay.is_replay(probe.path, template.traces + traces)

    def log_odds(self, score: float) -> float:
        return score

    def recall(self, template: Template) -> Sequence[Features]:
        return [Features(path, self._fitted.network) for path in template.enrolled]

    def propose(self, template: Template, probe: Features, score: float) -> bytes | None:
        confident = score >= self.operating_point.threshold + CONFIDENT and self._is_anchored(template, probe)
        return pack([], [probe.path]) if confident else None

    def update(self, template: bytes, proposal: bytes) -> bytes:
        enrolled, learned = self._unpack(template)
        try:
            [], [path] = unpack(proposal)
        except (BadInput, ValueError):
            raise EnrolmentRefused("the proposed update is not one signature") from None
        loaded, probe = (
            Template(enrolled, learned, self._fitted.network),
            Features(path, self._fitted.network),
        )
        if self.is_replay(loaded, probe, b""):
            raise EnrolmentRefused("the proposed update repeats a sample in the template")
        if not self._is_anchored(loaded, probe):
            raise EnrolmentRefused("the proposed update is too far from the enrolled samples")
        return pack(enrolled, [*learned, path][-MAX_LEARNED:])

    def revert(self, template: bytes) -> bytes:
        return pack(self._unpack(template)[0])

    def _unpack(self, template: bytes) -> tuple[list[Path], list[Path]]:
        enrolled, learned = unpack(template)
        if len(enrolled) < self.min_samples:
            raise BadInput("not a template of the signature matcher")
        return enrolled, learned

    def _is_anchored(self, template: Template, probe: Features) -> bool:
        """Learned samples have no say in what is learned next, so nobody can walk a template away."""
        return self._score(template, probe, enrolled_only=True) >= self.operating_point.threshold + CONFIDENT

    def _score(self, template: Template, probe: Features, enrolled_only: bool) -> float:
        pressure = template.shares_pressure(probe.path)
        references = template.references(pressure, enrolled_only)
        fusion = self._fitted.with_pressure if pressure else self._fitted.without_pressure
        handicap = self._fitted.handicap if template.pressure and not pressure else 0.0
        return fusion.log_odds(references.cues(probe.view(pressure)), references.own) - handicap
