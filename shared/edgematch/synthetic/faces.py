"""A simulated camera: invented people, photographed in varying pose and light.

A head is a relief with a painted surface. Its proportions and markings come from the person's seed,
and the pose, lamp and sensor noise from the attempt, so the same numbers give the same picture.
"""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from edgematch.synthetic.seeds import generator

WIDTH, HEIGHT = 96, 112

Plane = NDArray[Any]

# Picture coordinates: x runs from -1 to 1, and y downwards on the same scale.
_X, _Y = np.meshgrid(
    np.linspace(-1, 1, WIDTH, dtype=np.float32),
    np.linspace(-HEIGHT / WIDTH, HEIGHT / WIDTH, HEIGHT, dtype=np.float32),
)
_PIXEL = 2 / (WIDTH - 1)


class Person:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        self._depth, self._albedo, self._outline = _head(generator("head", seed))

    def photo(self, attempt: int) -> bytes:
        """A grey PNG face crop."""
        random = generator("photo", self.seed, attempt)
        backdrop = random.uniform(0.15, 0.4)
        scene = backdrop + self._outline * (self._albedo * _shading(self._depth, random) - backdrop)
        exposed = _posed(scene, self._depth, random) * random.uniform(190, 270)
        noisy = exposed + random.normal(0, random.uniform(1, 3), exposed.shape)
        file = io.BytesIO()
        Image.fromarray(noisy.clip(0, 255).astype(np.uint8)).save(file, "PNG", compress_level=1)
        return file.getvalue()


def _head(random: np.random.Generator) -> tuple[Plane, Plane, Plane]:
    """How far each point stands out, how much light it reflects, and where the head covers the wall."""
    between = random.uniform
    # Nobody is symmetric: bend the frame that everything is drawn in.
    x, y = _X + 0.03 * _mottle(random, 4), _Y + 0.03 * _mottle(random, 4)
    side = np.abs(x)
    eye_x, eye_y, eye_size = between(0.26, 0.4), between(-0.25, -0.02), between(0.11, 0.16)
    nose_y, nose_width = eye_y + between(0.34, 0.5), between(0.1, 0.17)
    mouth_y, mouth_width = nose_y + between(0.2, 0.3), between(0.2, 0.34)

    radius = np.hypot(x / (between(0.76, 0.92) - between(0, 0.14) * y), y / between(1.05, 1.18))
    depth = 0.6 * np.sqrt((1.05 - radius**2).clip(0.05))
    depth += between(0.1, 0.16) * _blob(x / nose_width, (y - nose_y + 0.06) / 0.1)
    depth += 0.09 * _blob(x / 0.08, (y - (eye_y + nose_y) / 2) / 0.22)
    depth -= between(0.04, 0.09) * _blob((side - eye_x) / 0.2, (y - eye_y) / 0.12)
    depth += 0.03 * _blob(x / mouth_width, (y - mouth_y) / 0.1) + 0.012 * _mottle(random, 9)

    albedo = between(0.5, 0.8) * np.exp(0.09 * _mottle(random, 14) + 0.1 * _mottle(random, 40))
    eyes = np.hypot((side - eye_x) / eye_size, (y - eye_y) / between(0.045, 0.07))
    brow_y = eye_y - between(0.12, 0.21) + between(0.5, 2.5) * (side - eye_x) ** 2
    lips_y = mouth_y + between(-0.8, 0.4) * x**2
    hairline = between(-0.8, -0.5) + between(0.6, 3) * x**4 + between(-0.25, 0.25) * x
    hair = between(0.2, 0.4) * np.exp(0.35 * _mottle(random, 13) + 0.2 * _mottle(random, 36))
    shirt = between(0.2, 0.5) * np.exp(0.6 * _mottle(random, 11))
    beard = 0.6 * (random.random() < 0.3)
    for cover, tone in (
        (_inside(eyes - 1.25, 0.4), 0.35),
        (_inside(eyes - 0.9, 0.3), 0.9),
        (_inside(np.hypot(side - eye_x, y - eye_y) - 0.055, 0.02), between(0.08, 0.25)),
        (_blob(((side - eye_x) / 0.19) ** 2, (y - brow_y) / between(0.025, 0.05)), hair),
        (beard * _inside(nose_y + 0.1 - y - between(0, 0.4) * x**2, 0.2), hair),
        (_blob((side - 0.6 * nose_width) / 0.04, (y - nose_y - 0.02) / 0.025), 0.15),
        (_blob((x / mouth_width) ** 2, (y - lips_y) / between(0.04, 0.08)), 0.4),
        (_blob((x / mouth_width) ** 3, (y - lips_y) / 0.016), 0.12),
        (_inside(np.minimum(y - hairline + 0.07 * _mottle(random, 12), 1 - radius), 0.06), hair),
        (_inside(np.maximum(1 - radius, 0.6 - y), 0.04), shirt),
    ):
        albedo += cover * (tone - albedo)
    mane = radius - between(1.1, 1.35) + 0.06 * _mottle(random, 10)
    return depth, albedo, _inside(np.minimum(mane, 0.7 - y), 0.04)


def _blob(x: Plane, y: Plane) -> Plane:
    return np.asarray(np.exp(-np.minimum(x**2 + y**2, 30)))


def _inside(distance: Plane, softness: float) -> Plane:
    return (0.5 - distance / softness).clip(0, 1)


def _mottle(random: np.random.Generator, cells: int) -> Plane:
    """Smooth noise with about `cells` bumps across the picture."""
    coarse = Image.fromarray(random.standard_normal((cells, cells), dtype=np.float32))
    return np.asarray(coarse.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC))


def _shading(depth: Plane, random: np.random.Generator) -> Plane:
    lamp_x, lamp_y, ambient = random.uniform(-0.7, 0.7), random.uniform(-0.6, 0.2), random.uniform(0.25, 0.5)
    slope_y, slope_x = np.gradient(depth, _PIXEL)
    facing = (1 - slope_x * lamp_x - slope_y * lamp_y) / np.sqrt(
        (1 + slope_x**2 + slope_y**2) * (1 + lamp_x**2 + lamp_y**2)
    )
    shading: Plane = ambient + (1 - ambient) * facing.clip(0)
    return shading


def _posed(scene: Plane, depth: Plane, random: np.random.Generator) -> Plane:
    """Turning the head moves each point by as much as it stands out."""
    yaw, pitch, roll, zoom, right, down = random.uniform(-1, 1, 6) * (0.12, 0.07, 0.05, 0.03, 0.04, 0.04)
    x = (1 + zoom) * _X + roll * _Y + yaw * (depth - 0.3) + right
    y = (1 + zoom) * _Y - roll * _X + pitch * (depth - 0.3) + down
    column = ((x - _X[0, 0]) / _PIXEL).clip(0, WIDTH - 1.001)
    row = ((y - _Y[0, 0]) / _PIXEL).clip(0, HEIGHT - 1.001)
    left, top = column.astype(int), row.astype(int)
    upper, lower = (
        scene[line, left] + (column - left) * (scene[line, left + 1] - scene[line, left])
        for line in (top, top + 1)
    )
    posed: Plane = upper + (row - top) * (lower - upper)
    return posed
