"""Edges: how they join, how they stand, and how they leave.

An edge is its certificate. A name can pass to another host, but only one host has it at a time.
"""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from edgematch import certificates, times
from edgematch.audit.chain import INCARNATION_BYTES, Kind
from edgematch.certificates import Holder, Identity
from edgematch.decision.rules import scope_of
from edgematch.errors import BadInput, NotAllowed, NotFound
from edgematch.names import check_name
from edgematch.tokens import write_token
from edgematch.v1.admin_pb2 import Changed, Code, InviteRequest
from edgematch.v1.log_pb2 import ChainHead
from edgematch.v1.state_pb2 import Cursor, Denial, Policy, Scope
from edgematch.v1.stored_pb2 import Presence
from edgematch.v1.sync_pb2 import Hello, JoinToken, Welcome
from edgematch_central.controller import Controller
from edgematch_central.registry import denials, subjects
from edgematch_central.registry.denials import REPLACED, REVOKED
from edgematch_central.storage import tables
from edgematch_central.storage.store import Write
from edgematch_central.storage.tables import chains, edges, invitations

ACTIVE, UNAPPROVED = "active", "unapproved"
IN_SERVICE = (ACTIVE, UNAPPROVED)


class Edge(NamedTuple):
    serial: bytes
    name: str
    state: str
    cloned: bool
    central_matching: bool
    joined_time: int

    def scope(self, policy: Policy) -> Scope:
        return Scope(central_matching=True) if self.central_matching else scope_of(policy.rules, self.name)


def where(connection: Connection, *conditions: ColumnElement[bool]) -> list[Edge]:
    query = select(*(edges.c[name] for name in Edge._fields)).where(*conditions)
    return [Edge(*row) for row in connection.execute(query.order_by(edges.c.name, edges.c.joined_time))]


def named(connection: Connection, name: str, states: Collection[str] = IN_SERVICE) -> list[Edge]:
    found = where(connection, edges.c.name == name, edges.c.state.in_(states))
    if not found:
        raise NotFound(f"no edge in service is called {name!r}")
    return found


def authorise(connection: Connection, identity: Identity, states: Collection[str]) -> Edge:
    _require(identity, Holder.EDGE)
    found = where(connection, edges.c.serial == identity.serial)
    if not found:
        raise NotAllowed("the controller does not know this edge yet")
    if found[0].state not in states:
        raise NotAllowed(f"this edge is {found[0].state}")
    return found[0]


def _require(identity: Identity, holder: Holder) -> None:
    if identity.holder != holder:
        raise NotAllowed(f"this call is for an {holder}, and the certificate is an {identity.holder}'s")


def invite(central: Controller, write: Write, request: InviteRequest) -> Code:
    key, expiry = certificates.new_key(), times.after(write.time, request.valid_seconds)
    guest = central.authority.issue(
        Holder.INVITATION, check_name(request.name, "an edge's name"), key.public_key()
    )
    write.connection.execute(delete(invitations).where(invitations.c.expiry_time < write.time))
    row = {"serial": guest.serial, "expiry_time": expiry, "central_matching": request.central_matching}
    write.connection.execute(insert(invitations), row | {"operator": write.operator})
    write.record(Kind.EDGE_INVITED, edge=request.name, until=times.iso(expiry))
    token = JoinToken(
        addresses=central.settings.advertise,
        authority=certificates.to_der(central.authority.certificate),
        certificate=certificates.to_der(guest.certificate),
        secret=certificates.key_secret(key),
    )
    return Code(code=write_token(token), expiry_time=expiry)


def join(
    central: Controller, write: Write, guest: Identity, public_key: bytes, connected: Collection[bytes]
) -> bytes:
    _require(guest, Holder.INVITATION)
    this_one = invitations.c.serial == guest.serial
    invitation = write.connection.execute(select(invitations).where(this_one)).one_or_none()
    if invitation is None or invitation.expiry_time <= write.time:
        raise NotAllowed("this join token has been used, has expired or was voided; ask for another")
    write.connection.execute(delete(invitations).where(this_one))
    write.operator = invitation.operator
    central_matching = invitation.central_matching
    for earlier in where(write.connection, edges.c.name == guest.name, edges.c.state.in_(IN_SERVICE)):
        if earlier.serial in connected:
            raise NotAllowed(f"an edge called {guest.name} is connected; stop it or revoke it to replace it")
        denials.issue(central, write, Denial(kind=Denial.REPLACE_EDGE, target=earlier.serial))
        # The place is no more trustworthy for having a new host in it.
        central_matching |= earlier.central_matching
    identity = central.authority.issue(Holder.EDGE, guest.name, certificates.load_public(public_key))
    _register(write, identity, ACTIVE, central_matching)
    return identity.certificate


def _register(write: Write, identity: Identity, state: str, central_matching: bool) -> None:
    edge = Edge(identity.serial, identity.name, state, False, central_matching, write.time)
    write.connection.execute(insert(edges), edge._asdict())
    write.state.edges_version += 1
    write.record(Kind.EDGE_JOINED, edge=edge.name, state=state, certificate=identity.certificate.decode())


def greet(write: Write, identity: Identity, hello: Hello) -> Welcome:
    _require(identity, Holder.EDGE)
    if len(hello.incarnation) != INCARNATION_BYTES:
        raise BadInput(f"an incarnation has {INCARNATION_BYTES} bytes")
    connection, welcome = write.connection, Welcome()
    against = denials.against(connection, identity.serial)
    revoked = any(denial.kind == Denial.REVOKE_EDGE for denial, _ in against)
    if not where(connection, edges.c.serial == identity.serial):
        # Our authority signed it, so it joined after the backup that we were restored from.
        state = REVOKED if revoked else REPLACED if against else UNAPPROVED
        _register(write, identity, state, hello.cursor.scope.central_matching)
    if against:
        welcome.wipe.CopyFrom(against[0][1])
    if revoked:
        return welcome
    heads = {
        row.incarnation: row
        for row in connection.execute(select(chains).where(chains.c.writer == identity.serial))
    }
    _note_incarnation(write, identity, hello.incarnation, seen_before=hello.incarnation in heads)
    for incarnation in heads.keys() & hello.held:
        head = heads[incarnation]
        welcome.heads.append(ChainHead(incarnation=incarnation, sequence=head.sequence, hash=head.hash))
    welcome.cursor_known = knows(connection, hello.cursor)
    return welcome


def _note_incarnation(write: Write, identity: Identity, incarnation: bytes, seen_before: bool) -> None:
    """One host's incarnations follow each other. If an earlier one comes back, there are two hosts."""
    this_edge = edges.c.serial == identity.serial
    row = write.connection.execute(select(edges.c.incarnation, edges.c.cloned).where(this_edge)).one()
    if row.incarnation == incarnation:
        return
    write.connection.execute(update(edges).where(this_edge).values(incarnation=incarnation))
    if not seen_before:
        chain = {"writer": identity.serial, "incarnation": incarnation, "sequence": 0, "hash": b""}
        write.connection.execute(insert(chains), chain)
    elif row.incarnation is not None and not row.cloned:
        _change(write, identity.serial, cloned=True)
        write.record(Kind.EDGE_CLONED, edge=identity.name)


def knows(connection: Connection, cursor: Cursor) -> bool:
    """Whether the cursor counts in this controller's history, and not in one that a restore undid."""
    if max(cursor.policy, cursor.denials, cursor.subjects) > cursor.head or cursor.head >= 2**63:
        return False
    mark = connection.scalar(select(tables.marks.c.mark).where(tables.marks.c.revision == cursor.head))
    return cursor.head == 0 or mark == cursor.mark


def _change(write: Write, serial: bytes, **values: object) -> None:
    write.connection.execute(update(edges).where(edges.c.serial == serial).values(**values))
    write.state.edges_version += 1


def approve(central: Controller, write: Write, name: str) -> Changed:
    *earlier, edge = named(write.connection, name)
    if edge.state == ACTIVE and not edge.cloned and not earlier:
        return Changed(revision=write.state.revision)
    for each in earlier:
        denials.issue(central, write, Denial(kind=Denial.REPLACE_EDGE, target=each.serial))
    _change(write, edge.serial, state=ACTIVE, cloned=False, incarnation=None)
    write.record(Kind.EDGE_APPROVED, edge=name)
    return Changed(revision=write.state.revision, count=1)


def set_matching(write: Write, name: str, central_matching: bool) -> Changed:
    different = [edge for edge in named(write.connection, name) if edge.central_matching != central_matching]
    for edge in different:
        _change(write, edge.serial, central_matching=central_matching)
        # Until the edge has read this revision, it is not in sync.
        write.next_revision()
        write.record(Kind.EDGE_CHANGED, edge=name, matching="central" if central_matching else "local")
    return Changed(revision=write.state.revision, count=len(different))


def revoke(central: Controller, write: Write, name: str) -> list[Edge]:
    """Revokes every host that has had the name."""
    hosts = named(write.connection, name, (*IN_SERVICE, REPLACED, REVOKED))
    for edge in hosts:
        if edge.state != REVOKED:
            denials.issue(central, write, Denial(kind=Denial.REVOKE_EDGE, target=edge.serial))
            write.record(Kind.EDGE_REVOKED, edge=name)
    return hosts


def held_by(
    central: Controller, connection: Connection, hosts: list[Edge], presences: dict[bytes, Presence]
) -> list[str]:
    """Everyone whose templates the hosts were sent and have not shown that they dropped."""
    heard = [presences[edge.serial] for edge in hosts if edge.serial in presences]
    return sorted({subject for presence in heard for subject in _held_by(central, connection, presence)})


def _held_by(central: Controller, connection: Connection, presence: Presence) -> set[str]:
    columns, scope, held = tables.subjects.c, presence.sent_scope, set[str]()
    if not scope.everyone and not scope.groups:
        return held
    query = select(columns.key, columns.sealed, columns.groups, columns.revision)
    if not presence.connected:
        # Otherwise another replica may have sent it more than that replica has written down.
        query = query.where(columns.first_revision <= presence.sent_revision)
    for key, sealed, groups, revision in connection.execute(query):
        if subjects.may_hold(scope, groups) or revision > presence.report.cursor.subjects:
            subject = central.people.subject(key, sealed)
            if subject.enrolments:
                held.add(subject.id)
    return held
