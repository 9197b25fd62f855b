"""Erasing people, proving it, and erasing those who have not been seen for too long."""

from sqlalchemy import Connection, select

from edgematch import times
from edgematch.audit.chain import Kind, parse_record
from edgematch.errors import NotFound
from edgematch.v1.admin_pb2 import Receipt
from edgematch.v1.log_pb2 import Entry
from edgematch.v1.state_pb2 import Denial, Subject
from edgematch.v1.stored_pb2 import Presence
from edgematch_central.controller import Controller
from edgematch_central.registry import denials, edges, policies
from edgematch_central.storage import tables
from edgematch_central.storage.store import Write, read_state
from edgematch_central.storage.tables import log

Presences = dict[bytes, Presence]

_SIGNS_OF_LIFE = (Kind.ADD, Kind.ENROL, Kind.RESUME)


def erase(central: Controller, write: Write, key: bytes, cause: str) -> str:
    """Returns the receipt."""
    receipt = denials.issue(central, write, Denial(kind=Denial.ERASE, target=key)).id.hex()
    write.record(Kind.ERASE, key, cause=cause, receipt=receipt)
    return receipt


def scrub(central: Controller) -> bool:
    """Leave no byte of an erased person in the files. False if it has to be tried again."""
    with central.store.read() as connection:
        erased = read_state(connection).erased_revision
    if not central.scrub():
        return False
    with central.store.write() as write:
        write.state.scrubbed_revision = max(write.state.scrubbed_revision, erased)
    return True


def show_receipt(connection: Connection, receipt: str, presences: Presences) -> Receipt:
    try:
        query = select(tables.denials).where(tables.denials.c.id == bytes.fromhex(receipt))
        row = connection.execute(query).one_or_none()
    except ValueError:
        row = None
    denial = Denial.FromString(row.payload if row else b"")
    if row is None or denial.kind != Denial.ERASE:
        raise NotFound(f"no erasure has the receipt {receipt!r}")
    state = read_state(connection)
    about_them = (
        select(log.c.position, log.c.time)
        .where(tables.log_about(denial.target, 0, state.log_size), log.c.edge == "")
        .order_by(log.c.block, log.c.position)
    )
    # From their first record to the erasure, which a restored controller may have learnt only later.
    first, last = (actions := connection.execute(about_them).all())[0], actions[-1]
    shown = Receipt(receipt=denial.id.hex(), subject_key=denial.target, time=denial.time)
    shown.controller_confirmed = state.scrubbed_revision >= row.revision
    for edge in edges.where(connection):
        presence = presences.get(edge.serial, Presence())
        # One of two clones cannot speak for the other.
        if presence.report.scrubbed >= row.revision and not edge.cloned:
            shown.confirmed.append(edge.name)
        elif edge.state in edges.IN_SERVICE:
            shown.unconfirmed.append(edge.name)
        elif presence.seen_time >= min(first.time, denial.time):
            shown.revoked.append(edge.name)
    shown.complete = shown.controller_confirmed and not shown.unconfirmed
    backups = select(log.c.entry).where(
        tables.NOT_A_DECISION,
        log.c.kind == Kind.BACKUP,
        log.c.position.between(first.position, last.position),
    )
    entries = map(Entry.FromString, connection.scalars(backups.order_by(log.c.position)))
    records = [parse_record(entry.record) for entry in entries]
    # One during which people changed is logged at its start and again at its end.
    for record in {record.details["started"]: record for record in records}.values():
        shown.older_backups.add(file=record.details["file"], time=record.time)
    return shown


def unseen(
    central: Controller, connection: Connection, seconds: float, presences: Presences
) -> list[Subject]:
    """People not accepted, enrolled or resumed in the last `seconds` that every edge has reported on.

    An edge that is offline may have seen them, and a clock that has jumped ahead must erase nobody,
    so the period ends at the earliest moment that any edge, by either clock, was last current.
    """
    end = times.now()
    for edge in edges.where(connection, tables.edges.c.state.in_(edges.IN_SERVICE)):
        if presence := presences.get(edge.serial):
            end = min(end, presence.current_time)
    start = end - times.after(0, seconds)
    columns = tables.subjects.c
    lately = select(log.c.subject).where(log.c.time >= start, log.c.accepted | log.c.kind.in_(_SIGNS_OF_LIFE))
    seen = set(connection.scalars(lately.distinct()))
    everyone = connection.execute(select(columns.key, columns.sealed))
    return [central.people.subject(key, sealed) for key, sealed in everyone if key not in seen]


def apply_retention(central: Controller, presences: Presences) -> int:
    with central.store.read() as connection:
        seconds = policies.load(connection).retention_seconds
        if not seconds or not unseen(central, connection, seconds, presences):
            return 0
    with central.store.write() as write:
        # It may have been switched off or lengthened meanwhile.
        seconds = policies.load(write.connection).retention_seconds
        due = unseen(central, write.connection, seconds, presences) if seconds else []
        for subject in due:
            erase(central, write, subject.key, "retention")
    return len(due)
