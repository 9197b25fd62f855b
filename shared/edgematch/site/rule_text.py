"""The rules as the TOML that `read_rules` reads, and the difference between two sets of them."""

import json
import re
from collections.abc import Iterable
from typing import Any

from edgematch.site.hours import format_hours
from edgematch.v1.state_pb2 import Grant, Rules, Site

_NO_RULES = "# There are no rules: everyone enrolled may pass everywhere.\nadmit_everyone = true\n"
_WIDTH = 100

_Section = dict[str, Any]


def rules_document(rules: Rules) -> dict[str, Any]:
    """What a TOML reader makes of the file, but with dates as text."""
    if rules.admit_everyone:
        return {"admit_everyone": True}
    schedules = {grant.schedule.name: grant.schedule for grant in rules.grants if grant.HasField("schedule")}
    return {
        "sites": {site.name: _site(site) for site in rules.sites},
        "schedules": {
            name: _filled(hours=format_hours(schedule.shifts), on_holidays=schedule.on_holidays)
            for name, schedule in sorted(schedules.items())
        },
        "grants": {grant.name: _grant(grant) for grant in rules.grants},
    }


def format_rules(rules: Rules) -> str:
    if rules.admit_everyone:
        return _NO_RULES
    return "\n".join(
        "".join([f"{title}\n", *(f"{_wrapped(key, value)}\n" for key, value in section.items())])
        for title, section in _sections(rules).items()
    )


def difference(old: Rules, new: Rules) -> list[str]:
    """Lines that start with `-`, `+` or a space. Of a list that changed, only the changed items appear."""
    lines = []
    if old.admit_everyone != new.admit_everyone:
        lines.append(f"{'-' if old.admit_everyone else '+'} admit_everyone = true")
    before, after = _sections(old), _sections(new)
    for title in after | before:
        was, now = before.get(title, {}), after.get(title, {})
        if was != now:
            lines.append(f"{'+' if not was else '-' if not now else ' '} {title}")
            lines += [line for key in now | was for line in _changes(key, was.get(key), now.get(key))]
    return lines


def _changes(key: str, was: Any, now: Any) -> list[str]:
    if was == now:
        return []
    if isinstance(was, list) and isinstance(now, list):
        sides = ("-", was, set(now)), ("+", now, set(was))
        changed = {sign: [each for each in own if each not in other] for sign, own, other in sides}
        return [f"{sign}   {key}: {', '.join(_items(key, each))}" for sign, each in changed.items() if each]
    return [f"{sign}   {_line(key, value)}" for sign, value in (("-", was), ("+", now)) if value is not None]


def _site(site: Site) -> _Section:
    return {"time_zone": site.time_zone, "edges": [door.edge for door in site.doors]} | _filled(
        holidays=list(site.holidays),
        require={door.edge: list(door.require) for door in site.doors if door.require},
    )


def _grant(grant: Grant) -> _Section:
    return _filled(
        groups=list(grant.groups),
        sites=list(grant.sites),
        edges=list(grant.edges),
        schedule=grant.schedule.name,
    )


def _filled(**keys: object) -> _Section:
    return {key: value for key, value in keys.items() if value}


def _sections(rules: Rules) -> dict[str, _Section]:
    sections = {}
    for part, named in () if rules.admit_everyone else rules_document(rules).items():
        for name, section in named.items():
            required = {f"require.{_key(edge)}": kinds for edge, kinds in section.pop("require", {}).items()}
            sections[f"[{part}.{_key(name)}]"] = section | required
    return sections


def _wrapped(key: str, value: Any) -> str:
    if len(line := _line(key, value)) <= _WIDTH or not isinstance(value, list):
        return line
    return "".join([f"{key} = [\n", *(f"    {item},\n" for item in _items(key, value)), "]"])


def _line(key: str, value: Any) -> str:
    return (
        f"{key} = [{', '.join(_items(key, value))}]"
        if isinstance(value, list)
        else f"{key} = {_quoted(value)}"
    )


def _items(key: str, values: list[str]) -> Iterable[str]:
    return values if key == "holidays" else map(_quoted, values)


def _key(name: str) -> str:
    return name if re.fullmatch(r"[\w-]+", name, re.ASCII) else _quoted(name)


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
