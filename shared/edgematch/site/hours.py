"""Weekly hours as people write them: `Mon-Fri 07:00-19:00`, `Sat,Sun 22:00-06:00`, `daily 00:00-24:00`."""

import re
from collections.abc import Iterable
from itertools import groupby

from edgematch.decision.rules import MINUTES_PER_DAY
from edgematch.errors import BadInput
from edgematch.v1.state_pb2 import Shift

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_HOURS = re.compile(r"(\D+?) ?(\d\d?):(\d\d)-(\d\d?):(\d\d)")


def parse_hours(lines: Iterable[str]) -> list[Shift]:
    """In order and without repeats, so that the same hours are equal however they were written."""
    found = {shift for line in lines for shift in _shifts(line)}
    return [Shift(weekday=day, start_minute=start, end_minute=end) for start, end, day in sorted(found)]


def format_hours(shifts: Iterable[Shift]) -> list[str]:
    lines = []
    for (start, end), alike in groupby(shifts, lambda shift: (shift.start_minute, shift.end_minute)):
        days = _format_days([shift.weekday for shift in alike])
        lines.append(f"{days} {_clock(start)}-{_clock(end - MINUTES_PER_DAY * (end > MINUTES_PER_DAY))}")
    return lines


def _shifts(line: str) -> list[tuple[int, int, int]]:
    match = _HOURS.fullmatch(re.sub(r" ?[-–] ?", "-", " ".join(line.lower().split())))
    if not match:
        raise BadInput(f'{line!r} is not days and one stretch of time, such as "Mon-Fri 07:00-19:00"')
    start, end = _minute(match[2], match[3]), _minute(match[4], match[5])
    if start in (end, MINUTES_PER_DAY):
        raise BadInput(f"{line!r} must start before 24:00 and end at another time; all day is 00:00-24:00")
    end += MINUTES_PER_DAY * (end < start)
    return [(start, end, day) for part in match[1].split(",") for day in _days(part.strip())]


def _minute(hours: str, minutes: str) -> int:
    minute = int(hours) * 60 + int(minutes)
    if int(minutes) > 59 or minute > MINUTES_PER_DAY:
        raise BadInput(f"{hours}:{minutes} is not a time of day")
    return minute


def _days(text: str) -> list[int]:
    if text == "daily":
        return list(range(7))
    first, dash, last = text.partition("-")
    start, end = _day(first), _day(last if dash else first)
    return [(start + step) % 7 for step in range((end - start) % 7 + 1)]


def _day(text: str) -> int:
    for number, name in enumerate(_DAYS):
        if len(text) >= 3 and name.startswith(text):
            return number
    raise BadInput(f"{text!r} is not a day; write Mon, Tue, Wed, Thu, Fri, Sat, Sun or daily")


def _format_days(days: list[int]) -> str:
    if len(days) == 7:
        return "daily"
    runs = []
    for _, run in groupby(enumerate(days), lambda pair: pair[1] - pair[0]):
        names = [_DAYS[day][:3].title() for _, day in run]
        runs.append(f"{names[0]}-{names[-1]}" if len(names) > 1 else names[0])
    return ",".join(runs)


def _clock(minute: int) -> str:
    return f"{minute // 60:02}:{minute % 60:02}"
