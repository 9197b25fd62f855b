"""The first and the last passage of each person on each working day.

A passage counts on its date at its own site, unless the edge recorded that it fell in a shift
which began the day before. Where a shift of the new day admitted the person as well, it counts
for the day before only if they are still within one stretch of work since that day's first passage.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import date, datetime, timedelta, tzinfo
from typing import NamedTuple

from edgematch import times
from edgematch.audit.records import Logged
from edgematch.decision.rules import zone_of
from edgematch.samples import PIN
from edgematch.v1.admin_pb2 import Person
from edgematch.v1.state_pb2 import Rules

LONGEST_STRETCH = 14 * times.HOUR * times.SECOND


class Day(NamedTuple):
    date: str
    id: str | None
    name: str | None
    first: str | None
    last: str | None
    hours: float | None
    passages: int
    sites: list[str]
    first_edge: str | None
    last_edge: str | None
    notes: list[str]
    key: str
    """Tells erased people apart."""


class _Passage(NamedTuple):
    time: int
    edge: str
    overnight: str
    note: str


_UNTIMED = "passage at an unknown time"


class Attendance:
    def __init__(self, rules: Rules, zone: tzinfo | None = None) -> None:
        """`zone` is for edges in no site; None is this host's."""
        self._zone = zone
        self._sites = {door.edge: site.name for site in rules.sites for door in site.doors}
        self._zones = {door.edge: zone_of(site) for site in rules.sites for door in site.doors}
        self._passages = defaultdict[bytes, list[_Passage]](list)

    def add(self, accepts: Iterable[Logged]) -> None:
        for logged in accepts:
            record = logged.record
            self._passages[record.subject].append(
                _Passage(logged.time, logged.entry.edge, record.details.get("overnight", ""), _note(logged))
            )

    def days(self, everyone: Iterable[Person]) -> list[Day]:
        """By date, then id, with erased people last."""
        people = {person.key: person for person in everyone}
        days = [
            self._day(day, key, people.get(key), that_day)
            for key, own in self._passages.items()
            for day, that_day in self._by_day(sorted(own)).items()
        ]
        return sorted(days, key=lambda day: (day.date, day.id is None, day.id or day.key))

    def _by_day(self, passages: list[_Passage]) -> dict[date, list[_Passage]]:
        days: dict[date, list[_Passage]] = {}
        for passage in passages:
            day = self._local(passage).date()
            if passage.overnight:
                before = days.get(yesterday := day - timedelta(1))
                if passage.overnight == "only" or (
                    before and passage.time - before[0].time < LONGEST_STRETCH
                ):
                    day = yesterday
            days.setdefault(day, []).append(passage)
        return days

    def _day(self, day: date, key: bytes, person: Person | None, passages: list[_Passage]) -> Day:
        timed = [each for each in passages if each.note != _UNTIMED]
        ends = [timed[0], timed[-1]] if timed else []
        first, last = [self._local(each).isoformat(timespec="seconds") for each in ends] or (None, None)
        first_edge, last_edge = [each.edge for each in ends] or (None, None)
        hours = (timed[-1].time - timed[0].time) / times.SECOND / times.HOUR if len(timed) > 1 else None
        return Day(
            day.isoformat(),
            person.id if person else None,
            person.name if person else None,
            first,
            last,
            None if hours is None else round(hours, 2),
            len(passages),
            list(dict.fromkeys(self._sites[each.edge] for each in passages if each.edge in self._sites)),
            first_edge,
            last_edge,
            sorted(set(self._notes(person, passages))),
            key.hex(),
        )

    def _notes(self, person: Person | None, passages: list[_Passage]) -> Iterator[str]:
        yield from (each.note for each in passages if each.note)
        if self._sites and any(each.edge not in self._sites for each in passages):
            yield "edge in no site"
        if person is None:
            yield "erased"
        if len(passages) == 1:
            yield "one passage"

    def _local(self, passage: _Passage) -> datetime:
        return times.to_datetime(passage.time).astimezone(self._zones.get(passage.edge, self._zone))


def _note(logged: Logged) -> str:
    if logged.clock_suspect:
        # All that is known then is when the record arrived, which may be days later.
        return "clock corrected" if logged.record.controller_time else _UNTIMED
    return "by PIN" if any(each.matcher == PIN for each in logged.record.comparisons) else ""
