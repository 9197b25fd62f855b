"""The edges' API. An edge can read its share of the feed and add to its own journal, and little else."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass

from edgematch.certificates import Identity
from edgematch.errors import BadInput, NotAllowed
from edgematch.serving import Context, log, refuse
from edgematch.v1 import sync_pb2 as pb
from edgematch.v1.edge_pb2 import Ticket, VerifyRequest
from edgematch.v1.log_pb2 import Batch, ChainHead
from edgematch.v1.state_pb2 import Empty, ModelChunk
from edgematch_central.log import uploads
from edgematch_central.matching import CentralMatcher
from edgematch_central.registry import denials, edges, policies, tickets, updates
from edgematch_central.registry.edges import ACTIVE, IN_SERVICE, Edge
from edgematch_central.services.calls import Service, at_most, call, caller
from edgematch_central.streams import Streams, next_report

# A replaced host may still hand in what it has, though it reads nothing more.
MAY_WRITE = (*IN_SERVICE, denials.REPLACED)
MAX_RETURNED_DENIALS = 5000


@dataclass
class SyncService(Service):
    streams: Streams
    matcher: CentralMatcher

    def _edge(self, identity: Identity, states: Collection[str] = (ACTIVE,)) -> Edge:
        with self.central.store.read() as connection:
            return edges.authorise(connection, identity, states)

    def _enrolling_edge(self, identity: Identity) -> Edge:
        edge = self._edge(identity)
        if edge.central_matching:
            raise NotAllowed("this edge is not trusted with templates, so nobody can enrol there")
        return edge

    @call
    def Join(self, request: pb.JoinRequest, guest: Identity) -> pb.JoinReply:
        connected = self.attendance.connected()
        with self.central.store.write() as write:
            certificate = edges.join(self.central, write, guest, request.public_key, connected)
        log("edge_joined", edge=guest.name)
        return pb.JoinReply(certificate=certificate)

    @at_most(8)
    @call
    def Greet(self, request: pb.Hello, identity: Identity) -> pb.Welcome:
        with self.central.store.write() as write:
            return edges.greet(write, identity, request)

    @call
    def ReturnDenials(self, request: pb.Denials, identity: Identity) -> Empty:
        edge = self._edge(identity, MAY_WRITE)
        if len(request.denials) > MAX_RETURNED_DENIALS:
            raise BadInput(f"return at most {MAX_RETURNED_DENIALS} denials at a time")
        denials.adopt(self.central, edge.name, request.denials)
        return Empty()

    async def Follow(self, reports: object, context: Context) -> None:
        try:
            first = await next_report(context)
            if first is not None:
                edge = await asyncio.to_thread(self._may_follow, caller(context), first)
                # Left to the first write, a stream that ends during it would send them twice.
                await context.send_initial_metadata(())
                await self.streams.follow(edge, first, context)
        except Exception as error:
            await refuse(context, error)

    def _may_follow(self, identity: Identity, first: pb.Report) -> Edge:
        with self.central.store.read() as connection:
            edge = edges.authorise(connection, identity, IN_SERVICE)
            if not edges.knows(connection, first.cursor):
                raise BadInput("the cursor is from another history; greet again")
        self.attendance.catch_up(edge.serial)
        return edge

    @at_most(2)
    @call
    def Upload(self, request: Batch, identity: Identity) -> ChainHead:
        with self.central.store.write() as write:
            edges.authorise(write.connection, identity, MAY_WRITE)
            return uploads.take(write, identity, request)

    @call
    def ReadModel(self, request: ModelChunk, identity: Identity) -> ModelChunk:
        with self.central.store.read() as connection:
            edges.authorise(connection, identity, (ACTIVE,))
            return policies.read_model(connection, request)

    @call
    def Match(self, request: VerifyRequest, identity: Identity) -> pb.CentralVerdict:
        return self.matcher.match(self._edge(identity), request)

    @call
    def ProposeUpdate(self, request: pb.Proposal, identity: Identity) -> Empty:
        with self.central.store.write() as write:
            updates.consider(
                self.central, write, edges.authorise(write.connection, identity, (ACTIVE,)), request
            )
        return Empty()

    @call
    def DescribeTicket(self, request: pb.Redemption, identity: Identity) -> Ticket:
        self._enrolling_edge(identity)
        with self.central.store.read() as connection:
            return tickets.describe_ticket(self.central, connection, request.code)[0]

    @call
    def RedeemTicket(self, request: pb.Redemption, identity: Identity) -> Ticket:
        return self.enroller.redeem(self._enrolling_edge(identity), request)
