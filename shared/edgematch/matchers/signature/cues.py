"""The evidence in one comparison: how far a probe is from a set of references, in several ways."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edgematch.matchers.signature.channels import Floats, channels
from edgematch.matchers.signature.resample import Path
from edgematch.matchers.signature.warp import warp

CUES = 5
Cues = NDArray[np.float64]


class Features(NamedTuple):
    path: Path
    channels: Floats


def describe(path: Path) -> Features:
    return Features(path, channels(path.rows))


def cues(probe: Features, references: Sequence[Features], pressure: bool) -> Cues:
    used = 16 if pressure else 14
    frames = probe.channels.shape[1]
    residuals, unused = np.full((2, frames), 1e30, np.float32)
    whole, pushes, sideways, duration = [], [], 0.0, 0.0
    for reference in references:
        length = reference.channels.shape[1]
        cost, share = warp(probe.channels[:used], reference.channels[:used], residuals)
        whole.append(cost / (frames + length))
        pushes.append(warp(probe.channels[:5], reference.channels[:5], unused)[0] / length)
        sideways += share / len(references)
        duration += math.log(probe.path.seconds / reference.path.seconds) / len(references)
    return np.log(np.array([min(whole), min(pushes), residuals.mean(), sideways, abs(duration) + 0.1]) + 0.01)


def left_out(references: Sequence[Features], pressure: bool) -> Cues:
    """The cues of each reference against the others."""
    return np.array(
        [cues(one, [*references[:at], *references[at + 1 :]], pressure) for at, one in enumerate(references)]
    )
