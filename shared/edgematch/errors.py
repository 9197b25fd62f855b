"""Errors whose message is one line, written for the person who has to act on it."""

from importlib.util import find_spec


class EdgematchError(Exception):
    """The base of every expected failure. The command line prints it and exits with 2."""


class BadInput(EdgematchError):
    """The caller's file, argument or setting is at fault."""


class UnusableSample(BadInput):
    """A failure to acquire: the sample cannot be read, or holds nothing to compare."""


class EnrolmentRefused(BadInput):
    """These samples make no good template. `sample` is the position of the one at fault, if any."""

    def __init__(self, message: str, sample: int | None = None) -> None:
        super().__init__(message)
        self.sample = sample


class MatcherUnavailable(EdgematchError):
    """The matcher, or the model that it needs, is not on this host."""


class MissingExtra(EdgematchError):
    """An optional dependency is not installed."""


class Unreachable(EdgematchError):
    """Nothing answered at the other end."""


class NotAllowed(EdgematchError):
    """The caller's certificate, role or token does not permit this."""


class NotFound(BadInput):
    """The named person, edge or other thing does not exist."""


class StorageError(EdgematchError):
    """A store cannot be read or written."""


def require_extra(extra: str, *modules: str) -> None:
    """Fail with the install command unless every one of `modules` can be imported."""
    for module in modules:
        if find_spec(module) is None:
            raise MissingExtra(
                f"{module} is not installed; in the edgematch checkout run: pip install '.[{extra}]'"
            )
