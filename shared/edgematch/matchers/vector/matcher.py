"""The `vector` matcher. A template is the enrolment samples' coordinates in the model's space."""

from collections.abc import Sequence

import numpy as np

from edgematch.errors import BadInput, EnrolmentRefused
from edgematch.matchers.vector import MAX_REFERENCES, NAME
from edgematch.matchers.vector.model import VectorModel
from edgematch.matchers.vector.space import Array, Person
from edgematch.samples import VECTOR
from edgematch.samples.vector import VectorReader, write_vector

_MAGIC = b"VEC1"


class VectorMatcher:
    name = NAME
    sample_kind = VECTOR
    max_samples = MAX_REFERENCES

    def __init__(self, model: VectorModel, version: str) -> None:
        self.version = version
        self.min_samples = model.calibration.references
        self.operating_point = model.operating_point
        self._space, self._calibration = model.space, model.calibration
        self._reader = VectorReader(model.columns)

    def warm(self) -> None:
        probe = self.extract(b"warm\n" + write_vector(np.zeros(len(self._reader.columns))))
        self.compare(Person(self._space.clusters, probe[None]), probe)

    def extract(self, data: bytes) -> Array:
        return self._space.embed(self._reader.read(data))

    def enrol(self, samples: Sequence[Array]) -> bytes:
        references = np.array(samples)
        for position, sample in enumerate(references):
            if (references[:position] == sample).all(axis=1).any():
                raise EnrolmentRefused("holds the same values as an earlier sample", position)
        if len(references) > 1:
            others = (np.delete(references, position, axis=0) for position in range(len(references)))
            scores = list(map(self.compare, (Person(self._space.clusters, rest) for rest in others), samples))
            if min(scores) < self._calibration.disagreement:
                raise EnrolmentRefused("does not agree with the other samples", int(np.argmin(scores)))
        return _MAGIC + references.astype("<f4").tobytes()

    def load(self, template: bytes) -> Person:
        count, rest = divmod(len(template) - len(_MAGIC), 4 * self._space.width)
        if template.startswith(_MAGIC) and count and not rest:
            references = np.frombuffer(template, "<f4", offset=len(_MAGIC)).reshape(count, -1)
            if np.isfinite(references).all():
                return Person(self._space.clusters, references.astype(np.float64))
        raise BadInput("not a template of this vector model")

    def compare(self, template: Person, probe: Array) -> float:
        return self._calibration.slope * float(template.evidence(probe)) + self._calibration.offset

    def log_odds(self, score: float) -> float:
        return score

    def recall(self, template: Person) -> Sequence[Array]:
        return list(template.references)
