"""The sensors that an edge runs from its settings. One that fails is reported, and started again."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from functools import partial

from edgematch.serving import log
from edgematch.v1.edge_pb2 import Answer, IdentifyRequest, VerifyRequest
from edgematch_edge.deciders import Deciders
from edgematch_edge.edge import Edge
from edgematch_edge.sensors.camera import Camera
from edgematch_edge.sensors.paced import paced, replayed, simulated
from edgematch_edge.settings import AnySensor, CameraSettings, ReplaySettings
from edgematch_edge.troubles import cause_of, naming
from edgematch_edge.verifier import Verifier

RETRY_SECONDS = 3

Sensor = Callable[[], AsyncGenerator[VerifyRequest | IdentifyRequest, Answer]]
"""It yields each attempt, and is sent the answer."""


class Sensors:
    def __init__(self, edge: Edge, verifier: Verifier, deciders: Deciders) -> None:
        """Raises if one of them could never work."""
        self._edge, self._verifier, self._deciders = edge, verifier, deciders
        self._sensors: dict[str, Sensor] = {}
        for number, settings in enumerate(edge.settings.sensor, 1):
            name = f"sensor {number} ({settings.kind})"
            with naming(name):
                self._sensors[name] = self._open(name, settings)

    def _open(self, name: str, settings: AnySensor) -> Sensor:
        edge = self._edge
        if isinstance(settings, CameraSettings):
            return Camera(settings, edge, partial(self._working, name)).attempts
        if isinstance(settings, ReplaySettings):
            return partial(paced, replayed(settings, edge.folder), settings.per_second)
        return partial(paced, simulated(settings, edge.identity.name), settings.per_second)

    async def run(self) -> None:
        while self._sensors and not self._ready():  # noqa: ASYNC110 (nothing announces it)
            await asyncio.sleep(0.1)
        await asyncio.gather(*(self._keep_running(*each) for each in self._sensors.items()))
        await asyncio.Future()

    def _ready(self) -> bool:
        """Before the first sync, a list would be used up on rejections."""
        edge = self._edge
        synced = edge.clock.cache_age(edge.cache.freshness, edge.read_clock()) is not None
        return synced and edge.matchers.is_prepared()

    async def _keep_running(self, name: str, sensor: Sensor) -> None:
        while True:
            try:
                await self._drive(name, sensor)
            except Exception as error:
                cause = cause_of(error)
                if self._edge.troubles.get(name) != (trouble := f"{name}: {cause}"):
                    log("sensor_failed", sensor=name, cause=cause)
                self._edge.troubles[name] = trouble
                await asyncio.sleep(RETRY_SECONDS)
            else:
                log("sensor_finished", sensor=name)
                return

    async def _drive(self, name: str, sensor: Sensor) -> None:
        async with aclosing(sensor()) as attempts:
            try:
                request = await anext(attempts)
                while True:
                    if isinstance(request, VerifyRequest):
                        answer = await self._deciders.run(self._verifier.verify, request)
                    else:
                        answer = await self._deciders.run(self._verifier.identify, request)
                    self._working(name)
                    request = await attempts.asend(answer)
            except StopAsyncIteration:
                return

    def _working(self, name: str) -> None:
        self._edge.troubles.pop(name, None)
