"""edge.toml."""

import json
from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from edgematch.errors import BadInput
from edgematch.settings import Address, Settings, read_settings

SETTINGS_FILE = "edge.toml"


class EdgeSettings(Settings):
    controller: list[Address] = Field(min_length=1)
    socket_group: str | None = None
    journal_retention_days: float = Field(90, ge=0)
    identify: bool = False
    identify_false_finds: float = Field(0.001, gt=0, lt=1)


def load_settings(folder: Path) -> EdgeSettings:
    if not (folder / SETTINGS_FILE).is_file():
        raise BadInput(f"{folder} is not an edge's folder; make one with `edgematch edge join`")
    return read_settings(folder / SETTINGS_FILE, EdgeSettings)


def settings_text(addresses: Sequence[str]) -> str:
    return f"""\
# This edge's settings; restart it after a change. Who may pass, thresholds, lockouts and the
# offline limit come from the controller.

# The controller's addresses, tried in turn.
controller = {json.dumps(list(addresses))}

# A group whose members may use the edge's socket, besides the user that runs it.
# socket_group = "sensors"

# How long records are kept after the controller has them, to refill one that is restored.
journal_retention_days = 90

# Whether `edgematch identify` may search this edge's people, and the share of searches for a
# stranger that may wrongly find someone.
identify = false
identify_false_finds = 0.001
"""
