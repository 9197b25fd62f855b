"""The camera's child process: it reads the source named by its argument, and writes the best frames.

A visit lasts while a face stays in view. Of each second of a visit, the frame with the sharpest,
largest and most frontal face goes to standard output.
"""

import functools
import os
import sys
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import dlib
import numpy as np

from edgematch_edge.sensors.camera import HEADER

LOOKS_PER_SECOND = 8
CHOOSING_SECONDS = 1.0
ABSENCE_SECONDS = 1.0
# In a queue there is never a gap between two faces.
LONGEST_VISIT_SECONDS = 8.0

# The detector finds faces of 60 pixels and more, so of a quarter of the picture's height.
_SEARCH_SIDE = 240
_JUDGED_SIDE = 96


class Frame(NamedTuple):
    time: float
    pixels: Any
    merit: float
    """0 without a face."""


def read_frames(source: Path) -> Iterator[tuple[float, Any]]:
    """Some frames of each second, with their times. A file is played at its own pace."""
    live = not source.is_file()
    capture = cv2.VideoCapture(str(source), cv2.CAP_V4L2 if live else cv2.CAP_FFMPEG)
    started, due = time.monotonic(), 0.0
    # Every frame is taken from the driver, or its buffer would hand out the past.
    while capture.grab():
        now = time.monotonic() - started if live else capture.get(cv2.CAP_PROP_POS_MSEC) / 1000
        if now >= due and (retrieved := capture.retrieve())[0]:
            time.sleep(max(0, started + now - time.monotonic()))
            due = now + 0.75 / LOOKS_PER_SECOND
            yield now, retrieved[1]
    if live or not due:
        raise SystemExit(1)


def merit(detector: Any, pixels: Any) -> float:
    grey = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY)
    zoom = _SEARCH_SIDE / min(grey.shape)
    boxes, scores, _ = detector.run(cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA))
    if not boxes:
        return 0
    box, frontal = max(zip(boxes, scores, strict=True), key=lambda found: found[0].area())
    left, top, right, bottom = (
        max(0, round(side / zoom)) for side in (box.left(), box.top(), box.right(), box.bottom())
    )
    face = cv2.resize(grey[top:bottom, left:right], (_JUDGED_SIDE,) * 2, interpolation=cv2.INTER_AREA)
    # Smoothing keeps a dark frame's noise from passing for detail. Motion blurs one direction only.
    smooth = cv2.GaussianBlur(face.astype(np.float32), (0, 0), 0.8)
    sharpness = min(np.diff(smooth, 2, axis).std() for axis in (0, 1)) / (smooth.std() + 1)
    return float(sharpness * (1 + frontal) ** 0.25 * box.width() ** 0.5)


def best_frames(frames: Iterable[Frame]) -> Iterator[tuple[int, Frame | None]]:
    """After each frame, the visit's number and the frame to try now, if there is one."""
    visit, best = 0, None
    began = seen = choosing_since = -np.inf
    for frame in frames:
        chosen = None
        if best and frame.time - choosing_since >= CHOOSING_SECONDS:
            chosen, best = best, None
        yield visit, chosen
        if frame.merit:
            if best is None:
                choosing_since = frame.time
                if frame.time - seen > ABSENCE_SECONDS or frame.time - began > LONGEST_VISIT_SECONDS:
                    visit, began = visit + 1, frame.time
            seen, best = frame.time, frame if best is None or frame.merit > best.merit else best
    yield visit, best


def main() -> None:
    os.nice(5)
    cv2.setNumThreads(1)
    judge = functools.partial(merit, dlib.get_frontal_face_detector())
    frames = (Frame(now, pixels, judge(pixels)) for now, pixels in read_frames(Path(sys.argv[1])))
    # Something is written for every frame: it shows that the camera lives, and fails once the edge is gone.
    for visit, frame in best_frames(frames):
        picture = cv2.imencode(".jpg", frame.pixels)[1].tobytes() if frame else b""
        sys.stdout.buffer.write(HEADER.pack(time.monotonic(), visit, len(picture)) + picture)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main()
