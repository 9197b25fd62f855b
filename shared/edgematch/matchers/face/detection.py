"""Finding the one face that a picture is of.

The cheapest search comes first and nearly always settles it. Each later one runs only when those
before it found nothing: a face cropped so tightly that the detector cannot see a head, smaller faces,
and faces that are tilted, cut off or in deep shadow.
"""

import cmath
import math
import threading
from collections.abc import Iterator
from itertools import chain, repeat
from pathlib import Path
from typing import NamedTuple

import cv2
import dlib
import numpy as np
from numpy.typing import NDArray

from edgematch.matchers.face.geometry import LANDMARKS, Pose, View, fit, resized, warp
from edgematch.matchers.face.light import flatten, harshness, lift_shadows
from edgematch.samples.picture import Pixels

CROP = View(70, 80, Pose(74.2, -2 + 3.9j))
"""A tight crop: from the brows to the chin, and from cheek to cheek."""

# The detector's box, in face coordinates, and the smallest face that it finds, in pixels.
_BOX_CENTRE, _BOX_SIDE = 0.527 + 0.522j, 1.35
_SMALLEST_FOUND = 56
_FIRST_SEARCH_SIDE = 224
_LARGEST_ZOOM = 2.0
_LARGEST_SEARCH_PIXELS = 3_200_000
_TILTS = (0.5, -0.5)

# The detector's scores: above the first is a face, and above the second is worth a closer look.
_SURE, _POSSIBLE = 0.3, -0.6
_POSSIBLE_CROP = -1.0
_CROP_SHAPES = (0.7, 1.15)

_LANDMARKS_STRAY = 0.3
_DOMINANCE = 1.3
_FOR_LANDMARKS = View.padded(160, 0.5)
_FOR_CONFIRMING = View.padded(104, 0.38)


class Found(NamedTuple):
    pose: Pose
    confidence: float
    """The detector's score: about 1.5 for a clear frontal face, and below 0 for a doubtful one."""
    rivalled: bool = False
    """Another face is nearly as large and as central."""
    is_crop: bool = False


class _Box(NamedTuple):
    pose: Pose
    score: float


class FaceFinder:
    def __init__(self, landmarks: Path) -> None:
        self._detector = dlib.get_frontal_face_detector()
        self._predictor = dlib.shape_predictor(str(landmarks))
        # The detector keeps the picture that it is scanning in itself.
        self._scanning = threading.Lock()

    def find(self, grey: Pixels) -> Found | None:
        zoom, *finer = _zooms(grey)
        first, boxes = zoom, self._scan(grey, zoom)
        faces = self._faces(grey, boxes)
        if not faces or abs(faces[0].pose.scale) > 0.7 * grey.shape[1]:
            boxes += self._scan(grey, 0.4 * _FIRST_SEARCH_SIDE / min(grey.shape), margin=0.3)
            faces = self._faces(grey, boxes)
            if (crop := self._as_crop(grey)) and not (faces and _overrules(faces[0], crop)):
                return self._refined(grey, crop, faces)
        while finer and not (faces and _settles(grey, faces[0], zoom)):
            zoom = finer.pop(0)
            boxes += self._scan(grey, zoom)
            faces = self._faces(grey, boxes)
        # A face at the edge is often a bystander, beside someone who is harder to see.
        if not faces or faces[0].confidence < 0 or _offset(grey, faces[0].pose) > 0.6:
            faces = self._faces(grey, [*boxes, *self._scan_harder(grey, first)])
        if not faces:
            return None
        best, *others = faces
        return best._replace(rivalled=any(_rivals(grey, other.pose, best.pose) for other in others))

    def _faces(self, grey: Pixels, boxes: list[_Box]) -> list[Found]:
        """The dominant face and any near it in prominence, in that order."""
        faces: list[Found] = []
        for box in sorted(boxes, key=lambda box: -box.score):
            # The landmarks can change a face's size by a little, so clearly lesser boxes are left alone.
            lesser = any(
                _prominence(grey, f.pose) > 1.2 * _DOMINANCE * _prominence(grey, box.pose) for f in faces
            )
            if lesser or any(_overlap(box.pose, face.pose) for face in faces):
                continue
            pose = self._aligned(grey, box.pose)
            if box.score >= _SURE or self._confirmed(grey, pose, box.score):
                faces.append(Found(pose, box.score))
        return sorted(faces, key=lambda face: -_prominence(grey, face.pose))

    def _scan(self, grey: Pixels, zoom: float, *, margin: float = 0, tilt: float = 0) -> list[_Box]:
        height, width = grey.shape
        border = margin * min(height, width)
        size = math.ceil((width + 2 * border) * zoom), math.ceil((height + 2 * border) * zoom)
        scale = cmath.rect(1 / zoom, tilt)
        source = Pose(
            scale, complex(width - 1, height - 1) / 2 - scale * complex(size[0] - 1, size[1] - 1) / 2
        )
        return [_Box(pose.then(source), score) for pose, score in self._detect(warp(grey, source, *size))]

    def _scan_harder(self, grey: Pixels, zoom: float) -> Iterator[_Box]:
        for tilt in _TILTS:
            yield from self._scan(grey, zoom, margin=0.1, tilt=tilt)
        yield from self._scan(flatten(grey, 12 / zoom), zoom, margin=0.1)

    def _detect(self, grey: Pixels, least: float = _POSSIBLE) -> list[_Box]:
        with self._scanning:
            rectangles, scores, _ = self._detector.run(grey, 0, least)
        boxes = []
        for rectangle, score in zip(rectangles, scores, strict=True):
            scale, centre = rectangle.width() / _BOX_SIDE, rectangle.dcenter()
            boxes.append(_Box(Pose(scale, complex(centre.x, centre.y) - scale * _BOX_CENTRE), score))
        return boxes

    def _best_score(self, grey: Pixels) -> float:
        return max((box.score for box in self._detect(grey, -2)), default=-2)

    def _confirmed(self, grey: Pixels, pose: Pose, score: float) -> bool:
        """Set upright and centred, a real face scores higher than it did, and a chance pattern lower."""
        score = (score + self._best_score(flatten(_FOR_CONFIRMING.cut(grey, pose), 8))) / 2
        # Chance has many places to put a small pattern, and few for a large and central one.
        return score >= (-0.3 if _prominence(grey, pose) > 0.2 * min(grey.shape) else 0.1)

    def _aligned(self, grey: Pixels, box: Pose) -> Pose:
        view, reach = _FOR_LANDMARKS, _BOX_SIDE / 2 * (1 + 1j)
        start, end = view.pose.at(_BOX_CENTRE - reach), view.pose.at(_BOX_CENTRE + reach)
        rectangle = dlib.rectangle(round(start.real), round(start.imag), round(end.real), round(end.imag))
        patch = view.cut(grey, box)
        patch = lift_shadows(patch, harshness(CROP.cut(patch, view.pose)))
        parts = self._predictor(patch, rectangle).parts()
        points = np.array([view.pose.inverse().at(complex(part.x, part.y)) for part in parts])
        pose = fit(LANDMARKS, points)
        # The eyes draw together as a head turns, so alone they would make a profile twice life size.
        upright = pose.scale / abs(pose.scale)
        by_nose = max(0.5, _nose_length(points / upright) / _nose_length(LANDMARKS))
        scale, pivot = upright * (abs(pose.scale) * by_nose) ** (1 / 3), 0.5 + 0.35j
        return Pose(scale, pose.at(pivot) - scale * pivot).then(box)

    def _refined(self, grey: Pixels, crop: Found, faces: list[Found]) -> Found:
        """Landmarks place a face better than its frame does, given light and pixels enough to find them."""
        if harshness(grey) > _LANDMARKS_STRAY or len(grey) < CROP.height / 2:
            return crop
        return crop._replace(pose=faces[0].pose if faces else self._aligned(grey, crop.pose))

    def _as_crop(self, grey: Pixels) -> Found | None:
        """The whole picture as a face, if it looks like one."""
        height, width = grey.shape
        if not _CROP_SHAPES[0] <= width / height <= _CROP_SHAPES[1]:
            return None
        flat = flatten(resized(grey, 62, 70), 8)
        # With one side in darkness, the lit side stands in for it.
        mirrored = flat // 2 + flat[:, ::-1] // 2
        score = sum(self._best_score(np.pad(face, 17, "edge")) for face in (flat, mirrored)) / 2
        if score + _feature_contrast(flat) / 6 < _POSSIBLE_CROP:
            return None
        zoom = math.sqrt(grey.size / (CROP.width * CROP.height))
        shift = complex(width - 1, height - 1) / 2 - zoom * complex(CROP.width - 1, CROP.height - 1) / 2
        return Found(CROP.pose.then(Pose(zoom, shift)), score, is_crop=True)


def _overrules(face: Found, crop: Found) -> bool:
    """Whether the landmarks show that the picture is framed otherwise. They stray in harsh light."""
    difference = face.pose.then(crop.pose.inverse())
    stray = max(abs(difference.scale - 1), 2 * abs(difference.at(_BOX_CENTRE) - _BOX_CENTRE))
    return stray > 0.16 and face.confidence > crop.confidence + (0.4 if stray < 0.25 else 0)


def _feature_contrast(flat: Pixels) -> float:
    """How much more horizontal edge a 62x70 crop has at eyes, nostrils and mouth than between them."""
    edges = np.abs(np.gradient(cv2.GaussianBlur(flat.astype(np.float32), (0, 0), 1.3), axis=0))
    edges = edges + edges[:, ::-1] + 0.3
    features = (edges[10:25, 5:22].mean() + edges[39:48, 22:31].mean() + edges[50:62, 20:31].mean()) / 3
    return math.log(features / ((edges[29:46, 4:18].mean() + edges[20:34, 25:31].mean()) / 2))


def _zooms(grey: Pixels) -> Iterator[float]:
    largest = min(_LARGEST_ZOOM, math.sqrt(_LARGEST_SEARCH_PIXELS / grey.size))
    zoom = min(_FIRST_SEARCH_SIDE / min(grey.shape), _LARGEST_ZOOM / 1.5)
    # The first step is short, as a face that the first search missed is seldom much too small.
    for step in chain([1.4], repeat(2)):
        if zoom * 1.3 > largest:
            break
        yield zoom
        zoom *= step
    yield largest


def _offset(grey: Pixels, face: Pose) -> float:
    """From 0 at the picture's centre to 1 at the middle of an edge."""
    height, width = grey.shape
    centre = face.at(_BOX_CENTRE)
    return math.hypot(2 * centre.real / width - 1, 2 * centre.imag / height - 1)


def _prominence(grey: Pixels, face: Pose) -> float:
    """A face's size in pixels, marked down for standing to one side."""
    return abs(face.scale) * max(0.6, 1 - 0.45 * _offset(grey, face))


def _settles(grey: Pixels, face: Found, zoom: float) -> bool:
    """Whether no face that was too small to find at this zoom could outrank this one."""
    holds_the_middle = face.confidence >= _SURE and _offset(grey, face.pose) < 0.25
    return holds_the_middle or _prominence(grey, face.pose) > _SMALLEST_FOUND / zoom


def _rivals(grey: Pixels, other: Pose, best: Pose) -> bool:
    """Holding the middle, against someone at the side, counts for more here than it did in choosing."""
    lead = 1 + 0.4 * max(0, _offset(grey, other) - _offset(grey, best))
    return _prominence(grey, best) * lead < _DOMINANCE * _prominence(grey, other)


def _overlap(first: Pose, second: Pose) -> bool:
    distance = abs(first.at(_BOX_CENTRE) - second.at(_BOX_CENTRE))
    return distance < 0.6 * max(abs(first.scale), abs(second.scale))


def _nose_length(landmarks: NDArray[np.complex128]) -> float:
    return float((landmarks[4] - landmarks[:4].mean()).imag)
