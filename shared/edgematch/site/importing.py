"""Bringing the controller into line with a roster: first a plan, which changes nothing, then its steps.

A plan holds only what differs, so a second run does nothing and an interrupted one can be run again.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

from edgematch.names import same_id
from edgematch.operator_client import PEOPLE_PER_CALL, Operator
from edgematch.site.roster import Listed, Problem, Roster, Status
from edgematch.v1.admin_pb2 import Details, Person

Item = TypeVar("Item")

SHARE_WORTH_ASKING = 0.1

_ROUNDED_ID = re.compile(r"\d([.,]\d+)?e\+\d\d", re.IGNORECASE)


@dataclass
class Plan:
    active: int
    """How many were not suspended beforehand."""
    problems: list[Problem]
    add: list[Listed] = field(default_factory=list)
    change: list[tuple[Listed, dict[str, tuple[object, object]]]] = field(default_factory=list)
    """Each with the old and the new value of every field that differs."""
    unchanged: int = 0
    suspend: list[str] = field(default_factory=list)
    suspend_by_hand: list[str] = field(default_factory=list)
    resume: list[str] = field(default_factory=list)
    stay_suspended: list[str] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)
    """Not in the file, and left as they are."""
    shut_out: int = 0
    """How many of those who were active are suspended."""

    @property
    def worth_asking(self) -> bool:
        return self.shut_out > SHARE_WORTH_ASKING * self.active

    @property
    def size(self) -> int:
        return len(self.add) + len(self.change) + len(self.suspend + self.suspend_by_hand + self.resume)


def plan_import(roster: Roster, people: Sequence[Person], *, suspend_missing: bool = False) -> Plan:
    known = {same_id(person.id): person for person in people}
    absent = [person for key, person in known.items() if key not in roster.rows]
    lookalikes = {_loosely(person.id): person.id for person in absent}
    plan = Plan(sum(not person.suspended for person in people), list(roster.problems))
    for key, listed in roster.people.items():
        person = known.get(key)
        if person is None:
            if cause := _mangled(listed.id, lookalikes):
                plan.problems.append(Problem(roster.rows[key] or None, listed.id, cause))
                continue
            plan.add.append(listed)
        elif differences := _differences(listed, person):
            plan.change.append((listed, differences))
        else:
            plan.unchanged += 1
        # Being listed lifts an import's suspension only if the file is meant as the list of everyone.
        _plan_status(plan, listed.id, person, listed.status or (Status.ACTIVE if suspend_missing else None))
    plan.problems.sort(key=lambda problem: problem.row or 0)
    gone = [person.id for person in absent if not person.suspended]
    # A bad row whose id is not known may be that of anyone who seems to be gone.
    if suspend_missing and all(same_id(problem.id) in known for problem in plan.problems):
        plan.suspend += gone
        plan.shut_out += len(gone)
    else:
        plan.missing = gone
    return plan


def _differences(listed: Listed, person: Person) -> dict[str, tuple[object, object]]:
    held = person.name, tuple(person.groups), person.valid_from, person.valid_until
    if held == listed[1:5]:
        return {}
    fields = zip(Listed._fields[1:5], held, listed[1:5], strict=True)
    return {name: (old, new) for name, old, new in fields if new is not None and new != old}


def _plan_status(plan: Plan, subject: str, person: Person | None, wanted: Status | None) -> None:
    suspended, by_hand = (person.suspended, person.suspended_by_hand) if person else (False, False)
    if wanted in (Status.SUSPENDED, Status.SUSPENDED_BY_HAND):
        plan.shut_out += person is not None and not suspended
        if wanted is Status.SUSPENDED_BY_HAND and not by_hand:
            plan.suspend_by_hand.append(subject)
        elif not suspended:
            plan.suspend.append(subject)
    elif suspended:
        (plan.resume if wanted and not by_hand else plan.stay_suspended).append(subject)


def _loosely(subject: str) -> str:
    return same_id(subject).strip().casefold().removesuffix(".0").lstrip("0")


def _mangled(subject: str, lookalikes: Mapping[str, str]) -> str | None:
    """Why a new id is more likely an old one that a spreadsheet has altered."""
    if _ROUNDED_ID.fullmatch(subject):
        return "a spreadsheet has rounded this id; format the column as text and fill it in again"
    if lookalikes and (original := lookalikes.get(_loosely(subject))):
        return (
            f"this id is new, but {original!r} is known and not in the file: were zeros or letter case"
            " changed? If it is somebody else, add them with `subject set` first"
        )
    return None


def carry_out(operator: Operator, plan: Plan, progress: Callable[[int], None] = lambda done: None) -> None:
    details = [*plan.add, *(listed for listed, _ in plan.change)]
    for batch in _batches(details):
        operator.put([_details(listed) for listed in batch])
        progress(len(batch))
    for step, subjects in (
        (partial(operator.suspend, by_import=True), plan.suspend),
        (partial(operator.suspend, by_import=False), plan.suspend_by_hand),
        (partial(operator.resume, by_import=True), plan.resume),
    ):
        for ids in _batches(subjects):
            step(*ids)
            progress(len(ids))


def _details(listed: Listed) -> Details:
    return Details(
        id=listed.id,
        name=listed.name,
        groups=None if listed.groups is None else Details.Groups(names=listed.groups),
        valid_from=listed.valid_from,
        valid_until=listed.valid_until,
    )


def _batches(items: list[Item]) -> Iterator[list[Item]]:
    return (items[start : start + PEOPLE_PER_CALL] for start in range(0, len(items), PEOPLE_PER_CALL))


def roster_of_folders(samples: Mapping[str, Sequence[Path]]) -> Roster:
    """For a folder of samples with no file beside it: ids, and nothing else."""
    people = {same_id(subject): Listed(same_id(subject)) for subject in samples}
    return Roster(people, dict.fromkeys(people, 0))
