"""A camera or a video file as a sensor.

Frames are read and searched in a child process, `frames.py`: the detector holds Python's lock while
it works, and a driver or a decoder can hang or crash. Only each second's best frame comes back.
"""

import asyncio
import struct
import sys
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress

from edgematch.errors import BadInput, Unreachable, require_extra
from edgematch.samples import FACE
from edgematch.v1.edge_pb2 import Answer, IdentifyRequest, Sample, VerifyRequest
from edgematch_edge.edge import Edge
from edgematch_edge.settings import CameraSettings

HEADER = struct.Struct("<dII")
"""When it was sent, the number of the visit, and the size of the picture that follows; 0 for none."""

SILENT_SECONDS = 30
STALE_SECONDS = 2
# Fewer than lock a person out.
TRIES_PER_VISIT = 3


class Camera:
    def __init__(self, settings: CameraSettings, edge: Edge, on_frames: Callable[[], None]) -> None:
        require_extra("face", "cv2", "dlib")
        if settings.subject is None and not edge.settings.identify:
            raise BadInput("a camera needs identify = true, or a subject to verify")
        self._source, self._subject = (edge.folder / settings.source).absolute(), settings.subject
        self._on_frames = on_frames
        # A device may be plugged in later.
        if not self._source.exists() and not self._source.is_relative_to("/dev"):
            raise BadInput(f"there is no video file or device {self._source}")

    async def attempts(self) -> AsyncGenerator[VerifyRequest | IdentifyRequest, Answer]:
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "edgematch_edge.sensors.frames", self._source),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.DEVNULL,
            start_new_session=True,
        )
        assert child.stdout
        current, tries_left = 0, 0
        try:
            while True:
                visit, picture = await self._next_picture(child.stdout)
                if visit != current:
                    current, tries_left = visit, TRIES_PER_VISIT
                if tries_left:
                    answer = yield self._request(Sample(kind=FACE, data=picture))
                    tries_left = 0 if answer.accepted else tries_left - 1
        except asyncio.IncompleteReadError:
            if await child.wait() != 0:
                raise Unreachable(f"cannot read pictures from {self._source}") from None
        except TimeoutError:
            raise Unreachable(f"no picture from {self._source} for {SILENT_SECONDS} s") from None
        finally:
            with suppress(ProcessLookupError):
                child.kill()
            await child.communicate()

    async def _next_picture(self, frames: asyncio.StreamReader) -> tuple[int, bytes]:
        while True:
            async with asyncio.timeout(SILENT_SECONDS):
                sent_at, visit, size = HEADER.unpack(await frames.readexactly(HEADER.size))
                picture = await frames.readexactly(size)
            self._on_frames()
            # One that waited behind a slow decision may be of someone who has left.
            if picture and time.monotonic() - sent_at < STALE_SECONDS:
                return visit, picture

    def _request(self, sample: Sample) -> VerifyRequest | IdentifyRequest:
        if self._subject is None:
            return IdentifyRequest(sample=sample)
        return VerifyRequest(subject=self._subject, samples=[sample])
