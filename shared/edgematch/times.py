"""Times are whole microseconds since 1970, UTC, in every message and store; spans are seconds."""

import re
import time
from datetime import UTC, datetime, timedelta

from edgematch.errors import BadInput

SECOND = 1_000_000
MINUTE, HOUR, DAY = 60, 3600, 86400

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_UNITS = {"d": DAY, "h": HOUR, "m": MINUTE, "s": 1}
_LONGEST_SPAN = 100 * 366 * DAY


def now() -> int:
    return time.time_ns() // 1000


def after(start: int, seconds: float) -> int:
    check_span(seconds)
    return start + round(seconds * SECOND)


def to_datetime(moment: int) -> datetime:
    return _EPOCH + timedelta(microseconds=moment)


def from_datetime(moment: datetime) -> int:
    """A datetime without a zone is taken as this host's local time."""
    return (moment.astimezone(UTC) - _EPOCH) // timedelta(microseconds=1)


def iso(moment: int) -> str:
    return to_datetime(moment).isoformat(timespec="microseconds").replace("+00:00", "Z")


def parse_time(text: str) -> int:
    """An ISO date or time, or a span such as `2h` meaning that long ago."""
    try:
        if text[-1:] in _UNITS:
            return now() - round(parse_span(text) * SECOND)
        return from_datetime(datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        raise BadInput(f"{text!r} is not a time such as 2027-03-01, 2027-03-01T08:00Z or 2h") from None


def parse_span(text: str) -> float:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([dhms])", text.strip().lower())
    if not match:
        raise BadInput(f"{text!r} is not a length of time such as 30s, 15m, 12h or 7d")
    return check_span(float(match[1]) * _UNITS[match[2]])


def check_span(seconds: float) -> float:
    if not 0 <= seconds <= _LONGEST_SPAN:
        raise BadInput("a length of time must be between 0 and 100 years")
    return seconds


def format_span(seconds: float) -> str:
    unit = next((unit for unit, size in _UNITS.items() if abs(seconds) >= size), "s")
    return f"{round(seconds / _UNITS[unit], 1):g}{unit}"
