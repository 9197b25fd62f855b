"""What the kiosk answers.

Whoever is not accepted learns nothing about the id. The answer is the same for every cause; whether
the sample was usable is judged without the id; and a rejection leaves at a time that the work on a
known id fits well inside.
"""

import asyncio
import math
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from pydantic import Base64Bytes, BaseModel, Field

from edgematch.decision.rules import required_kinds
from edgematch.errors import BadInput, EdgematchError, EnrolmentRefused, UnusableSample
from edgematch.samples import FACE, PIN, SIGNATURE
from edgematch.samples.picture import read_picture
from edgematch.samples.signature import read_signature
from edgematch.serving import log
from edgematch.v1.edge_pb2 import Answer, Sample, TicketRequest, VerifyRequest
from edgematch_edge.deciders import THREADS, Deciders
from edgematch_edge.edge import Edge
from edgematch_edge.enrolment import Enrolment
from edgematch_edge.settings import KioskSettings
from edgematch_edge.troubles import cause_of
from edgematch_edge.verifier import Verifier

REJECTION_SECONDS = 0.5
# A known id has its samples read twice and compared; an unknown one has them read once.
_READINGS_ALLOWED = 4
_AT_ONCE = THREADS // 2
_QUEUE_SECONDS = 1

_READERS: dict[str, Callable[[bytes], object]] = {SIGNATURE: read_signature, FACE: read_picture}
_SAMPLES_TO_ENROL = {SIGNATURE: 5, FACE: 3}

Reply = dict[str, object]


class Attempt(BaseModel):
    id: str
    samples: dict[str, Base64Bytes]
    request_id: str = Field("", max_length=64)


class EnrolmentStep(BaseModel):
    ticket: str
    samples: list[Base64Bytes] = Field([], max_length=32)


class Desk:
    def __init__(
        self,
        settings: KioskSettings,
        edge: Edge,
        verifier: Verifier,
        enrolment: Enrolment,
        deciders: Deciders,
    ) -> None:
        self._settings, self._edge, self._deciders = settings, edge, deciders
        self._verifier, self._enrolment = verifier, enrolment
        # Otherwise a burst on one id would queue for its turn, and show in the time that it takes.
        self._places = asyncio.Semaphore(_AT_ONCE)

    def describe(self) -> Reply:
        return {
            "title": self._settings.title or self._edge.identity.name,
            "ways": self._ways(),
            "enrol": self._settings.enrol and not self._edge.matches_centrally,
        }

    def _ways(self) -> list[list[str]]:
        """Each list of kinds with which someone may pass here."""
        required = list(required_kinds(self._edge.cache.state.policy.rules, self._edge.identity.name))
        offered = [[str(kind)] for kind in dict.fromkeys(self._settings.offer) if kind == PIN or not required]
        capturable = required and set(required) <= {PIN, *_READERS} and required not in offered
        return [required, *offered] if capturable else offered

    async def verify(self, attempt: Attempt) -> Reply:
        if sorted(attempt.samples) not in map(sorted, self._ways()):
            raise BadInput("this kiosk asks for something else now; please start again")
        try:
            await asyncio.wait_for(self._places.acquire(), _QUEUE_SECONDS)
        except TimeoutError:
            raise EdgematchError("the kiosk is busy; please try again") from None
        try:
            started = time.monotonic()
            answer = await self._deciders.run(self._decide, attempt)
            if answer.accepted:
                return {"result": "accepted", "name": answer.name}
            reply, reading_seconds = await self._deciders.run(self._judge, attempt)
            needed = max(time.monotonic() - started, _READINGS_ALLOWED * reading_seconds)
            due = started + REJECTION_SECONDS * math.ceil(needed / REJECTION_SECONDS)
            await asyncio.sleep(due - time.monotonic())
            return reply
        finally:
            self._places.release()

    def _decide(self, attempt: Attempt) -> Answer:
        samples = [Sample(kind=kind, data=data) for kind, data in attempt.samples.items()]
        try:
            return self._verifier.verify(
                VerifyRequest(subject=attempt.id, samples=samples, request_id=attempt.request_id)
            )
        except Exception as error:
            # A failure that only a known id can reach must look like any other rejection.
            log("kiosk_undecided", cause=cause_of(error))
            return Answer()

    def _judge(self, attempt: Attempt) -> tuple[Reply, float]:
        """The rejection for these samples, whoever's they are, and how long it took to read them."""
        started, unusable = time.monotonic(), list[Reply]()
        for kind, data in attempt.samples.items():
            # Every reader runs, as the time must cover whichever this person was enrolled with.
            for read in self._readers(kind):
                try:
                    read(data)
                except BadInput as error:
                    unusable.append({"result": "unusable", "kind": kind, "cause": str(error)})
        return unusable[0] if unusable else {"result": "rejected"}, time.monotonic() - started

    def _readers(self, kind: str) -> list[Callable[[bytes], object]]:
        return list(self._extractors(kind)) or ([_READERS[kind]] if kind in _READERS else [])

    def _extractors(self, kind: str) -> Iterator[Callable[[bytes], object]]:
        for model in list(self._edge.cache.state.matchers_in_use):
            if (model.matcher, model.version) not in self._edge.matchers.unavailable:
                with suppress(EdgematchError):
                    matcher = self._edge.matchers.pool.get(model.matcher, model.version).matcher
                    if matcher.sample_kind == kind:
                        yield matcher.extract

    async def enrol(self, step: EnrolmentStep) -> Reply:
        """The page sends all its samples so far each time, so nothing is kept here between steps."""
        if not self._settings.enrol:
            raise BadInput("nobody can enrol at this kiosk")
        return await self._deciders.run(self._enrol, step)

    def _enrol(self, step: EnrolmentStep) -> Reply:
        request = TicketRequest(code=step.ticket, samples=[Sample(data=data) for data in step.samples])
        ticket = self._enrolment.describe(request)
        if ticket.sample_kind not in _SAMPLES_TO_ENROL:
            raise BadInput(f"this ticket is for a {ticket.sample_kind} sample, which the kiosk cannot take")
        wanted = min(max(_SAMPLES_TO_ENROL[ticket.sample_kind], ticket.min_samples), ticket.max_samples)
        reply: Reply = {"name": ticket.name or ticket.subject, "kind": ticket.sample_kind, "wanted": wanted}
        complete = len(step.samples) >= wanted
        try:
            (self._enrolment.enrol if complete else self._enrolment.check)(request)
        except (EnrolmentRefused, UnusableSample) as error:
            at_fault = error.sample if isinstance(error, EnrolmentRefused) else None
            return reply | {
                "result": "again",
                "drop": len(step.samples) - 1 if at_fault is None else at_fault,
                "cause": re.sub(r"^sample \d+: ", "", str(error)),
            }
        return reply | {"result": "enrolled" if complete else "more"}
