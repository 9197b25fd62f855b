"""The controller's metrics: the same figures that `sync status` shows."""

from contextlib import AbstractContextManager, nullcontext
from functools import partial

from edgematch import times
from edgematch.metrics import Gauges, serving_metrics
from edgematch_central.controller import Controller
from edgematch_central.presence import Attendance, fleet_status
from edgematch_central.registry.denials import REPLACED, REVOKED
from edgematch_central.storage.store import read_state

MEANINGS = {
    "revision": "Changes made to people and policy.",
    "log_records": "Records in the central log.",
    "erasure_pending": "1 while the controller's files still hold an erased person.",
    "fleet_connected": "1 if the edge is connected to a replica.",
    "fleet_in_sync": "1 if the edge has shown that it is in sync.",
    "fleet_healthy": "0 if the edge reports a problem, is cloned or awaits approval.",
    "fleet_changes_behind": "Changes that the edge has not confirmed.",
    "fleet_records_waiting": "Records that the edge last said it had yet to upload.",
    "fleet_silence_seconds": "Time since the edge was last heard, or since it joined.",
    "fleet_clock_skew_seconds": "How far the edge's clock is ahead.",
}


def serve(central: Controller, attendance: Attendance) -> AbstractContextManager[object]:
    address = central.settings.metrics
    return (
        serving_metrics(address, MEANINGS, partial(_gauges, central, attendance))
        if address
        else nullcontext()
    )


def _gauges(central: Controller, attendance: Attendance) -> Gauges:
    presences = attendance.everyone()
    with central.store.read() as connection:
        fleet, state = fleet_status(connection, presences), read_state(connection)
    yield "revision", {}, state.revision
    yield "log_records", {}, state.log_size
    yield "erasure_pending", {}, fleet.scrub_due
    for edge in {edge.name: edge for edge in fleet.edges if edge.state not in (REVOKED, REPLACED)}.values():
        labels = {"edge": edge.name}
        yield "fleet_connected", labels, edge.connected
        yield "fleet_in_sync", labels, edge.in_sync
        yield (
            "fleet_healthy",
            labels,
            edge.health in ("ok", "unknown") and edge.state not in ("cloned", "unapproved"),
        )
        yield "fleet_changes_behind", labels, edge.changes_behind
        yield "fleet_records_waiting", labels, edge.records_waiting
        yield (
            "fleet_silence_seconds",
            labels,
            (times.now() - (edge.last_seen_time or edge.joined_time)) / times.SECOND,
        )
        yield "fleet_clock_skew_seconds", labels, edge.clock_skew_seconds
