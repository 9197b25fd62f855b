"""What each edge last reported, and what an operator is told of it."""

import threading
from collections.abc import Iterator

from sqlalchemy import Connection, bindparam, select, update

from edgematch import times
from edgematch.errors import BadInput
from edgematch.v1.admin_pb2 import EdgeStatus, FleetStatus
from edgematch.v1.state_pb2 import Cursor, Policy
from edgematch.v1.stored_pb2 import Presence
from edgematch.v1.sync_pb2 import Report
from edgematch_central.controller import Controller
from edgematch_central.registry import edges, policies
from edgematch_central.registry.edges import Edge
from edgematch_central.storage import tables
from edgematch_central.storage.store import State, read_state

SILENCE_SECONDS = 7
MAX_REPORT_BYTES = 2**16
SKEW_WARNING_SECONDS = 120


class Attendance:
    """Kept in memory as reports arrive, and written to the database every few seconds."""

    def __init__(self, central: Controller) -> None:
        self._central = central
        self._lock = threading.Lock()
        self._unsaved: set[bytes] = set()
        with central.store.read() as connection:
            columns = tables.edges.c
            stored = connection.execute(
                select(columns.serial, columns.presence).where(columns.presence.is_not(None))
            )
            self._presences = {serial: Presence.FromString(presence) for serial, presence in stored}
        for presence in self._presences.values():
            presence.connected = False

    def heard(self, serial: bytes, report: Report) -> None:
        if report.ByteSize() > MAX_REPORT_BYTES:
            raise BadInput(f"a report has at most {MAX_REPORT_BYTES} bytes")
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

    def sending(self, serial: bytes, cursor: Cursor) -> None:
        with self._lock:
            presence = self._touch(serial)
            if presence.sent_revision != cursor.head or presence.sent_scope != cursor.scope:
                presence.sent_revision, held = cursor.head, presence.sent_scope
                held.everyone |= cursor.scope.everyone
                held.groups[:] = sorted({*held.groups, *cursor.scope.groups})

    def left(self, serial: bytes) -> None:
        with self._lock:
            self._touch(serial).connected = False

    def _touch(self, serial: bytes) -> Presence:
        self._unsaved.add(serial)
        if serial not in self._presences:
            self._presences[serial] = Presence()
        return self._presences[serial]

    def everyone(self) -> dict[bytes, Presence]:
        with self._lock:
            copied = [(serial, presence.SerializeToString()) for serial, presence in self._presences.items()]
        return {serial: Presence.FromString(presence) for serial, presence in copied}

    def connected(self) -> set[bytes]:
        with self._lock:
            return {serial for serial, presence in self._presences.items() if presence.connected}

    def save(self) -> None:
        with self._lock:
            rows = [
                {"which": each, "presence": self._presences[each].SerializeToString()}
                for each in self._unsaved
            ]
            self._unsaved.clear()
        if rows:
            with self._central.store.write() as write:
                write.connection.execute(
                    update(tables.edges).where(tables.edges.c.serial == bindparam("which")), rows
                )


def fleet_status(connection: Connection, presences: dict[bytes, Presence]) -> FleetStatus:
    state, policy = read_state(connection), policies.load(connection)
    everyone = edges.where(connection)
    latest = {edge.name: edge for edge in everyone}
    shown = [edge for edge in everyone if edge.state in edges.IN_SERVICE or latest[edge.name] == edge]
    return FleetStatus(
        edges=[_status(edge, presences.get(edge.serial), state, policy) for edge in shown],
        revision=state.revision,
        probe=state.probe,
        scrub_due=state.scrubbed_revision < state.erased_revision,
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
    if abs(status.clock_skew_seconds) > SKEW_WARNING_SECONDS:
        direction = "ahead" if status.clock_skew_seconds > 0 else "behind"
        yield f"its clock is {times.format_span(abs(status.clock_skew_seconds))} {direction}"
    if presence.report.HasField("cache_age_seconds"):
        silence, limit = (times.now() - presence.seen_time) / times.SECOND, policy.offline_limit_seconds
        age = presence.report.cache_age_seconds + silence
        left = max(limit - age, presence.report.extension_seconds - silence)
        if age >= limit / 2:
            outlook = f"stops accepting in {times.format_span(left)}" if left > 0 else "has stopped accepting"
            yield f"not in sync for {times.format_span(age)}; it {outlook} (see `edge extend`)"
