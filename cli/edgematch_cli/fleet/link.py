"""A network link on loopback that can be delayed, slowed, cut or silenced, and that counts its bytes."""

import asyncio
import math
import threading
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from edgematch.serving import until_first
from edgematch_cli.fleet.process import free_address

_READS_IN_FLIGHT = 64


@dataclass(eq=False)
class _Connection:
    writers: list[asyncio.StreamWriter]
    lost: bool
    """It has had bytes dropped, so it stays silent for good, as when a router forgets it."""


class Link:
    def __init__(self, target: str, delay: float = 0) -> None:
        """`delay` is in seconds, each way."""
        self.address, self.target, self.delay = free_address(), target, delay
        self.bytes_up = self.bytes_down = 0
        self.bytes_per_second = math.inf
        self._state: Literal["up", "cut", "silent"] = "up"
        self._connections: set[_Connection] = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._server = self._run(asyncio.start_server(self._carry, *_split(self.address)))

    def cut(self) -> None:
        """Both ends are told at once, and new connections fail."""
        self._run(self._set("cut"))

    def silence(self) -> None:
        """Everything is dropped, and neither end is told."""
        self._run(self._set("silent"))

    def restore(self) -> None:
        self._run(self._set("up"))

    def close(self) -> None:
        self._run(self._shut())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, job: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(job, self._loop).result()

    async def _set(self, state: Literal["up", "cut", "silent"]) -> None:
        self._state = state
        for connection in self._connections:
            connection.lost |= state != "up"
            for writer in connection.writers if state == "cut" else ():
                writer.transport.abort()

    async def _shut(self) -> None:
        self._server.close()
        await self._set("cut")
        carrying = asyncio.all_tasks() - {asyncio.current_task()}
        await asyncio.gather(*carrying, return_exceptions=True)

    async def _carry(self, near_reader: asyncio.StreamReader, near: asyncio.StreamWriter) -> None:
        connection = _Connection([near], lost=self._state != "up")
        self._connections.add(connection)
        with suppress(OSError):
            if self._state == "silent":
                while await near_reader.read(2**16):
                    pass
            elif self._state == "up":
                far_reader, far = await asyncio.open_connection(*_split(self.target))
                connection.writers.append(far)
                up = asyncio.create_task(self._pump(connection, near_reader, far, upward=True))
                await asyncio.gather(up, self._pump(connection, far_reader, near, upward=False))
        self._connections.remove(connection)
        for writer in connection.writers:
            writer.transport.abort()

    async def _pump(
        self,
        connection: _Connection,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
        upward: bool,
    ) -> None:
        on_the_way: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(_READS_IN_FLIGHT)

        async def take() -> None:
            with suppress(OSError):
                while data := await reader.read(2**16):
                    await on_the_way.put((self._loop.time() + self.delay, data))
            await on_the_way.put((0, b""))
            await asyncio.Future()

        async def give() -> None:
            while (arrival := await on_the_way.get())[1]:
                travel = max(arrival[0] - self._loop.time(), 0)
                await asyncio.sleep(travel + len(arrival[1]) / self.bytes_per_second)
                if not connection.lost:
                    self.bytes_up += len(arrival[1]) * upward
                    self.bytes_down += len(arrival[1]) * (not upward)
                    writer.write(arrival[1])
                    await writer.drain()

        with suppress(OSError):
            await until_first(take(), give())
        if not connection.lost or self._state == "cut":
            writer.close()


def _split(address: str) -> tuple[str, int]:
    host, _, port = address.rpartition(":")
    return host, int(port)
