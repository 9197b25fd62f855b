"""The edge's own API, on a Unix socket that only its user, or a configured group, can reach."""

from collections.abc import Callable
from typing import TypeVar

from edgematch import times
from edgematch.audit.chain import Kind
from edgematch.errors import BadInput
from edgematch.names import check_text
from edgematch.serving import Context, log, refuse
from edgematch.v1 import edge_pb2 as pb
from edgematch.v1.edge_pb2_grpc import EdgeServicer
from edgematch_edge.deciders import Deciders
from edgematch_edge.edge import Edge
from edgematch_edge.enrolment import Enrolment
from edgematch_edge.verifier import Verifier

LONGEST_EXTENSION_SECONDS = 30 * times.DAY

Request = TypeVar("Request")
Reply = TypeVar("Reply")


class EdgeService(EdgeServicer):
    def __init__(self, edge: Edge, verifier: Verifier, enrolment: Enrolment, workers: Deciders) -> None:
        self._edge, self._verifier, self._enrolment, self._workers = edge, verifier, enrolment, workers

    async def _in_worker(self, work: Callable[[Request], Reply], request: Request, context: Context) -> Reply:
        try:
            return await self._workers.run(work, request)
        except Exception as error:
            await refuse(context, error)

    async def Verify(self, request: pb.VerifyRequest, context: Context) -> pb.Answer:
        return await self._in_worker(self._verifier.verify, request, context)

    async def Identify(self, request: pb.IdentifyRequest, context: Context) -> pb.Answer:
        return await self._in_worker(self._verifier.identify, request, context)

    async def DescribeTicket(self, request: pb.TicketRequest, context: Context) -> pb.Ticket:
        return await self._in_worker(self._enrolment.describe, request, context)

    async def CheckSamples(self, request: pb.TicketRequest, context: Context) -> pb.Ticket:
        return await self._in_worker(self._enrolment.check, request, context)

    async def Enrol(self, request: pb.TicketRequest, context: Context) -> pb.Ticket:
        return await self._in_worker(self._enrolment.enrol, request, context)

    async def ExtendOfflineLimit(self, request: pb.ExtendRequest, context: Context) -> pb.Extension:
        return await self._in_worker(self._extend, request, context)

    def _extend(self, request: pb.ExtendRequest) -> pb.Extension:
        edge, reading = self._edge, self._edge.read_clock()
        age = edge.clock.cache_age(edge.cache.freshness, reading)
        if age is None:
            raise BadInput("this edge holds no cache that was ever in sync, so there is nothing to extend")
        if not 0 < request.seconds <= LONGEST_EXTENSION_SECONDS:
            raise BadInput(f"one extension can be for up to {times.format_span(LONGEST_EXTENSION_SECONDS)}")
        left = (
            max(edge.cache.state.policy.offline_limit_seconds - age, edge.clock.extension_left())
            + request.seconds
        )
        reason = check_text(request.reason, "the reason")
        transaction = edge.note(Kind.OFFLINE_EXTENDED, by=times.format_span(request.seconds), reason=reason)
        edge.journal.memory.extended_until = reading.running + left
        edge.save()
        log("offline_extended", seconds=request.seconds, transaction=transaction)
        return pb.Extension(seconds_left=left, transaction=transaction)
