"""Who may pass where and when. No I/O.

With no rules everyone may pass everywhere; once there are rules, only a grant admits. Schedules
follow the wall clock of the site, so a shift is as long or short as that night really is when
daylight saving changes. A shift belongs to the day on which it starts, for holidays too.
"""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo

from edgematch import times
from edgematch.reasons import Reason
from edgematch.v1.state_pb2 import Door, Grant, Rules, Schedule, Scope, Site, Subject

EVERYONE = "*"
MINUTES_PER_DAY = 24 * 60


class Ruling(NamedTuple):
    refusal: Reason | None
    why: str


def find_door(rules: Rules, edge: str) -> tuple[Site, Door] | None:
    return next(((site, door) for site in rules.sites for door in site.doors if door.edge == edge), None)


def required_kinds(rules: Rules, edge: str) -> Sequence[str]:
    place = find_door(rules, edge)
    return place[1].require if place else ()


def scope_of(rules: Rules, edge: str) -> Scope:
    """Whom the edge could ever admit, and so whom it may hold."""
    groups = {group.casefold() for grant in rules.grants if edge in grant.edges for group in grant.groups}
    if rules.admit_everyone or EVERYONE in groups:
        return Scope(everyone=True)
    return Scope(groups=sorted(groups))


def in_scope(scope: Scope, groups: Iterable[str]) -> bool:
    return scope.everyone or any(group.casefold() in scope.groups for group in groups)


def rule_on(rules: Rules, edge: str, subject: Subject, time: int | None) -> Ruling:
    """`time` is None if the clock is known to be wrong: then nothing that depends on it admits."""
    place = find_door(rules, edge)
    local = None
    if time is not None:
        local = times.to_datetime(time).astimezone(ZoneInfo(place[0].time_zone) if place else UTC)
    if refused := _outside_validity(subject, local):
        return refused
    if rules.admit_everyone:
        return Ruling(None, "there are no rules, so everyone enrolled may pass")
    if place is None:
        return Ruling(Reason.NOT_PERMITTED, "the rules put this edge in no site")
    return _by_grants(_grants_to(rules, edge, subject), place[0], local)


def _outside_validity(subject: Subject, local: datetime | None) -> Ruling | None:
    if not subject.valid_from and not subject.valid_until:
        return None
    if local is None:
        return Ruling(Reason.CLOCK_WRONG, "the edge's clock is wrong, and this person has validity dates")
    today = local.date().isoformat()
    if today < subject.valid_from:
        return Ruling(Reason.OUTSIDE_VALIDITY, f"valid only from {subject.valid_from}")
    if subject.valid_until and today > subject.valid_until:
        return Ruling(Reason.OUTSIDE_VALIDITY, f"valid only until {subject.valid_until}")
    return None


def _grants_to(rules: Rules, edge: str, subject: Subject) -> list[Grant]:
    groups = {EVERYONE, *(group.casefold() for group in subject.groups)}
    return [
        grant
        for grant in rules.grants
        if any(group.casefold() in groups for group in grant.groups) and edge in grant.edges
    ]


def _by_grants(grants: list[Grant], site: Site, local: datetime | None) -> Ruling:
    if not grants:
        return Ruling(Reason.NOT_PERMITTED, "no grant for this edge names any of this person's groups")
    for grant in grants:
        if not grant.HasField("schedule"):
            return Ruling(None, f"granted by {grant.name}, at any time")
        if local and _is_open(grant.schedule, site, local):
            return Ruling(None, f"granted by {grant.name}, on schedule {grant.schedule.name}")
    if local is None:
        return Ruling(Reason.CLOCK_WRONG, "the edge's clock is wrong, and this person passes by a schedule")
    holiday = ", a holiday," if local.date().isoformat() in site.holidays else ""
    schedules = ", ".join(sorted({grant.schedule.name for grant in grants}))
    why = f"{local:%A %Y-%m-%d %H:%M} in {site.time_zone}{holiday} is outside schedule {schedules}"
    return Ruling(Reason.OUTSIDE_SCHEDULE, why)


def _is_open(schedule: Schedule, site: Site, local: datetime) -> bool:
    for days_ago in (0, 1):
        day = local.date() - timedelta(days=days_ago)
        if day.isoformat() in site.holidays and not schedule.on_holidays:
            continue
        minute = days_ago * MINUTES_PER_DAY + local.hour * 60 + local.minute
        for shift in schedule.shifts:
            if shift.weekday == day.weekday() and shift.start_minute <= minute < shift.end_minute:
                return True
    return False
