"""Moving a stopped controller to another database. Its keys stay, so no edge has to join again."""

from contextlib import closing
from pathlib import Path

from edgematch import sqlite_files
from edgematch.files import sole_use
from edgematch_central.controller import Controller
from edgematch_central.settings import load_settings, set_database
from edgematch_central.storage.database import open_database
from edgematch_central.storage.formats import copy
from edgematch_central.storage.sqlite import Sqlite


def move(folder: Path, url: str) -> None:
    load_settings(folder)
    with sole_use(folder):
        with (
            closing(Controller(folder)) as central,
            closing(open_database(folder, url, create=True)) as target,
        ):
            source = central.store.database
            copy(source, target)
        set_database(folder, url)
        # Left behind, it would keep everyone whom the new database later erases.
        if isinstance(source, Sqlite):
            sqlite_files.remove(source.path)
