"""The randomness that simulated people share: repeatable, and slowly wandering over the days."""

import hashlib

import numpy as np
from numpy.typing import NDArray

_DRIFT_DAYS = np.array([10.0, 60.0, 400.0])


def generator(purpose: str, *keys: float) -> np.random.Generator:
    """A stream of its own for each purpose and keys, which may be negative or fractional."""
    digest = hashlib.sha256(" ".join(map(str, (purpose, *keys))).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest[:16]))


def drift(purpose: str, seed: int, day: float, shape: tuple[int, ...]) -> NDArray[np.float64]:
    """Offsets that are zero on day 0, change smoothly, and near unit variance after some years."""
    directions = generator(f"{purpose} drift", seed).standard_normal((*shape, len(_DRIFT_DAYS)))
    return np.asarray(directions @ np.tanh(day / _DRIFT_DAYS) / np.sqrt(len(_DRIFT_DAYS)))
