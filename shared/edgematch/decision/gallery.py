"""Everyone who can be searched for, kept in step with each change to a person.

A search of N people gives a stranger N chances, so the threshold rises with N to keep the rate of
false finds per search where it was set.
"""

import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from edgematch.decision.claim import Probes
from edgematch.decision.decide import enrolment_for
from edgematch.decision.pool import MatcherPool
from edgematch.errors import BadInput, EdgematchError
from edgematch.matchers.protocol import Index
from edgematch.people import Enrolled
from edgematch.v1.state_pb2 import Enrolment, Policy

Model = tuple[str, str]
"""A matcher's name and version."""

Fetch = Callable[[bytes], Enrolled | None]


class GalleryTooLarge(EdgematchError):
    """The matcher cannot keep false finds as rare as asked among this many people."""


class Found(NamedTuple):
    person: Enrolled
    score: float
    threshold: float


class Gallery:
    def __init__(self, pool: MatcherPool) -> None:
        self._pool = pool
        self._indexes: dict[Model, Index[Any, Any]] = {}
        self._keys: dict[int, bytes] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._keys)

    def put(self, person: Enrolled, only: Model | None = None) -> None:
        """Add or replace, with the templates that count or else with those of one model."""
        loaded = []
        for enrolment in person.subject.enrolments:
            counts = enrolment == enrolment_for(person.subject, enrolment.sample_kind)
            if _model_of(enrolment) == only or (counts and not only):
                abilities = self._pool.get(enrolment.matcher, enrolment.version)
                if abilities.identifies:
                    template = abilities.matcher.load(person.template_of(enrolment))
                    loaded.append((_model_of(enrolment), abilities.identifies, template))
        number = _number(person.subject.key)
        with self._lock:
            self._remove(number)
            for model, identifies, template in loaded:
                if model not in self._indexes:
                    self._indexes[model] = identifies.new_index()
                self._indexes[model].add(number, template)
                self._keys[number] = person.subject.key

    def remove(self, key: bytes) -> None:
        with self._lock:
            self._remove(_number(key))

    def _remove(self, number: int) -> None:
        if self._keys.pop(number, None):
            for index in self._indexes.values():
                index.remove(number)

    def threshold(self, model: Model, policy: Policy, false_finds: float) -> float:
        abilities = self._pool.get(*model)
        rate = false_finds / max(len(self), 1)
        needed = abilities.identifies.threshold_at(rate) if abilities.identifies else None
        if needed is None:
            raise GalleryTooLarge(
                f"{model[0]} cannot keep false finds to {false_finds:g} per search among {len(self):,} people"
            )
        return max(needed, abilities.threshold(policy))

    def scored(self, model: Model, probe: object, fetch: Fetch) -> Iterator[tuple[Enrolled, float]]:
        """The likeliest people, each with their real score."""
        with self._lock:
            index = self._indexes.get(model)
            keys = [self._keys[number] for number in index.candidates(probe)] if index else []
        for person in filter(None, map(fetch, keys)):
            for enrolment in person.subject.enrolments:
                if _model_of(enrolment) == model:
                    template = self._pool.template(person, enrolment)
                    yield person, self._pool.get(*model).matcher.compare(template, probe)

    def search(
        self, probes: Probes, data: bytes, policy: Policy, false_finds: float, fetch: Fetch
    ) -> Found | None:
        """The best candidate over all models, whether or not they reach the threshold."""
        with self._lock:
            models = [model for model, index in self._indexes.items() if len(index)]
        found: list[Found] = []
        unusable = []
        for model in models:
            try:
                probe = probes.of(*model, data)
            except BadInput as error:
                unusable.append(error)
                continue
            threshold = self.threshold(model, policy, false_finds)
            found += [Found(person, score, threshold) for person, score in self.scored(model, probe, fetch)]
        if unusable and len(unusable) == len(models):
            raise unusable[0]
        return max(found, key=lambda each: each.score - each.threshold, default=None)


def _model_of(enrolment: Enrolment) -> Model:
    return enrolment.matcher, enrolment.version


def _number(key: bytes) -> int:
    return int.from_bytes(key[:8]) >> 1
