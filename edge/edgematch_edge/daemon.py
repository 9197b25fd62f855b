"""The edge as a process."""

import asyncio
import shutil
from contextlib import AsyncExitStack, closing, suppress
from pathlib import Path

import grpc

from edgematch import serving
from edgematch.errors import BadInput, StorageError
from edgematch.files import sole_use
from edgematch.rpc import SOCKET_FILE, socket_address
from edgematch.serving import log
from edgematch.v1.edge_pb2_grpc import add_EdgeServicer_to_server
from edgematch.version import __version__
from edgematch_edge import metrics, upkeep
from edgematch_edge.deciders import Deciders
from edgematch_edge.edge import Edge
from edgematch_edge.enrolment import Enrolment
from edgematch_edge.kiosk import open_kiosk
from edgematch_edge.outputs import Outputs
from edgematch_edge.sensors import Sensors
from edgematch_edge.service import EdgeService
from edgematch_edge.settings import load_settings
from edgematch_edge.sync.link import Link
from edgematch_edge.verifier import Verifier


def run(folder: Path) -> None:
    load_settings(folder)
    serving.prepare_process()
    with sole_use(folder), closing(Edge(folder)) as edge, socket_address(folder) as address:
        try:
            asyncio.run(_serve(edge, address))
        finally:
            with suppress(StorageError):
                upkeep.save(edge)
    log("stopped")


async def _serve(edge: Edge, address: str) -> None:
    stop, workers = serving.stop_signal(), Deciders()
    link, edge.cache.give_way = Link(edge), workers.give_way
    verifier, enrolment = Verifier(edge, link), Enrolment(edge, link)
    sensors, outputs = Sensors(edge, verifier, workers), Outputs(edge, workers.waited)
    verifier.listeners.append(outputs.tell)
    kiosk = open_kiosk(edge, verifier, enrolment, workers)
    await workers.run(_warm, edge)
    server = serving.new_server()
    add_EdgeServicer_to_server(EdgeService(edge, verifier, enrolment, workers), server)
    health = serving.Health(server)
    _listen(server, edge, address)
    try:
        async with AsyncExitStack() as stack:
            stack.enter_context(metrics.serve(edge, verifier))
            for part in (serving.running(server), kiosk):
                await stack.enter_async_context(part)
            await health.set(True)
            log(
                "started",
                edge=edge.identity.name,
                incarnation=edge.journal.live.id.hex(),
                version=__version__,
            )
            await serving.until_first(
                stop.wait(),
                link.run(),
                upkeep.keep_house(edge, link, health),
                upkeep.scrub(edge, link),
                sensors.run(),
            )
            await health.set(False)
    finally:
        await asyncio.to_thread(workers.shutdown)
        await asyncio.to_thread(outputs.close)


def _warm(edge: Edge) -> None:
    edge.matchers.warm()
    with suppress(StorageError):
        edge.save()


def _listen(server: grpc.aio.Server, edge: Edge, address: str) -> None:
    socket, group = edge.folder / SOCKET_FILE, edge.settings.socket_group
    try:
        server.add_insecure_port(address)
    except RuntimeError:
        raise BadInput(f"cannot listen on {socket}") from None
    if group:
        try:
            # The group may pass through the folder to the socket, and read nothing in it.
            for path, mode in ((socket, 0o660), (edge.folder, 0o710)):
                shutil.chown(path, group=group)
                path.chmod(mode)
        except (LookupError, PermissionError):
            raise BadInput(f"socket_group: this user is not in a group called {group!r}") from None
