"""Enrolling at the sensor with a ticket. The samples stay here; only the template travels."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from edgematch.errors import BadInput, EdgematchError, NotAllowed, Unreachable, UnusableSample
from edgematch.matchers import AnyMatcher, make_template
from edgematch.names import check_text
from edgematch.samples import Sample
from edgematch.serving import log
from edgematch.v1.edge_pb2 import Ticket, TicketRequest
from edgematch.v1.sync_pb2 import Redemption
from edgematch_edge.deciders import THREADS
from edgematch_edge.edge import Edge
from edgematch_edge.sync.link import Link

# The controller may have to load a matcher, and to redeem a ticket also search everyone for a duplicate.
DESCRIBE_SECONDS, REDEEM_SECONDS = 20, 120
# These calls wait for the link in the deciding threads, and a dead link must not hold up a decision.
AT_ONCE = THREADS // 2 - 1


class Enrolment:
    """Its methods block, and need the link: only the controller knows whether a ticket is good."""

    def __init__(self, edge: Edge, link: Link) -> None:
        self._edge, self._link, self._places = edge, link, threading.Semaphore(AT_ONCE)

    def describe(self, request: TicketRequest) -> Ticket:
        with self._ticket(request) as ticket:
            return ticket

    def check(self, request: TicketRequest) -> Ticket:
        """Raises if the newest sample is unusable, or if the set could not be enrolled."""
        with self._ticket(request) as ticket:
            matcher = self._matcher(ticket)
            if len(request.samples) >= matcher.min_samples:
                _template(matcher, request)
            elif request.samples:
                try:
                    matcher.extract(request.samples[-1].data)
                except BadInput as error:
                    raise UnusableSample(f"sample {len(request.samples)}: {error}") from None
            return ticket

    def enrol(self, request: TicketRequest) -> Ticket:
        with self._ticket(request) as ticket:
            template = _template(self._matcher(ticket), request)
            redemption = Redemption(code=request.code, version=ticket.version, template=template)
            self._link.ask(lambda stub: stub.RedeemTicket, redemption, REDEEM_SECONDS)
            log("enrolled", matcher=ticket.matcher)
            return ticket

    @contextmanager
    def _ticket(self, request: TicketRequest) -> Iterator[Ticket]:
        if self._edge.matches_centrally:
            raise NotAllowed("this edge is not trusted with templates, so nobody can enrol here")
        redemption = Redemption(code=check_text(request.code, "a ticket"))
        if not self._places.acquire(blocking=False):
            raise EdgematchError("this edge is busy with other enrolments; try again in a moment")
        try:
            yield self._link.ask(lambda stub: stub.DescribeTicket, redemption, DESCRIBE_SECONDS)
        except Unreachable as error:
            raise Unreachable(f"enrolling needs the controller, and {error}") from None
        finally:
            self._places.release()

    def _matcher(self, ticket: Ticket) -> AnyMatcher:
        return self._edge.matchers.pool.get(ticket.matcher, ticket.version).matcher


def _template(matcher: AnyMatcher, request: TicketRequest) -> bytes:
    return make_template(matcher, [Sample(sample.data) for sample in request.samples])
