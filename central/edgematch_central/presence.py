"""What each edge last reported, and what an operator is told of it."""

import threading
from collections.abc import Iterator
from functools import lru_cache

from sqlalchemy import BigInteger, ColumnElement, Connection, bindparam, select, update

from edgematch import times
from edgematch.audit.records import CLOCK_TOLERANCE
from edgematch.certificates import identity_of
from edgematch.errors import BadInput
from edgematch.signing import BadSignature, open_signed
from edgematch.v1.admin_pb2 import EdgeStatus, FleetStatus
from edgematch.v1.log_pb2 import Checkpoint
from edgematch.v1.state_pb2 import Cursor, Policy, Signed
from edgematch.v1.stored_pb2 import Presence
from edgematch.v1.sync_pb2 import Report
from edgematch_central.controller import Controller
from edgematch_central.registry import edges, policies
from edgematch_central.registry.edges import Edge
from edgematch_central.storage import tables
from edgematch_central.storage.store import State, read_state

SILENCE_SECONDS = 7
MAX_REPORT_BYTES = 2**16
_ANY_REVISION = 2**62


class Attendance:
    """Kept in memory as reports arrive, and written to the database, where other replicas read it."""

    def __init__(self, central: Controller) -> None:
        self._central, self._shared = central, central.store.database.shared
        self.save_seconds = 0.2 if self._shared else 2.0
        self._lock, self._saving = threading.Lock(), threading.Lock()
        self._unsaved: set[bytes] = set()
        self._presences = self._stored()

    def _stored(self, *conditions: ColumnElement[bool]) -> dict[bytes, Presence]:
        columns = tables.edges.c
        with self._central.store.read() as connection:
            query = select(columns.serial, columns.presence).where(columns.presence.is_not(None), *conditions)
            stored = {serial: Presence.FromString(presence) for serial, presence in connection.execute(query)}
        return _lapsed(stored, all_of_them=not self._shared)

    def catch_up(self, serial: bytes) -> None:
        """Before an edge's first report here: take over what another replica heard from it."""
        if self._shared:
            stored = self._stored(tables.edges.c.serial == serial)
            with self._lock:
                self._presences = _latest(self._presences, stored)

    def heard(self, serial: bytes, report: Report) -> None:
        if report.ByteSize() > MAX_REPORT_BYTES:
            raise BadInput(f"a report has at most {MAX_REPORT_BYTES} bytes")
        known = self._presences[serial].report.witnessed if serial in self._presences else ()
        # Junk from one stolen edge must not make every later audit fail.
        vouched = [signed for signed in report.witnessed if signed in known or self._is_ours(signed)]
        if len(vouched) < len(report.witnessed):
            del report.witnessed[:]
            report.witnessed.extend(vouched)
        with self._lock:
            presence = self._touch(serial)
            # An edge that is busy with a later erasure has still done the earlier, unless it was rolled back.
            earlier = presence.report.scrubbed
            scrubbed = max(earlier if earlier <= report.cursor.denials else 0, report.scrubbed)
            presence.report.CopyFrom(report)
            presence.report.scrubbed, presence.seen_time, presence.connected = scrubbed, times.now(), True
            if not report.records_waiting:
                presence.current_time = min(presence.seen_time, report.time)
            if report.cursor.subjects == presence.sent_revision == report.scrubbed:
                presence.sent_scope.CopyFrom(report.cursor.scope)

    def _is_ours(self, signed: Signed) -> bool:
        return _is_checkpoint(self._central.authority.certificate, signed.SerializeToString())

    def sending(self, serial: bytes, cursor: Cursor) -> bool:
        """Returns whether the edge may now hold people of a group that it could not before."""
        with self._lock:
            presence = self._presences[serial]
            if presence.sent_revision == cursor.head and presence.sent_scope == cursor.scope:
                return False
            self._unsaved.add(serial)
            held, groups = presence.sent_scope, sorted({*presence.sent_scope.groups, *cursor.scope.groups})
            widened = cursor.scope.everyone > held.everyone or len(groups) > len(held.groups)
            presence.sent_revision, held.groups[:] = cursor.head, groups
            held.everyone |= cursor.scope.everyone
            return widened

    def left(self, serial: bytes) -> None:
        with self._lock:
            presence = self._touch(serial)
            # Later by a tick, so that other replicas take this over the report before it.
            presence.connected, presence.seen_time = False, presence.seen_time + 1

    def _touch(self, serial: bytes) -> Presence:
        self._unsaved.add(serial)
        if serial not in self._presences:
            self._presences[serial] = Presence()
        return self._presences[serial]

    def everyone(self) -> dict[bytes, Presence]:
        with self._lock:
            copied = [(serial, presence.SerializeToString()) for serial, presence in self._presences.items()]
        heard_here = _lapsed({serial: Presence.FromString(presence) for serial, presence in copied})
        return _latest(heard_here, self._stored()) if self._shared else heard_here

    def connected(self) -> set[bytes]:
        return {serial for serial, presence in self.everyone().items() if presence.connected}

    def has_news(self) -> bool:
        return bool(self._unsaved)

    def save(self) -> None:
        """All that was heard before the call is durable after it."""
        with self._saving:
            self._save()

    def _save(self) -> None:
        with self._lock:
            due, self._unsaved = [(each, self._presences[each]) for each in self._unsaved], set()
            rows = [
                {"which": serial, "presence": presence.SerializeToString(), "seen": presence.seen_time}
                for serial, presence in due
            ]
        if rows:
            columns, seen = tables.edges.c, bindparam("seen", type_=BigInteger)
            newer = columns.presence_time.is_(None) | (columns.presence_time <= seen)
            statement = update(tables.edges).where(
                columns.serial == bindparam("which"), newer | (not self._shared)
            )
            with self._central.store.write() as write:
                write.connection.execute(statement.values(presence_time=seen), rows)


@lru_cache(maxsize=256)
def _is_checkpoint(authority: bytes, signed: bytes) -> bool:
    """Cached, as the whole fleet reports the same few."""
    try:
        open_signed(identity_of(authority).public_key, Signed.FromString(signed), Checkpoint)
    except BadSignature:
        return False
    return True


def _lapsed(presences: dict[bytes, Presence], *, all_of_them: bool = False) -> dict[bytes, Presence]:
    """A controller that was killed never wrote that its edges had gone, nor the last that it sent them."""
    lately = times.now() - SILENCE_SECONDS * times.SECOND
    for presence in presences.values():
        if presence.connected and (all_of_them or presence.seen_time <= lately):
            presence.connected, presence.sent_revision = False, _ANY_REVISION
    return presences


def _latest(ours: dict[bytes, Presence], stored: dict[bytes, Presence]) -> dict[bytes, Presence]:
    return ours | {
        key: each for key, each in stored.items() if key not in ours or each.seen_time > ours[key].seen_time
    }


def fleet_status(connection: Connection, presences: dict[bytes, Presence]) -> FleetStatus:
    state, policy = read_state(connection), policies.load(connection)
    everyone = edges.where(connection)
    latest = {edge.name: edge for edge in everyone}
    shown = [edge for edge in everyone if edge.state in edges.IN_SERVICE or latest[edge.name] == edge]
    return FleetStatus(
        edges=[_status(edge, presences.get(edge.serial), state, policy) for edge in shown],
        revision=state.revision,
        probe=state.probe,
        scrub_due=state.scrub_due,
    )


def _status(edge: Edge, presence: Presence | None, state: State, policy: Policy) -> EdgeStatus:
    status = EdgeStatus(name=edge.name, central_matching=edge.central_matching, joined_time=edge.joined_time)
    status.changes_behind, status.health = state.revision, "unknown"
    if presence:
        report = presence.report
        status.connected, status.last_seen_time, status.version = (
            presence.connected,
            presence.seen_time,
            report.version,
        )
        status.changes_behind = max(state.revision - report.cursor.subjects, 0)
        status.records_waiting, status.denials_revision = report.records_waiting, report.cursor.denials
        status.clock_skew_seconds = round((report.time - presence.seen_time) / times.SECOND, 3)
        status.health = "; ".join(report.problems) or "ok"
        status.confirmed_probe, status.failed_probe = report.confirmed_probe, report.failed_probe
        status.holds_current_state = (
            status.connected
            and edge.state == edges.ACTIVE
            and not edge.cloned
            and report.ready
            and report.cursor.subjects == state.revision
            and report.scrubbed >= state.erased_revision
        )
        status.in_sync = status.holds_current_state and not report.records_waiting
        if edge.state in edges.IN_SERVICE:
            status.warnings.extend(_warnings(edge, presence, status, policy))
    status.state = _state_word(edge, presence, status)
    return status


def _state_word(edge: Edge, presence: Presence | None, status: EdgeStatus) -> str:
    if edge.state != edges.ACTIVE:
        return edge.state
    if edge.cloned:
        return "cloned"
    if not presence:
        return "never connected"
    return "in sync" if status.in_sync else "syncing" if status.connected else "offline"


def _warnings(edge: Edge, presence: Presence, status: EdgeStatus, policy: Policy) -> Iterator[str]:
    if edge.cloned:
        yield "two hosts use this certificate; revoke it, or stop the copy and run `edge approve`"
    if edge.state == edges.UNAPPROVED:
        yield f"it joined after the backup that was restored; `edge approve {edge.name}` lets it read again"
    if abs(status.clock_skew_seconds) > CLOCK_TOLERANCE / times.SECOND:
        direction = "ahead" if status.clock_skew_seconds > 0 else "behind"
        yield f"its clock is {times.format_span(abs(status.clock_skew_seconds))} {direction}"
    if presence.report.HasField("cache_age_seconds"):
        silence, limit = (times.now() - presence.seen_time) / times.SECOND, policy.offline_limit_seconds
        age = presence.report.cache_age_seconds + silence
        left = max(limit - age, presence.report.extension_seconds - silence)
        if age >= limit / 2:
            outlook = f"stops accepting in {times.format_span(left)}" if left > 0 else "has stopped accepting"
            yield f"not in sync for {times.format_span(age)}; it {outlook} (see `edge extend`)"
