"""The evidence in one comparison: how far a probe is from a writer's references, in several ways.

Each way comes with how far the references are from each other, which allows for an unsteady writer
or a coarse device.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from edgematch.matchers.signature.channels import (
    COS,
    DFORCE,
    DV,
    NORMAL,
    PLACE_X,
    PLACE_Y,
    SIN,
    Floats,
    channels,
)
from edgematch.matchers.signature.network import Network, embed
from edgematch.matchers.signature.resample import CONTACT, PRESSURE, Path, X, Y
from edgematch.matchers.signature.warp import Numbers, side_by_side, warp

Doubles = NDArray[np.float64]

Cues = dict[str, float]

# Measured along the warping path. The distance is the warping's own cost; the others are residuals.
_WARPED = ("distance", "acceleration", "change of pressure", "shape")
_DETAILS = np.array([DV, NORMAL, DFORCE, PLACE_X, PLACE_Y, COS, SIN])

# Twice what a typical writer varies in a trait.
_USUAL = 0.09


class View(NamedTuple):
    """One signature as it is compared, with or without its pressure."""

    embedded: Floats
    details: Floats
    """Channels that are checked along the warping path, but have no say in it."""
    traits: Doubles
    """The duration, number of strokes, slant and mean pressure; all but the slant as logs."""


def view_of(path: Path, pressure: bool, network: Network) -> View:
    frames = channels(path.rows, PRESSURE if pressure else CONTACT)
    strokes, slant = _strokes_and_slant(path.rows)
    level = math.log(path.pressure) if pressure else 0.0
    traits = np.array((math.log(path.seconds), math.log(strokes + 1), slant, level))
    return View(embed(frames, *network), frames.take(_DETAILS, axis=1), traits)


class References:
    """The first `enrolled` views set the writer's own variation; any others were learned later."""

    def __init__(self, views: Sequence[View], enrolled: int) -> None:
        self._columns, self._starts = side_by_side([view.embedded for view in views])
        self._details = np.concatenate([view.details for view in views])
        traits = np.array([view.traits for view in views])
        self._traits = traits.mean(axis=0)
        deviations = np.abs(traits[:enrolled] - traits[:enrolled].mean(axis=0))
        self._unsteadiness = (deviations.sum(axis=0) / (enrolled - 1)).tolist()
        among = np.concatenate([self._measure(views[count], count) for count in range(1, enrolled)])
        self.own: Cues = dict(zip(_WARPED, among.mean(axis=0).tolist(), strict=True))
        self.own["few references"] = 1 / len(views)

    def cues(self, probe: View) -> Cues:
        count = len(self._starts) - 1
        distances, accelerations, pressings, shapes = self._measure(probe, count).T.tolist()
        duration, strokes, slant, level = (probe.traits - self._traits).tolist()
        _, own_strokes, own_slant, _ = self._unsteadiness
        return {
            "distance": (min(distances) + sum(distances) / count) / 2,
            "acceleration": sum(accelerations) / count,
            "change of pressure": sum(pressings) / count,
            "shape": sum(shapes) / count,
            "slower": max(duration, 0),
            # These two excuse some distance: writers hurry and join strokes, where forgers do not.
            # Uncapped, they would excuse a quick scribble too.
            "faster": min(max(-duration, 0), 0.15),
            "strokes": min(math.log1p(abs(strokes) / (_USUAL / 2 + own_strokes)), 1.5),
            "slant": math.log1p(abs(slant) / (_USUAL / 2 + own_slant)),
            "mean pressure": math.log1p(abs(level) / _USUAL),
        }

    def _measure(self, probe: View, count: int) -> Doubles:
        return _measure(
            probe.embedded, probe.details, self._columns, self._details, self._starts[: count + 1]
        )


@njit(cache=True, nogil=True, fastmath=True)
def _measure(embedded: Floats, details: Floats, columns: Floats, theirs: Floats, starts: Numbers) -> Doubles:
    """The logs of the _WARPED cues, against each reference."""
    result = np.empty((len(starts) - 1, len(_WARPED)))
    for number in range(len(result)):
        start, end = starts[number], starts[number + 1]
        cost, pairs = warp(embedded, columns, start, end)
        acceleration = pressing = place = heading = 0.0
        for step in range(len(pairs)):
            i, j = pairs[step, 0], pairs[step, 1]
            acceleration += abs(details[i, 0] - theirs[j, 0]) + abs(details[i, 1] - theirs[j, 1])
            pressing += abs(details[i, 2] - theirs[j, 2])
            place += abs(details[i, 3] - theirs[j, 3]) + abs(details[i, 4] - theirs[j, 4])
            heading += abs(details[i, 5] - theirs[j, 5]) + abs(details[i, 6] - theirs[j, 6])
        result[number, 0] = math.log(cost / math.sqrt(len(embedded) * (end - start)) + 0.01)
        result[number, 1] = math.log(acceleration / len(pairs) + 0.05)
        # A signature of one stroke and no pressure has nothing here to differ in.
        result[number, 2] = math.log(pressing / len(pairs) + 0.1)
        result[number, 3] = math.log((place / len(pairs) + 0.05) * (heading / len(pairs) + 0.05)) / 2
    return result


@njit(cache=True, nogil=True, fastmath=True)
def _strokes_and_slant(rows: Floats) -> tuple[int, float]:
    strokes, lean, rise = 1, 0.0, 1e-9
    for i in range(1, rows.shape[1]):
        strokes += rows[CONTACT, i - 1] < 0.5 <= rows[CONTACT, i]
        weight, up = rows[CONTACT, i] * rows[CONTACT, i - 1], rows[Y, i] - rows[Y, i - 1]
        lean += weight * up * (rows[X, i] - rows[X, i - 1])
        rise += weight * up * up
    return strokes, math.atan(lean / rise)
