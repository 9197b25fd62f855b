"""Who may pass where and when. No I/O.

With no rules everyone may pass everywhere; once there are rules, only a grant admits. Schedules
follow the wall clock of the site, so a shift is as long or short as that night really is when
daylight saving changes. A shift belongs to the day on which it starts, for holidays too.
"""

import unicodedata
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta, tzinfo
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


def group_key(group: str) -> str:
    """The same whatever the letter case and the kind of space, and however a keyboard composes accents."""
    return " ".join(unicodedata.normalize("NFKC", group).casefold().split())


def find_door(rules: Rules, edge: str) -> tuple[Site, Door] | None:
    return next(((site, door) for site in rules.sites for door in site.doors if door.edge == edge), None)


def zone_of(site: Site | None) -> tzinfo:
    return ZoneInfo(site.time_zone) if site else UTC


def site_of(rules: Rules, edge: str) -> Site | None:
    place = find_door(rules, edge)
    return place[0] if place else None


def required_kinds(rules: Rules, edge: str) -> Sequence[str]:
    place = find_door(rules, edge)
    return place[1].require if place else ()


def scope_of(rules: Rules, edge: str) -> Scope:
    """Whom the edge could ever admit, and so whom it may hold."""
    grants = _grants_at(rules, site_of(rules, edge), edge)
    groups = {group_key(group) for grant in grants for group in grant.groups}
    if rules.admit_everyone or EVERYONE in groups:
        return Scope(everyone=True)
    return Scope(groups=sorted(groups))


def in_scope(scope: Scope, groups: Iterable[str]) -> bool:
    return scope.everyone or any(group_key(group) in scope.groups for group in groups)


def rule_on(rules: Rules, edge: str, subject: Subject, time: int | None) -> Ruling:
    """`time` is None if the clock is known to be wrong: then nothing that depends on it admits."""
    site = site_of(rules, edge)
    local = None if time is None else times.to_datetime(time).astimezone(zone_of(site))
    if refused := _outside_validity(subject, local):
        return refused
    if rules.admit_everyone:
        return Ruling(None, "there are no rules, so everyone enrolled may pass")
    if site is None:
        return Ruling(Reason.NOT_PERMITTED, "the rules put this edge in no site")
    return _by_grants(_grants_to(subject, _grants_at(rules, site, edge)), site, local)


def overnight(rules: Rules, edge: str, subject: Subject, time: int | None) -> str:
    """Whether a shift of the day before admits them: "only", "also" beside one of today, or nothing."""
    site = site_of(rules, edge)
    if site is None or time is None:
        return ""
    local = times.to_datetime(time).astimezone(zone_of(site))
    grants = _grants_to(subject, _grants_at(rules, site, edge))
    if not any(_is_open(grant.schedule, site, local, days_ago=1) for grant in grants):
        return ""
    today = any(
        not grant.HasField("schedule") or _is_open(grant.schedule, site, local, 0) for grant in grants
    )
    return "also" if today else "only"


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


def _grants_at(rules: Rules, site: Site | None, edge: str) -> list[Grant]:
    return [grant for grant in rules.grants if site and (site.name in grant.sites or edge in grant.edges)]


def _grants_to(subject: Subject, grants: list[Grant]) -> list[Grant]:
    groups = {EVERYONE, *map(group_key, subject.groups)}
    return [grant for grant in grants if not groups.isdisjoint(map(group_key, grant.groups))]


def _by_grants(grants: list[Grant], site: Site, local: datetime | None) -> Ruling:
    if not grants:
        return Ruling(Reason.NOT_PERMITTED, "no grant for this edge names any of this person's groups")
    for grant in grants:
        if not grant.HasField("schedule"):
            return Ruling(None, f"granted by {grant.name}, at any time")
        if local and any(_is_open(grant.schedule, site, local, days_ago) for days_ago in (0, 1)):
            return Ruling(None, f"granted by {grant.name}, on schedule {grant.schedule.name}")
    if local is None:
        return Ruling(Reason.CLOCK_WRONG, "the edge's clock is wrong, and this person passes by a schedule")
    today, yesterday = ((local.date() - timedelta(days)).isoformat() in site.holidays for days in (0, 1))
    holiday = ", a holiday," if today else ", the day after a holiday," if yesterday else ""
    schedules = ", ".join(sorted({grant.schedule.name for grant in grants}))
    why = f"{local:%A %Y-%m-%d %H:%M} in {site.time_zone}{holiday} is outside schedule {schedules}"
    return Ruling(Reason.OUTSIDE_SCHEDULE, why)


def _is_open(schedule: Schedule, site: Site, local: datetime, days_ago: int) -> bool:
    """Whether a shift that began so many days ago is running."""
    weekday = (local.weekday() - days_ago) % 7
    minute = days_ago * MINUTES_PER_DAY + local.hour * 60 + local.minute
    if not any(s.weekday == weekday and s.start_minute <= minute < s.end_minute for s in schedule.shifts):
        return False
    return schedule.on_holidays or (local.date() - timedelta(days_ago)).isoformat() not in site.holidays
