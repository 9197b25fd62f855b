"""A simulated vector sensor, for demonstrations and tests: how long each key of a password is held,
and the pause before the next, in milliseconds. Its error rates say nothing about real people.
"""

from collections.abc import Iterable

import numpy as np

from edgematch.samples.vector import Vector, write_vector
from edgematch.synthetic.seeds import drift, generator

KEYS = 12
COLUMNS = [f"{kind}_{key + 1}" for key in range(KEYS) for kind in ("hold", "pause")]

_TYPICAL = np.log(np.tile([90.0, 160.0], KEYS))
# Standard deviations of the logs. Holding a key is the steadier habit.
_BETWEEN_PEOPLE = np.tile([0.2, 0.4], KEYS)
_BETWEEN_ATTEMPTS = np.tile([0.06, 0.13], KEYS)
_TEMPO = np.tile([0.03, 0.12], KEYS)


class Typist:
    def __init__(self, seed: int) -> None:
        self.seed = seed
        random = generator("typist", seed)
        self._habit = _TYPICAL + _BETWEEN_PEOPLE * random.normal(size=len(COLUMNS)) + _TEMPO * random.normal()

    def sample(self, attempt: int, day: float = 0) -> bytes:
        """A genuine sample, as one row of CSV. The same arguments always give the same one."""
        habit = self._habit + _BETWEEN_ATTEMPTS * drift("typist", self.seed, day, self._habit.shape)
        return _type(habit, generator("typing", self.seed, attempt, float(day)))

    def forged(self, attempt: int) -> bytes:
        """By someone who has listened to this typist, and gets a third of the way to their rhythm."""
        random = generator("imitation", self.seed, attempt)
        own = Typist(int(random.integers(2**62)))._habit
        return _type(own + (self._habit - own) / 3, random)


def training_table(seeds: Iterable[int], samples: int = 8) -> bytes:
    """CSV for `edgematch model train`."""
    lines = [",".join(["subject", *COLUMNS]).encode() + b"\n"]
    for typist in map(Typist, seeds):
        lines += [b"typist-%d," % typist.seed + typist.sample(attempt) for attempt in range(samples)]
    return b"".join(lines)


def _type(habit: Vector, random: np.random.Generator) -> bytes:
    logs = habit + _BETWEEN_ATTEMPTS * random.normal(size=len(habit)) + _TEMPO * random.normal()
    return write_vector(np.exp(logs).round(1))
