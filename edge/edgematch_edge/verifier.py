"""The one way in to a decision at an edge, for the socket, sensors and the kiosk alike.

Its methods block, and are called in worker threads. No answer leaves before its record is durable.
"""

import math
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from edgematch.audit.chain import Kind
from edgematch.decision.claim import Claim, Probes, check_samples
from edgematch.decision.decide import Attempt, History, Standing, decide, rejection, staleness
from edgematch.decision.gallery import Found, GalleryTooLarge
from edgematch.errors import BadInput, MatcherUnavailable, MissingExtra, NotAllowed, Unreachable
from edgematch.names import check_id
from edgematch.people import Enrolled
from edgematch.reasons import Reason
from edgematch.serving import log
from edgematch.v1.edge_pb2 import Answer, IdentifyRequest, Sample, VerifyRequest
from edgematch_edge.cache import CacheDamaged
from edgematch_edge.clock import Reading
from edgematch_edge.edge import Edge, stamped
from edgematch_edge.journal import Note
from edgematch_edge.retries import Request, Retries
from edgematch_edge.sync.link import Link

_STRIPES = 256


class _Outcome(NamedTuple):
    answer: Answer
    key: bytes = b""
    history: History | None = None
    """Set if it changed."""
    claim: Claim | None = None


class Verifier:
    def __init__(self, edge: Edge, link: Link) -> None:
        self.listeners: list[Callable[[Answer], None]] = []
        """Told of each decision once, in the deciding thread, which they must not hold up."""
        self._edge, self._link, self._retries = edge, link, Retries(edge)
        # One try at a time per person, or a burst would outrun the lockout and the replay memory.
        self._turns = [threading.Lock() for _ in range(_STRIPES)]
        self._searches = [threading.Lock() for _ in range(_STRIPES)]

    def verify(self, request: VerifyRequest) -> Answer:
        check_samples(request.samples)
        subject = request.subject
        lookup = self._edge.cache.people.lookup(check_id(subject))
        retry = self._retry(request.request_id, lookup, request.samples)
        with self._turns[lookup[0]]:
            if repeated := self._repeat(retry, subject):
                return repeated
            reading = self._edge.read_clock()
            try:
                outcome = self._refusal() or self._verify(request, reading)
            except CacheDamaged as error:
                outcome = self._damaged(error)
            return self._conclude(outcome, reading, retry, subject)

    def _verify(self, request: VerifyRequest, reading: Reading) -> _Outcome:
        if not self._edge.matches_centrally:
            person = self._edge.cache.find(request.subject)
            return self._decide(person, request.samples, Probes(self._edge.matchers.pool), reading)
        try:
            verdict = self._link.ask(lambda stub: stub.Match, request)
        except (Unreachable, NotAllowed) as error:
            return _Outcome(
                rejection(Reason.CONTROLLER_UNREACHABLE, f"this edge matches centrally, and {error}")
            )
        return _Outcome(verdict.answer, verdict.subject_key)

    def identify(self, request: IdentifyRequest) -> Answer:
        if not self._edge.settings.identify:
            raise NotAllowed("identification is off at this edge; set identify = true in its edge.toml")
        if self._edge.matches_centrally:
            raise NotAllowed("this edge matches centrally, so it holds nobody to search")
        check_samples([request.sample])
        retry = self._retry(request.request_id, b"identify", [request.sample])
        with self._searches[retry.id[0]] if retry else threading.Lock():
            if repeated := self._repeat(retry, None):
                return repeated
            reading, probes = self._edge.read_clock(), Probes(self._edge.matchers.pool)
            try:
                found = self._refusal() or self._search(request.sample, probes, reading)
            except CacheDamaged as error:
                found = self._damaged(error)
            if isinstance(found, _Outcome):
                return self._conclude(found, reading, retry, None)
            subject = found.person.subject.id
            with self._turns[self._edge.cache.people.lookup(subject)[0]]:
                outcome = self._decide(found.person, [request.sample], probes, reading, found.threshold)
                return self._conclude(outcome, reading, retry, subject, by_search=True)

    def _search(self, sample: Sample, probes: Probes, reading: Reading) -> _Outcome | Found:
        edge, policy = self._edge, self._edge.cache.state.policy
        if stale := staleness(self._cache_age(reading), policy):
            return _Outcome(rejection(Reason.CACHE_TOO_OLD, stale))
        rate = edge.settings.identify_false_finds
        try:
            found = edge.matchers.gallery().search(probes, sample.data, policy, rate, edge.cache.with_key)
        except GalleryTooLarge as error:
            return _Outcome(rejection(Reason.GALLERY_TOO_LARGE, str(error)))
        except BadInput as error:
            return _Outcome(rejection(Reason.UNUSABLE_SAMPLE, str(error)))
        except (MatcherUnavailable, MissingExtra) as error:
            return _Outcome(rejection(Reason.MATCHER_UNAVAILABLE, str(error)))
        if found is None:
            return _Outcome(rejection(Reason.NO_MATCH, "the search found nobody to compare this with"))
        if found.score < found.threshold:
            return _Outcome(Answer(reason=Reason.NO_MATCH, score=found.score, threshold=found.threshold))
        return found

    def _refusal(self) -> _Outcome | None:
        return (
            _Outcome(rejection(Reason.EDGE_REVOKED, "this edge has been taken out of service"))
            if self._edge.revoked
            else None
        )

    def _damaged(self, error: CacheDamaged) -> _Outcome:
        self._link.request_repair(error)
        return _Outcome(
            rejection(
                Reason.CACHE_DAMAGED, "the cache is damaged, and will be fetched again from the controller"
            )
        )

    def _cache_age(self, reading: Reading) -> float | None:
        age = self._edge.clock.cache_age(self._edge.cache.freshness, reading)
        return 0.0 if age and self._edge.clock.extension_left() else age

    def _decide(
        self,
        person: Enrolled | None,
        samples: Sequence[Sample],
        probes: Probes,
        reading: Reading,
        floor: float = -math.inf,
    ) -> _Outcome:
        edge, policy = self._edge, self._edge.cache.state.policy
        if person is None:
            attempt = Attempt(edge.identity.name, cache_age=self._cache_age(reading))
            return _Outcome(decide(attempt, None, policy, History(), reading.now()).answer)
        key = person.subject.key
        claim = Claim(probes, person, policy, partial(edge.journal.chunks, key), floor)
        attempt = Attempt(edge.identity.name, claim.by_kind(samples), claim.compare, self._cache_age(reading))
        standing = Standing(person.subject, bool(edge.cache.denials.suspensions(key)))
        before = edge.journal.histories.get(key) or History(unlock_time=person.subject.unlock_time)
        answer, after = decide(attempt, standing, policy, before, reading.now())
        return _Outcome(answer, key, after if after != before else None, claim)

    def _conclude(
        self,
        outcome: _Outcome,
        reading: Reading,
        retry: Request | None,
        subject: str | None,
        *,
        by_search: bool = False,
    ) -> Answer:
        answer, key, history, claim = outcome
        name = answer.name
        answer.ClearField("name")
        record = stamped(Kind.DECISION, reading)
        record.subject, record.accepted, record.reason = key, answer.accepted, answer.reason
        if answer.HasField("score"):
            record.score, record.threshold = answer.score, answer.threshold
            record.comparisons.extend(answer.comparisons)
        if by_search or subject is None:
            record.details["by"] = "identify"
        if answer.overnight:
            record.details["overnight"] = answer.overnight
        chunks = claim.to_remember(answer) if claim else ()
        sealed = retry and self._retries.sealed(retry, answer)
        answer.transaction = self._edge.journal.append(Note(record, reading.running, history, chunks, sealed))
        if retry:
            self._retries.keep(retry, reading.running, key, answer)
        _address(answer, subject, name)
        log(
            "decision",
            transaction=answer.transaction,
            subject=key.hex() or None,
            accepted=answer.accepted,
            reason=answer.reason,
        )
        for listener in self.listeners:
            listener(answer)
        if claim and answer.accepted and claim.may_propose():
            self._link.propose(claim, answer.transaction)
        return answer

    def _retry(self, request_id: str, about: bytes, samples: Sequence[Sample]) -> Request | None:
        if not request_id:
            return None
        return self._retries.request(
            request_id, about, *(part for each in samples for part in (each.kind.encode(), each.data))
        )

    def _repeat(self, retry: Request | None, subject: str | None) -> Answer | None:
        first = retry and self._retries.first(retry)
        if not first:
            return None
        answer, person = Answer.FromString(first.answer.SerializeToString()), None
        with suppress(CacheDamaged):
            person = self._edge.cache.with_key(first.key)
        _address(
            answer, subject or (person.subject.id if person else None), person.subject.name if person else ""
        )
        return answer


def _address(answer: Answer, subject: str | None, name: str) -> None:
    if subject is not None:
        answer.subject = subject
    if answer.accepted and name:
        answer.name = name
