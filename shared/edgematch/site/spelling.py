"""Messages for names that refer to nothing."""

from collections.abc import Collection
from difflib import get_close_matches
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from edgematch.errors import BadInput

_FEW = 8


def suggestion(name: str, known: Collection[str]) -> str:
    """The end of a sentence: the nearest known name, or nothing."""
    by_case = {each.casefold(): each for each in sorted(known)}
    near = get_close_matches(name.casefold(), by_case, 1, 0.7)
    return f"; did you mean {by_case[near[0]]!r}?" if near else ""


def no_such(what: str, name: str, known: Collection[str]) -> str:
    listed = f"; there is {', '.join(sorted(known))}" if 0 < len(known) <= _FEW else ""
    return f"no {what} is called {name!r}{suggestion(name, known) or listed}"


def time_zone(name: str) -> ZoneInfo:
    if name not in _time_zones():
        hint = suggestion(name, _time_zones())
        raise BadInput(f"{name!r} is not an IANA time zone such as Europe/Berlin or UTC{hint}")
    return ZoneInfo(name)


@cache
def _time_zones() -> set[str]:
    # Of those without a region, EST never changes to summer time, and localtime differs by host.
    return {name for name in available_timezones() if "/" in name or name == "UTC"}
