"""The controller as a process."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, closing, suppress
from pathlib import Path
from typing import Any

import grpc

from edgematch import serving, times
from edgematch.errors import BadInput, EdgematchError, StorageError
from edgematch.files import sole_use
from edgematch.serving import log
from edgematch.v1 import admin_pb2_grpc, sync_pb2_grpc
from edgematch.version import __version__
from edgematch_central import metrics
from edgematch_central.controller import SERVER_CERTIFICATE, SERVER_KEY, Controller
from edgematch_central.matching import CentralMatcher
from edgematch_central.presence import Attendance
from edgematch_central.registry import erasure, people
from edgematch_central.registry.enrolment import Enroller
from edgematch_central.services import admin
from edgematch_central.services.sync import SyncService
from edgematch_central.settings import load_settings
from edgematch_central.storage.store import read_state
from edgematch_central.streams import Streams

WORKER_THREADS = 16
CHECKPOINT_SECONDS = 10
SCRUB_POLL_SECONDS = 0.1
# A chore that took long then rests in proportion, so that it never hogs the one writer.
REST_PER_WORK = 4


def run(folder: Path) -> None:
    load_settings(folder)
    serving.prepare_process()
    with sole_use(folder), closing(Controller(folder)) as central:
        asyncio.run(_serve(central))
    log("stopped")


async def _serve(central: Controller) -> None:
    stop = serving.stop_signal()
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(WORKER_THREADS))
    attendance = Attendance(central)
    streams = Streams(central, attendance)
    server = _server(central, attendance, streams)
    health = serving.Health(server)
    async with AsyncExitStack() as stack:
        stack.enter_context(metrics.serve(central, attendance))
        await stack.enter_async_context(serving.running(server))
        await health.set(True)
        log("started", listen=central.settings.listen, version=__version__)
        await serving.until_first(
            stop.wait(),
            streams.watch(),
            _repeat("presence", attendance.save_seconds, attendance.save, attendance.has_news),
            _repeat("checkpoint", CHECKPOINT_SECONDS, lambda: _checkpoint(central)),
            _repeat(
                "scrub", SCRUB_POLL_SECONDS, lambda: _scrub(central), lambda: streams.head.state.scrub_due
            ),
            _repeat("validity", 10 * times.MINUTE, lambda: people.drop_lapsed(central)),
            _retain(central, attendance, streams),
        )
        await health.set(False)
        streams.close()
    with suppress(StorageError):
        attendance.save()


def _server(central: Controller, attendance: Attendance, streams: Streams) -> grpc.aio.Server:
    server, parts = serving.new_server(), (central, attendance, Enroller(central))
    services: list[tuple[Callable[[Any, grpc.aio.Server], None], object]] = [
        (admin_pb2_grpc.add_PeopleServicer_to_server, admin.PeopleService(*parts)),
        (admin_pb2_grpc.add_FleetServicer_to_server, admin.FleetService(*parts)),
        (admin_pb2_grpc.add_PoliciesServicer_to_server, admin.PoliciesService(*parts)),
        (admin_pb2_grpc.add_AuditServicer_to_server, admin.AuditService(*parts)),
        (sync_pb2_grpc.add_SyncServicer_to_server, SyncService(*parts, streams, CentralMatcher(central))),
    ]
    for add, service in services:
        add(service, server)
    pair = (central.folder / SERVER_KEY).read_bytes(), (central.folder / SERVER_CERTIFICATE).read_bytes()
    credentials = grpc.ssl_server_credentials([pair], central.authority.certificate, require_client_auth=True)
    try:
        server.add_secure_port(central.settings.listen, credentials)
    except RuntimeError:
        raise BadInput(
            f"cannot listen on {central.settings.listen}: it is in use, or not this host's address"
        ) from None
    return server


async def _repeat(
    name: str, seconds: float, chore: Callable[[], object], due: Callable[[], bool] = lambda: True
) -> None:
    while True:
        started = time.monotonic()
        try:
            if due():
                await asyncio.to_thread(chore)
        except EdgematchError as error:
            log("chore_failed", chore=name, cause=str(error))
            await asyncio.sleep(1)
        await asyncio.sleep(max(seconds, REST_PER_WORK * (time.monotonic() - started)))


def _checkpoint(central: Controller) -> None:
    with central.store.write() as write:
        write.checkpoint()


def _scrub(central: Controller) -> None:
    with central.store.read() as connection:
        state = read_state(connection)
    if state.scrub_due and erasure.scrub(central):
        log("scrubbed", revision=state.erased_revision)


async def _retain(central: Controller, attendance: Attendance, streams: Streams) -> None:
    last = 0.0

    def due() -> bool:
        period = streams.head.policy.retention_seconds
        return period > 0 and time.monotonic() - last > min(period / 10, times.HOUR)

    def apply() -> None:
        nonlocal last
        last = time.monotonic()
        if erased := erasure.apply_retention(central, attendance.everyone()):
            log("retention_applied", erased=erased)

    await _repeat("retention", 1, apply, due)
