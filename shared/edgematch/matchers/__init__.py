"""Matchers, found by name through the `edgematch.matchers` entry points and loaded on first use.

An entry point is a function `load(model: Model | None) -> Matcher`. A matcher that needs a model
file and is given none raises `MatcherUnavailable`, saying how to get one.
"""

from collections.abc import Sequence
from importlib.metadata import entry_points
from typing import Any

from edgematch.errors import BadInput, EnrolmentRefused, MatcherUnavailable, UnusableSample
from edgematch.matchers.protocol import Matcher, OperatingPoint
from edgematch.models import ModelStore
from edgematch.samples import Sample

__all__ = ["AnyMatcher", "Matcher", "OperatingPoint", "make_template", "matcher_names", "open_matcher"]

AnyMatcher = Matcher[Any, Any]

_GROUP = "edgematch.matchers"


def matcher_names() -> list[str]:
    return sorted(entry_points(group=_GROUP).names)


def open_matcher(name: str, version: str | None = None, models: ModelStore | None = None) -> AnyMatcher:
    """The matcher with that version of its model, or else with its current one."""
    known = entry_points(group=_GROUP)
    if name not in known.names:
        raise MatcherUnavailable(f"no matcher is called {name!r}; there are {', '.join(matcher_names())}")
    matcher: AnyMatcher = known[name].load()((models or ModelStore()).find(name, version))
    if version not in (None, matcher.version):
        raise MatcherUnavailable(f"version {version} of the {name} model is not on this host")
    return matcher


def make_template(matcher: AnyMatcher, samples: Sequence[Sample]) -> bytes:
    """Enrol from samples; a refusal names the file at fault."""
    if not matcher.min_samples <= len(samples) <= matcher.max_samples:
        amount = "too few" if len(samples) < matcher.min_samples else "too many"
        raise EnrolmentRefused(
            f"{amount} samples: {matcher.name} needs {matcher.min_samples} to {matcher.max_samples}"
            f" and got {len(samples)}"
        )
    names = [sample.name or f"sample {position + 1}" for position, sample in enumerate(samples)]
    features, first_seen = [], dict[bytes, int]()
    for position, sample in enumerate(samples):
        try:
            features.append(matcher.extract(sample.data))
        except BadInput as error:
            raise UnusableSample(f"{names[position]}: {error}") from error
        if (first := first_seen.setdefault(sample.data, position)) != position:
            raise EnrolmentRefused(f"{names[position]}: a duplicate of {names[first]}", position)
    try:
        return matcher.enrol(features)
    except EnrolmentRefused as error:
        if error.sample is None:
            raise
        raise EnrolmentRefused(f"{names[error.sample]}: {error}", error.sample) from error
