"""Enrolling at the sensor with a ticket. The samples stay here; only the template travels."""

from edgematch.errors import NotAllowed
from edgematch.matchers import AnyMatcher, make_template
from edgematch.names import check_text
from edgematch.samples import Sample
from edgematch.serving import log
from edgematch.v1.edge_pb2 import Ticket, TicketRequest
from edgematch.v1.sync_pb2 import Redemption
from edgematch_edge.edge import Edge
from edgematch_edge.sync.link import Link

# The controller may have to load a matcher, and search everyone for a duplicate.
CALL_SECONDS = 120


class Enrolment:
    """Its methods block, and need the link: only the controller knows whether a ticket is good."""

    def __init__(self, edge: Edge, link: Link) -> None:
        self._edge, self._link = edge, link

    def describe(self, request: TicketRequest) -> Ticket:
        if self._edge.matches_centrally:
            raise NotAllowed("this edge is not trusted with templates, so nobody can enrol here")
        redemption = Redemption(code=check_text(request.code, "a ticket"))
        return self._link.ask(lambda stub: stub.DescribeTicket, redemption, CALL_SECONDS)

    def check(self, request: TicketRequest) -> Ticket:
        """Raises if the newest sample is unusable, or if the set could not be enrolled."""
        ticket = self.describe(request)
        matcher = self._matcher(ticket)
        if len(request.samples) >= matcher.min_samples:
            _template(matcher, request)
        elif request.samples:
            matcher.extract(request.samples[-1].data)
        return ticket

    def enrol(self, request: TicketRequest) -> Ticket:
        ticket = self.describe(request)
        template = _template(self._matcher(ticket), request)
        redemption = Redemption(code=request.code, version=ticket.version, template=template)
        ticket = self._link.ask(lambda stub: stub.RedeemTicket, redemption, CALL_SECONDS)
        log("enrolled", matcher=ticket.matcher)
        return ticket

    def _matcher(self, ticket: Ticket) -> AnyMatcher:
        return self._edge.matchers.pool.get(ticket.matcher, ticket.version).matcher


def _template(matcher: AnyMatcher, request: TicketRequest) -> bytes:
    return make_template(matcher, [Sample(sample.data) for sample in request.samples])
