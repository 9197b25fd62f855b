"""Reading the log: pages of rows, proofs, and who got in after being denied."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from google.protobuf.message import DecodeError
from sqlalchemy import ColumnElement, Connection, Row, func, select

from edgematch import times
from edgematch.audit import merkle
from edgematch.audit.chain import Kind, parse_record, parse_transaction
from edgematch.audit.records import CLOCK_TOLERANCE, clock_is_suspect
from edgematch.errors import BadInput, StorageError
from edgematch.v1.admin_pb2 import Exposure, LogPage, LogQuery, LogRow
from edgematch.v1.log_pb2 import Entry
from edgematch.v1.state_pb2 import Denial, Signed
from edgematch_central.controller import Controller
from edgematch_central.registry import subjects
from edgematch_central.storage import tables
from edgematch_central.storage.store import Filing, filing, read_state
from edgematch_central.storage.tables import log

PAGE_ROWS = 4000
PAGE_ROWS_WITH_PROOFS = 200
_FOREVER = 2**62

_PLAIN = select(log.c.position, log.c.entry, log.c.subject)
_EVIDENCE = select(
    log.c.position,
    log.c.entry,
    log.c.hashes,
    log.c.checkpoint,
    log.c.block,
    *(log.c[n] for n in Filing._fields),
)


def read(central: Controller, connection: Connection, query: LogQuery) -> LogPage:
    size = read_state(connection).log_size
    start, end = min(query.start, size), min(query.end, size) if query.HasField("end") else size
    tree_size, conditions, order = end, list(_conditions(query)), [log.c.position]
    if (period := list(_period(query))) and not query.HasField("end"):
        # Found once through the index of times; later pages then walk only that stretch.
        first, last = connection.execute(
            select(func.min(log.c.position + 0), func.max(log.c.position + 0)).where(*period)
        ).one()
        start, end = (end, end) if first is None else (max(start, first), last + 1)
    if query.HasField("subject"):
        key = subjects.key_of(central, connection, query.subject)
        conditions.append(tables.log_about(key, start, end))
        order.insert(0, log.c.block)
    # The `+ 0` keeps the planner off the index of times, by which it would have to sort every page.
    conditions += [log.c.position >= start, log.c.position < end, *_period(query, log.c.time + 0)]
    limit = PAGE_ROWS_WITH_PROOFS if query.proofs else PAGE_ROWS
    wanted = (_EVIDENCE if query.evidence else _PLAIN).where(*conditions).order_by(*order).limit(limit)
    found = connection.execute(wanted).all()
    page = LogPage(start=found[-1].position + 1 if len(found) == limit else end, end=end, log_size=size)
    page.rows.extend(map(_evidence, found) if query.evidence else _with_ids(central, connection, found))
    for row in page.rows if query.proofs else ():
        row.proof.extend(subtree_roots(connection, merkle.inclusion_path(row.position, tree_size)))
    return page


def _conditions(query: LogQuery) -> Iterator[ColumnElement[bool]]:
    if query.HasField("edge"):
        yield log.c.edge == query.edge
    if query.HasField("accepted"):
        yield log.c.accepted == query.accepted
    if query.HasField("transaction"):
        incarnation, sequence = parse_transaction(query.transaction)
        yield (log.c.incarnation == incarnation) & (log.c.sequence == sequence)
    if unknown := set(query.kinds) - set(Kind):
        raise BadInput(f"no record is of kind {min(unknown)!r}; the kinds are {', '.join(Kind)}")
    if query.kinds:
        yield log.c.kind.in_(query.kinds)
        if Kind.DECISION not in query.kinds:
            yield tables.NOT_A_DECISION


def _period(query: LogQuery, time: ColumnElement[int] = log.c.time) -> Iterator[ColumnElement[bool]]:
    if query.HasField("since_time"):
        yield time >= query.since_time
    if query.HasField("until_time"):
        yield time < query.until_time


def _with_ids(
    central: Controller, connection: Connection, found: Sequence[Row[*tuple[Any, ...]]]
) -> list[LogRow]:
    ids = subjects.ids_of(central, connection, {key for _, _, key in found if key})
    return [LogRow(position=position, entry=entry, subject=ids.get(key)) for position, entry, key in found]


def _evidence(found: Row[*tuple[Any, ...]]) -> LogRow:
    position, leaf, hashes, checkpoint, block = found[:5]
    try:
        row = LogRow(position=position, entry=leaf, hashes=hashes)
        if checkpoint:
            row.checkpoint.CopyFrom(Signed.FromString(checkpoint))
        entry = Entry.FromString(leaf)
        row.misfiled = (
            filing(entry, parse_record(entry.record)) != found[5:]
            or block != position // tables.BLOCK_RECORDS
        )
    except (DecodeError, TypeError):
        return LogRow(position=position)
    return row


def subtree_roots(connection: Connection, ranges: Sequence[merkle.Range]) -> list[bytes]:
    def stored(positions: set[int]) -> dict[int, bytes]:
        rows = connection.execute(select(log.c.position, log.c.hashes).where(log.c.position.in_(positions)))
        hashes = dict(rows.all())
        if len(hashes) < len(positions):
            raise StorageError("records are missing from the log; run `edgematch audit verify`")
        return hashes

    return merkle.roots_of(ranges, stored)


def exposures(central: Controller, connection: Connection) -> Iterator[Exposure]:
    """Accepts while a suspension or an erasure stood at the controller."""
    everything = list(map(Denial.FromString, connection.scalars(select(tables.denials.c.payload))))
    lifted = {each: resume.time for resume in everything for each in resume.lifts}
    by_person: defaultdict[bytes, list[Denial]] = defaultdict(list)
    for denial in everything:
        if denial.kind in (Denial.SUSPEND, Denial.ERASE):
            by_person[denial.target].append(denial)
    denied = select(tables.denials.c.target)
    accepts = _PLAIN.where(log.c.accepted, log.c.subject.in_(denied)).order_by(log.c.position)
    for found in connection.execute(accepts.execution_options(yield_per=PAGE_ROWS)):
        earliest, latest = _when(Entry.FromString(found.entry))
        for denial in by_person[found.subject]:
            end = lifted.get(denial.id, _FOREVER)
            if latest >= denial.time and earliest < end:
                (row,) = _with_ids(central, connection, [found])
                after = "erased" if denial.kind == Denial.ERASE else "suspended"
                certain = denial.time <= earliest and latest < end
                yield Exposure(row=row, after=after, denial_time=denial.time, certain=certain)
                break


def _when(entry: Entry) -> tuple[int, int]:
    """The earliest and the latest that a decision can have been made, by the controller's clock."""
    record, received = parse_record(entry.record), entry.received_time
    if record.controller_time:
        # The edge's idea of our clock is late by a message's journey, so its own is better if they agree.
        agree = 0 < record.time - record.controller_time < times.SECOND
        time = min(record.time if agree else record.controller_time, received)
        return time, time
    if clock_is_suspect(record, received):
        return 0, received
    return record.time - CLOCK_TOLERANCE, min(record.time + CLOCK_TOLERANCE, received)
