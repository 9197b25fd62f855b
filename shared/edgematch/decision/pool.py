"""The matchers that a daemon has loaded, and the templates that it has lately unpacked."""

import threading
from typing import Any, NamedTuple

from cachetools import LRUCache

from edgematch.errors import BadInput, MatcherUnavailable
from edgematch.matchers import AnyMatcher, open_matcher
from edgematch.matchers.protocol import Calibrated, DetectsReplay, Identifies, Recalls, Updates
from edgematch.models import ModelStore
from edgematch.people import Enrolled
from edgematch.v1.state_pb2 import Enrolment, Policy

LOADED_TEMPLATES = 128


class Abilities(NamedTuple):
    """A matcher under each optional protocol that it has; asking per call costs more than a score."""

    matcher: AnyMatcher
    calibrated: Calibrated | None
    replay: DetectsReplay[Any, Any] | None
    updates: Updates[Any, Any] | None
    identifies: Identifies[Any, Any] | None
    recalls: Recalls[Any, Any] | None

    @classmethod
    def of(cls, matcher: AnyMatcher) -> "Abilities":
        return cls(
            matcher,
            matcher if isinstance(matcher, Calibrated) else None,
            matcher if isinstance(matcher, DetectsReplay) else None,
            matcher if isinstance(matcher, Updates) else None,
            matcher if isinstance(matcher, Identifies) else None,
            matcher if isinstance(matcher, Recalls) else None,
        )

    def threshold(self, policy: Policy) -> float:
        for chosen in policy.thresholds:
            if (chosen.matcher, chosen.version) == (self.matcher.name, self.matcher.version):
                return chosen.threshold
        return self.matcher.operating_point.threshold

    def updater(self, policy: Policy) -> Updates[Any, Any] | None:
        """The matcher, if its templates are to follow people under this policy."""
        if self.updates and policy.template_update == Policy.MATCHER_DEFAULT:
            return self.updates if self.updates.updates_by_default else None
        return self.updates if policy.template_update == Policy.ON else None


class MatcherPool:
    def __init__(self, models: ModelStore) -> None:
        self.models = models
        self._matchers: dict[tuple[str, str], Abilities] = {}
        self._opening = threading.Lock()
        self._templates: LRUCache[tuple[bytes, str, int, int], object] = LRUCache(LOADED_TEMPLATES)
        self._templates_lock = threading.Lock()

    def get(self, name: str, version: str) -> Abilities:
        if (name, version) not in self._matchers:
            with self._opening:
                if (name, version) not in self._matchers:
                    self._matchers[name, version] = Abilities.of(open_matcher(name, version, self.models))
        return self._matchers[name, version]

    def template(self, person: Enrolled, enrolment: Enrolment) -> object:
        # A restored controller can use a revision again, but not at the same time of day.
        name = (
            person.subject.key,
            enrolment.matcher,
            enrolment.revision,
            enrolment.update_time or enrolment.time,
        )
        with self._templates_lock:
            loaded = self._templates.get(name)
        if loaded is None:
            try:
                loaded = self.get(enrolment.matcher, enrolment.version).matcher.load(
                    person.template_of(enrolment)
                )
            except BadInput as error:
                raise MatcherUnavailable(f"the stored template cannot be used: {error}") from error
            with self._templates_lock:
                self._templates[name] = loaded
        return loaded

    def forget_templates(self) -> None:
        with self._templates_lock:
            self._templates.clear()
