"""What both daemons do as servers: log, answer health checks, report errors, and stop cleanly."""

import asyncio
import io
import json
import logging
import os
import signal
import sys
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, redirect_stderr
from typing import Any, NoReturn, TextIO, cast

import grpc
from google.protobuf.message import DecodeError
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from edgematch import times
from edgematch.errors import EdgematchError
from edgematch.rpc import MAX_MESSAGE_BYTES, status_of

Context = grpc.aio.ServicerContext[Any, Any]

_STOP_GRACE_SECONDS = 5
_logger = logging.getLogger("edgematch")


def log(event: str, **fields: object) -> None:
    """One line of JSON. Name people by key, never by id, and pass nothing from a sample."""
    stream = sys.stderr.target if isinstance(sys.stderr, _StrayOutput) else sys.stderr
    try:
        stream.write(json.dumps({"time": times.iso(times.now()), "event": event, **fields}) + "\n")
    except OSError:
        # A full disk under the log must not stop decisions that the journal can still hold.
        return


class _StrayOutput(io.TextIOBase):
    """Turns what libraries print into events, so that every line of the log is JSON."""

    def __init__(self, target: TextIO) -> None:
        self.target = target

    def write(self, text: str) -> int:
        if text.strip():
            log("stray_output", text=text.strip())
        return len(text)


class _AsEvents(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info and isinstance(record.exc_info[1], DecodeError):
            # The caller's fault, so not worth a traceback.
            log("request_unreadable", cause=record.getMessage())
            return
        if record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError):
            log("call_cut_short")
            return
        log(record.levelname.lower(), source=record.name, message=self.format(record))


def prepare_process() -> None:
    os.umask(0o077)
    logging.basicConfig(level=logging.WARNING, handlers=[_AsEvents()], format="%(message)s", force=True)
    logging.captureWarnings(True)
    # By default a thread busy with sync would hold each step of a decision up for 5 ms.
    sys.setswitchinterval(0.0002)


def new_server() -> grpc.aio.Server:
    # With so_reuseport, a second daemon would share the port in silence.
    return grpc.aio.server(
        options=[("grpc.so_reuseport", 0), ("grpc.max_receive_message_length", MAX_MESSAGE_BYTES)]
    )


async def refuse(context: Context, error: Exception) -> NoReturn:
    if isinstance(error, EdgematchError):
        await context.abort(status_of(error), str(error)[:1000])
    _logger.error("a call failed", exc_info=error)
    await context.abort(grpc.StatusCode.INTERNAL, f"{type(error).__name__}; its log has the details")


class Health:
    def __init__(self, server: grpc.aio.Server) -> None:
        self._servicer = health.aio.HealthServicer()
        health_pb2_grpc.add_HealthServicer_to_server(self._servicer, server)

    async def set(self, serving: bool) -> None:
        status = health_pb2.HealthCheckResponse
        await self._servicer.set("", status.SERVING if serving else status.NOT_SERVING)


@asynccontextmanager
async def running(server: grpc.aio.Server) -> AsyncIterator[None]:
    # gRPC prints a traceback when a caller hangs up just as its call is being refused.
    with redirect_stderr(cast(TextIO, _StrayOutput(sys.stderr))):
        await server.start()
        try:
            yield
        finally:
            await server.stop(_STOP_GRACE_SECONDS)


def stop_signal() -> asyncio.Event:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    return stop


async def until_first(*jobs: Coroutine[Any, Any, object]) -> None:
    """Run the jobs until one of them returns or fails, then cancel the rest."""
    tasks = [asyncio.create_task(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    for task in done:
        task.result()


async def wait_for(event: asyncio.Event, seconds: float) -> None:
    """Wait until the event is set or the time has passed, and clear it."""
    timer = asyncio.get_running_loop().call_later(seconds, event.set)
    try:
        await event.wait()
    finally:
        timer.cancel()
    event.clear()
