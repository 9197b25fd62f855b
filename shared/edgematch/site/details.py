"""What a person's details may be. An import checks each row by the same code as the controller."""

from collections.abc import Iterable

from edgematch.decision.rules import group_key
from edgematch.errors import BadInput
from edgematch.names import check_text

MAX_GROUPS = 100


def check_groups(names: Iterable[str]) -> list[str]:
    """Sorted, without empty ones, and each once."""
    groups = {group_key(name): check_text(name, "a group's name") for name in map(str.strip, names) if name}
    if len(groups) > MAX_GROUPS:
        raise BadInput(f"a person can be in at most {MAX_GROUPS} groups")
    return sorted(groups.values())


def check_period(valid_from: str, valid_until: str) -> None:
    if "" < valid_until < valid_from:
        raise BadInput(f"the last day, {valid_until}, is before the first, {valid_from}")
