"""Where a face lies in a picture, and cutting it out.

Points are complex numbers, x + iy. Face coordinates are those that dlib's network was trained
with: the unit square reaches from just above the brows to just below the mouth.
"""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from edgematch.samples.picture import Pixels

# The outer and inner corner of each eye, the one on the picture's right first, and the base of the nose.
LANDMARKS = np.array(
    [0.8596 + 0.2135j, 0.6461 + 0.229j, 0.1206 + 0.2137j, 0.3341 + 0.2291j, 0.4901 + 0.6278j]
)


class Pose(NamedTuple):
    """The face coordinate z is at pixel `origin + scale * z`; the angle of `scale` is the head's tilt."""

    scale: complex
    origin: complex

    def at(self, point: complex) -> complex:
        return self.origin + self.scale * point

    def then(self, outer: "Pose") -> "Pose":
        return Pose(outer.scale * self.scale, outer.at(self.origin))

    def inverse(self) -> "Pose":
        return Pose(1 / self.scale, -self.origin / self.scale)


def fit(source: NDArray[np.complex128], target: NDArray[np.complex128]) -> Pose:
    """The scaling, turn and shift that take `source` closest to `target`."""
    centred = source - source.mean()
    scale = complex(np.vdot(centred, target) / np.vdot(centred, centred))
    return Pose(scale, complex(target.mean() - scale * source.mean()))


class View(NamedTuple):
    """A standard picture of a face: its size, and the face's pose in it."""

    width: int
    height: int
    pose: Pose

    @classmethod
    def padded(cls, side: int, padding: float) -> "View":
        scale = side / (1 + 2 * padding)
        return cls(side, side, Pose(scale, scale * padding * (1 + 1j)))

    def cut(self, picture: Pixels, face: Pose) -> Pixels:
        return warp(picture, self.pose.inverse().then(face), self.width, self.height)


def warp(picture: Pixels, source: Pose, width: int, height: int) -> Pixels:
    """A new picture, whose pixel z is taken from `source.at(z)`."""
    if abs(source.scale) > 1.5:
        # Interpolation alone would skip pixels, and let fine detail and noise through as false pattern.
        step = math.floor(abs(source.scale) + 0.5)
        picture = np.asarray(cv2.blur(picture, (step, step)), np.uint8)
        source = Pose(source.scale, source.origin + (1 - step % 2) * (0.5 + 0.5j))
    scale, origin = source
    matrix = np.array([[scale.real, -scale.imag, origin.real], [scale.imag, scale.real, origin.imag]])
    flags = cv2.WARP_INVERSE_MAP | (cv2.INTER_CUBIC if abs(scale) < 0.5 else cv2.INTER_LINEAR)
    warped = cv2.warpAffine(picture, matrix, (width, height), flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(warped, np.uint8)


def resized(picture: Pixels, width: int, height: int) -> Pixels:
    method = cv2.INTER_AREA if picture.shape[0] > height else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(picture, (width, height), interpolation=method), np.uint8)
