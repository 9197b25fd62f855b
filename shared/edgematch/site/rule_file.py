"""Reading the rules from TOML. Everything is sorted, so the same rules are equal however they were written.

A mistake in this file opens or shuts a door, so a key or a name that refers to nothing is an error.
"""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, model_validator

from edgematch.decision.rules import group_key
from edgematch.errors import BadInput
from edgematch.names import check_name, check_text
from edgematch.samples import FACE, SIGNATURE, VECTOR
from edgematch.settings import Settings, read_settings
from edgematch.site.hours import parse_hours
from edgematch.site.spelling import no_such, time_zone
from edgematch.v1.state_pb2 import Grant, Rules, Schedule, Site

_one_or_more = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
_Names = Annotated[list[str], _one_or_more]


class _Section(Settings):
    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                # pydantic says where a ValueError arose, which the top of the file does not need.
                raise (BadInput if cls is _File else ValueError)(no_such("key", key, cls.model_fields))
        return given


class _Site(_Section):
    time_zone: str
    edges: _Names
    holidays: Annotated[list[date], _one_or_more] = Field([])
    require: dict[str, _Names] = Field({})


class _Schedule(_Section):
    hours: _Names
    on_holidays: bool = False


class _Grant(_Section):
    groups: _Names
    sites: _Names = Field([])
    edges: _Names = Field([])
    schedule: str | None = None


class _File(_Section):
    admit_everyone: bool = False
    sites: dict[str, _Site] = Field({})
    schedules: dict[str, _Schedule] = Field({})
    grants: dict[str, _Grant] = Field({})


def read_rules(path: Path, more_kinds: Collection[str] = ()) -> Rules:
    """`more_kinds` are the kinds of sample that plug-in matchers add."""
    written = read_settings(path, _File)
    with _within(str(path)):
        return _rules(written, {SIGNATURE, FACE, VECTOR, *more_kinds})


def _rules(written: _File, kinds: set[str]) -> Rules:
    if written.admit_everyone:
        if written.sites or written.schedules or written.grants:
            raise BadInput('admit_everyone means no rules, so it stands alone; a grant takes groups = ["*"]')
        return Rules(admit_everyone=True)
    if not written.grants:
        raise BadInput("there is no [grants.NAME], so nobody could pass; `rule clear` removes the rules")
    rules, site_by_edge, schedules = Rules(), dict[str, str](), {}
    for name, site in sorted(written.sites.items()):
        with _within(f"sites.{name}"):
            rules.sites.append(_site(name, site, kinds))
            for edge in site.edges:
                if site_by_edge.setdefault(edge, name) != name:
                    raise BadInput(f"edge {edge!r} is also in site {site_by_edge[edge]!r}")
    for name, schedule in written.schedules.items():
        with _within(f"schedules.{name}"):
            schedules[name] = _schedule(name, schedule)
    for name, grant in sorted(written.grants.items()):
        with _within(f"grants.{name}"):
            _check_places(grant, written.sites, site_by_edge)
            rules.grants.append(_grant(name, grant, schedules))
    # Most likely a grant lacks its `schedule` line, and so would admit day and night.
    if unused := schedules.keys() - {grant.schedule for grant in written.grants.values()}:
        raise BadInput(f"schedules.{min(unused)}: no grant uses it; name it in one, or remove it")
    return rules


def _site(name: str, written: _Site, kinds: set[str]) -> Site:
    site = Site(
        name=check_name(name, "a site's name"),
        time_zone=time_zone(written.time_zone).key,
        holidays=sorted({day.isoformat() for day in written.holidays}),
    )
    for edge, required in written.require.items():
        _check_known("edge of this site", [edge], written.edges)
        _check_known("kind of sample", required, kinds)
    for edge in sorted(set(written.edges)):
        site.doors.add(
            edge=check_name(edge, "an edge's name"), require=sorted(set(written.require.get(edge, ())))
        )
    return site


def _schedule(name: str, written: _Schedule) -> Schedule:
    if not written.hours:
        raise BadInput('it has no hours; give some, such as "Mon-Fri 07:00-19:00"')
    return Schedule(
        name=check_name(name, "a schedule's name"),
        shifts=parse_hours(written.hours),
        on_holidays=written.on_holidays,
    )


def _check_places(grant: _Grant, sites: Collection[str], site_by_edge: dict[str, str]) -> None:
    if not grant.sites and not grant.edges:
        raise BadInput("it names no place; give it sites or edges")
    _check_known("site", grant.sites, sites)
    _check_known("edge of any site", grant.edges, site_by_edge)
    for edge in grant.edges:
        # Whoever writes both probably means that edge alone.
        if (site := site_by_edge[edge]) in grant.sites:
            raise BadInput(f"sites grants all of {site!r}, and edges one edge of it, {edge!r}; keep one")


def _grant(name: str, written: _Grant, schedules: dict[str, Schedule]) -> Grant:
    groups = {group_key(each.strip()): check_text(each.strip(), "a group's name") for each in written.groups}
    if not groups or "" in groups:
        raise BadInput('groups needs names, or "*" for everyone')
    grant = Grant(
        name=check_name(name, "a grant's name"),
        groups=sorted(groups.values()),
        sites=sorted(set(written.sites)),
        edges=sorted(set(written.edges)),
    )
    if written.schedule is not None:
        _check_known("schedule", [written.schedule], schedules)
        grant.schedule.CopyFrom(schedules[written.schedule])
    return grant


def _check_known(what: str, names: list[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise BadInput(no_such(what, name, known))


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except BadInput as error:
        raise BadInput(f"{place}: {error}") from None
