"""What the daemons are measured against: bare gRPC and bare SQLite, with nothing of ours between."""

import asyncio
import multiprocessing
import os
import sqlite3
import time
from contextlib import contextmanager

import grpc

from edgematch.rpc import CONTROLLER_OPTIONS
from edgematch_cli.fleet import free_address


class DurableTable:
    def __init__(self, path):
        self._connection = sqlite3.connect(path, isolation_level=None)
        self._connection.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; CREATE TABLE items (item)"
        )

    def commit(self, item):
        self._connection.execute("INSERT INTO items VALUES (?)", (item,))


async def _serve(address, folder, with_tls, ready):
    table, listeners = DurableTable(folder / f"floor-{os.getpid()}.db"), []

    async def echo(request, context):
        return b""

    async def commit(request, context):
        table.commit(request)
        return b""

    async def listen(request, context):
        listeners.append(queue := asyncio.Queue())
        await context.write(b"")
        while True:
            await context.write(await queue.get())

    async def shout(request, context):
        for queue in listeners:
            queue.put_nowait(request)
        return b""

    methods = {each.__name__: grpc.unary_unary_rpc_method_handler(each) for each in (echo, commit, shout)}
    methods["listen"] = grpc.unary_stream_rpc_method_handler(listen)
    server = grpc.aio.server(handlers=[grpc.method_handlers_generic_handler("floor", methods)])
    if with_tls:
        key, certificate, authority = (
            (folder / "central" / name).read_bytes()
            for name in ("controller.key", "controller.pem", "authority.pem")
        )
        server.add_secure_port(address, grpc.ssl_server_credentials([(key, certificate)], authority, True))
    else:
        server.add_insecure_port(address)
    await server.start()
    ready.set()
    await server.wait_for_termination()


def _run(*arguments):
    asyncio.run(_serve(*arguments))


@contextmanager
def bare_server(fleet, *, with_tls):
    """Yields its address and a channel: mutual TLS like the controller, or a Unix socket like an edge."""
    spawn, profile = multiprocessing.get_context("spawn"), fleet.operator.profile
    address, ready = free_address() if with_tls else f"unix:{fleet.folder}/floor.sock", spawn.Event()
    process = spawn.Process(target=_run, args=(address, fleet.folder, with_tls, ready), daemon=True)
    process.start()
    try:
        assert ready.wait(60), "the bare server did not start"
        credentials = grpc.ssl_channel_credentials(profile.authority, profile.key, profile.certificate)
        with (
            grpc.secure_channel(address, credentials, CONTROLLER_OPTIONS)
            if with_tls
            else grpc.insecure_channel(address) as channel
        ):
            yield address, channel
    finally:
        process.kill()


def naive_rate(fleet, item_bytes, items=3000):
    """Items a second, at one call over mutual TLS and one durable commit each."""
    with bare_server(fleet, with_tls=True) as (_, channel):
        commit, item = channel.unary_unary("/floor/commit"), os.urandom(item_bytes)
        for _ in range(100):
            commit(item)
        return items / timed(lambda: [commit(item) for _ in range(items)])


def timed(job):
    started = time.perf_counter()
    job()
    return time.perf_counter() - started


def memory_mb(pid, field="VmRSS"):
    """VmHWM is the most that the process has ever had."""
    with open(f"/proc/{pid}/status") as status:  # noqa: PTH123
        return next(int(line.split()[1]) for line in status if line.startswith(field)) / 1000
