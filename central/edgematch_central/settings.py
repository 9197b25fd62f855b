"""central.toml."""

import json
import re
from pathlib import Path

from pydantic import Field

from edgematch.errors import BadInput
from edgematch.files import write_private
from edgematch.settings import Address, Settings, read_settings
from edgematch.table import decode

SETTINGS_FILE = "central.toml"


class CentralSettings(Settings):
    listen: Address
    advertise: list[Address] = Field(min_length=1)
    database: str | None = None
    metrics: Address | None = None


def load_settings(folder: Path) -> CentralSettings:
    if not (folder / SETTINGS_FILE).is_file():
        raise BadInput(f"{folder} is not a controller's folder; make one with `edgematch central init`")
    return read_settings(folder / SETTINGS_FILE, CentralSettings)


def set_database(folder: Path, url: str | None) -> None:
    """Changes that one line, and keeps the owner's other settings and comments."""
    path, line = folder / SETTINGS_FILE, _database_line(url)
    text = decode(path.read_bytes())
    for pattern in (r"^[ \t]*database[ \t]*=.*$", r"^# database =.*$", r"\Z"):
        changed, count = re.subn(
            pattern, lambda found: line if found[0] else f"\n{line}\n", text, count=1, flags=re.M
        )
        if count:
            break
    write_private(path, changed.encode())


def _database_line(url: str | None) -> str:
    return (
        f"database = {json.dumps(url)}"
        if url
        else '# database = "postgresql://edgematch@db.example/edgematch"'
    )


def settings_text(settings: CentralSettings) -> str:
    return f"""\
# The controller's settings; restart it after a change. What edges enforce, such as the offline
# limit and lockouts, is set with `edgematch policy set`.

# Where to listen. Use 0.0.0.0:PORT to be reachable from other hosts.
listen = {json.dumps(settings.listen)}

# Where edges and operators find this controller. It goes into new join tokens and profiles.
advertise = {json.dumps(settings.advertise)}

# A postgresql:// URL, which several replicas can share. Without one, the database is central.db in
# this folder. To change it, use `edgematch central move`.
{_database_line(settings.database)}

# Where to serve Prometheus metrics, over plain HTTP. Without it, they are not served.
# metrics = "127.0.0.1:9443"
"""
