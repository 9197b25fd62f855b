"""One person's claim, put to the matchers: the part of a decision that looks at the samples."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from edgematch.decision.decide import enrolment_for
from edgematch.decision.fusion import Evidence
from edgematch.decision.pool import Abilities, MatcherPool
from edgematch.decision.traces import Chunk, Traces
from edgematch.errors import BadInput, EdgematchError, UnusableSample
from edgematch.people import Enrolled
from edgematch.reasons import Reason
from edgematch.samples import FACE, MAX_SAMPLE_BYTES, SIGNATURE, is_picture
from edgematch.v1.edge_pb2 import Answer, Comparison, Sample
from edgematch.v1.state_pb2 import Enrolment, Policy
from edgematch.v1.sync_pb2 import Proposal

MAX_SAMPLES = 4
_MAX_KIND = 32


def check_samples(samples: Sequence[Sample]) -> None:
    if not 1 <= len(samples) <= MAX_SAMPLES:
        raise BadInput(f"a request takes 1 to {MAX_SAMPLES} samples, one of each kind")
    if any(len(sample.kind) > _MAX_KIND for sample in samples):
        raise BadInput(f"a sample's kind has at most {_MAX_KIND} characters")


class _Compared(NamedTuple):
    abilities: Abilities
    template: object
    probe: object
    comparison: Comparison
    traces: Traces | None


class Probes:
    """The features of one request's samples, each extracted once."""

    def __init__(self, pool: MatcherPool) -> None:
        self.pool = pool
        self._extracted: dict[tuple[str, str, bytes], object] = {}

    def of(self, matcher: str, version: str, data: bytes) -> object:
        if len(data) > MAX_SAMPLE_BYTES:
            raise UnusableSample(f"larger than the limit of {MAX_SAMPLE_BYTES >> 20} MiB")
        if (matcher, version, data) not in self._extracted:
            self._extracted[matcher, version, data] = self.pool.get(matcher, version).matcher.extract(data)
        return self._extracted[matcher, version, data]


class Claim:
    def __init__(
        self,
        probes: Probes,
        person: Enrolled,
        policy: Policy,
        chunks: Callable[[], Sequence[Chunk]],
        floor: float = -math.inf,
    ) -> None:
        """`floor` raises the threshold, for a person who was found by a search."""
        self._probes, self._person, self._policy, self._chunks = probes, person, policy, chunks
        self._floor = floor
        self._compared: list[_Compared] = []

    def by_kind(self, samples: Sequence[Sample]) -> dict[str, bytes]:
        sorted_samples: dict[str, bytes] = {}
        for sample in samples:
            data = sample.data
            kind = sample.kind or self._kind_of(data)
            if kind in sorted_samples:
                # Several tries in one request would get round the lockout.
                raise BadInput(f"more than one {kind} sample; a request takes one of each kind")
            sorted_samples[kind] = data
        return sorted_samples

    def _kind_of(self, data: bytes) -> str:
        likely = FACE if is_picture(data) else SIGNATURE
        enrolled = {each.sample_kind for each in self._person.subject.enrolments}
        others = sorted(enrolled - {FACE, SIGNATURE})
        if not enrolled or (likely in enrolled and not others):
            return likely
        for kind in [likely, *others]:
            if self._reads_as(kind, data):
                return kind
        # Unusable for what they are enrolled with, unless it plainly is another kind of sample.
        return likely if likely in enrolled or likely == FACE or _is_signature(data) else min(enrolled)

    def _reads_as(self, kind: str, data: bytes) -> bool:
        enrolment = enrolment_for(self._person.subject, kind)
        if enrolment is None:
            return False
        try:
            self._probes.of(enrolment.matcher, enrolment.version, data)
        except EdgematchError:
            return False
        return True

    def compare(self, enrolment: Enrolment, data: bytes) -> Evidence:
        abilities = self._probes.pool.get(enrolment.matcher, enrolment.version)
        template = self._probes.pool.template(self._person, enrolment)
        probe = self._probes.of(enrolment.matcher, enrolment.version, data)
        score = abilities.matcher.compare(template, probe)
        if not math.isfinite(score):
            raise UnusableSample("the sample gives no score")
        threshold = max(abilities.threshold(self._policy), self._floor)
        comparison = Comparison(
            matcher=enrolment.matcher,
            version=enrolment.version,
            template_revision=enrolment.revision,
            score=score,
            threshold=threshold,
        )
        traces, replay, log_odds, margin = None, False, None, None
        if abilities.replay:
            traces = Traces(self._person.subject, enrolment, self._chunks())
            replay = abilities.replay.is_replay(template, probe, traces.joined())
        if abilities.calibrated:
            log_odds = abilities.calibrated.log_odds(score)
            margin = log_odds - abilities.calibrated.log_odds(threshold)
        self._compared.append(_Compared(abilities, template, probe, comparison, traces))
        return Evidence(enrolment.sample_kind, comparison, log_odds, margin, replay)

    def to_remember(self, answer: Answer) -> list[Chunk]:
        """The replay memory with these samples in it, if they matched, whatever the rules then said."""
        if answer.reason in (Reason.NO_MATCH, Reason.REPLAY) or not answer.comparisons:
            return []
        return [
            each.traces.adding(each.abilities.replay.trace(each.probe))
            for each in self._compared
            if each.traces and each.abilities.replay
        ]

    def may_propose(self) -> bool:
        return any(each.abilities.updater(self._policy) for each in self._compared)

    def proposals(self, transaction: str) -> Iterator[Proposal]:
        """After an accept: what the templates might learn from it."""
        for each in self._compared:
            updater = each.abilities.updater(self._policy)
            if updater and (data := updater.propose(each.template, each.probe, each.comparison.score)):
                key = self._person.subject.key
                yield Proposal(
                    subject_key=key, comparison=each.comparison, data=data, transaction=transaction
                )


def _is_signature(data: bytes) -> bool:
    from edgematch.samples.signature import read_signature

    try:
        read_signature(data)
    except BadInput:
        return False
    return True
