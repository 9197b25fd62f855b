"""central.toml."""

import json
from pathlib import Path

from pydantic import Field

from edgematch.errors import BadInput
from edgematch.settings import Address, Settings, read_settings

SETTINGS_FILE = "central.toml"


class CentralSettings(Settings):
    listen: Address
    advertise: list[Address] = Field(min_length=1)
    database: str | None = None


def load_settings(folder: Path) -> CentralSettings:
    if not (folder / SETTINGS_FILE).is_file():
        raise BadInput(f"{folder} is not a controller's folder; make one with `edgematch central init`")
    return read_settings(folder / SETTINGS_FILE, CentralSettings)


def settings_text(settings: CentralSettings) -> str:
    database = f"database = {json.dumps(settings.database)}" if settings.database else '# database = ""'
    return f"""\
# The controller's settings; restart it after a change. What edges enforce, such as the offline
# limit and lockouts, is set with `edgematch policy set`.

# Where to listen. Use 0.0.0.0:PORT to be reachable from other hosts.
listen = {json.dumps(settings.listen)}

# Where edges and operators find this controller. It goes into new join tokens and profiles.
advertise = {json.dumps(settings.advertise)}

# A database URL. Without one, the database is central.db in this folder.
{database}
"""
