"""How a sensor, an output or the kiosk says what went wrong, without taking the edge down with it."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from edgematch.errors import BadInput, EdgematchError


@contextmanager
def naming(part: str) -> Iterator[None]:
    """At the start: a refusal says whose settings are at fault."""
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{part}: {error}") from None


def cause_of(error: Exception) -> str:
    """One line. A failure that was not foreseen also goes to the log in full."""
    if isinstance(error, EdgematchError):
        return str(error)
    logging.getLogger(__name__).error("a fault", exc_info=error)
    return f"{type(error).__name__}; the edge's log has the details"
