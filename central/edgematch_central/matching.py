"""Central matching: the decision for an edge that is not trusted with templates.

Lockouts and replay memory are kept here too, as such an edge could simply forget them. The edge
journals the verdict like one of its own.
"""

import threading
from contextlib import suppress

from sqlalchemy import Connection, delete, insert, select

from edgematch import times
from edgematch.decision.claim import Claim, Probes, check_samples
from edgematch.decision.decide import Attempt, History, Now, Standing, decide, rejection
from edgematch.decision.rules import scope_of
from edgematch.decision.traces import KEPT_CHUNKS, Chunk
from edgematch.errors import EnrolmentRefused, NotAllowed
from edgematch.reasons import Reason
from edgematch.v1.edge_pb2 import VerifyRequest
from edgematch.v1.sync_pb2 import CentralVerdict
from edgematch_central.controller import Controller
from edgematch_central.registry import denials, policies, subjects, updates
from edgematch_central.registry.edges import Edge
from edgematch_central.storage.tables import failures, traces

_STRIPES = 64


class CentralMatcher:
    def __init__(self, central: Controller) -> None:
        self._central = central
        self._turns = [threading.Lock() for _ in range(_STRIPES)]

    def match(self, edge: Edge, request: VerifyRequest) -> CentralVerdict:
        if not edge.central_matching:
            raise NotAllowed("this edge is not set to central matching")
        check_samples(request.samples)
        # One try at a time per person and edge, or a burst would outrun the lockout.
        with self._turns[hash((edge.name, self._central.people.lookup(request.subject))) % _STRIPES]:
            return self._decide(edge, request)

    def _decide(self, edge: Edge, request: VerifyRequest) -> CentralVerdict:
        central = self._central
        with central.store.read() as connection:
            person, policy = subjects.find(central, connection, request.subject), policies.load(connection)
            if person is None or not subjects.may_hold(
                scope_of(policy.rules, edge.name), "\n".join(person.subject.groups)
            ):
                return CentralVerdict(answer=rejection(Reason.UNKNOWN_SUBJECT))
            key = person.subject.key
            standing = Standing(person.subject, bool(denials.about(connection, [key]).suspensions(key)))
            history, chunks = _recall(connection, key, edge.name)
        claim, time = Claim(Probes(central.matchers), person, policy, lambda: chunks), times.now()
        now = Now(time, time / times.SECOND)
        # If the clock was set back, a lockout must not last until it has caught up.
        history = history._replace(failed_at=history.failed_at if history.failed_at <= now.running else 0.0)
        attempt = Attempt(edge.name, claim.by_kind(request.samples), claim.compare)
        answer, after = decide(attempt, standing, policy, history, now)
        remembered = claim.to_remember(answer)
        if after != history or remembered:
            with central.store.write() as write:
                _remember(write.connection, key, edge.name, after, remembered)
        for proposal in claim.proposals("") if answer.accepted else ():
            with suppress(EnrolmentRefused), central.store.write() as write:
                updates.consider(central, write, edge, proposal)
        return CentralVerdict(answer=answer, subject_key=key)


def _recall(connection: Connection, key: bytes, edge: str) -> tuple[History, list[Chunk]]:
    counted = select(*(failures.c[name] for name in History._fields)).where(
        failures.c.key == key, failures.c.edge == edge
    )
    kept = select(*(traces.c[name] for name in Chunk._fields)).where(
        traces.c.key == key, traces.c.edge == edge
    )
    history = History(*(connection.execute(counted).one_or_none() or ()))
    return history, [Chunk(*row) for row in connection.execute(kept.order_by(traces.c.number))]


def _remember(connection: Connection, key: bytes, edge: str, history: History, chunks: list[Chunk]) -> None:
    connection.execute(delete(failures).where(failures.c.key == key, failures.c.edge == edge))
    connection.execute(insert(failures), {"key": key, "edge": edge, **history._asdict()})
    for chunk in chunks:
        theirs = traces.c.key == key, traces.c.edge == edge, traces.c.model == chunk.model
        connection.execute(
            delete(traces).where(*theirs, traces.c.number.in_([chunk.number, chunk.number - KEPT_CHUNKS]))
        )
        connection.execute(insert(traces), {"key": key, "edge": edge, **chunk._asdict()})
