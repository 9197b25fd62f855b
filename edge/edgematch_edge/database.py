"""Opening one of the edge's two SQLite files at this version's format."""

import sqlite3
from pathlib import Path

from sqlite_utils import Database
from sqlite_utils.migrations import Migrations

from edgematch import sqlite_files
from edgematch.errors import StorageError


def open_database(path: Path, migrations: Migrations) -> Database:
    database = Database(sqlite_files.connect(path), execute_plugins=False, recursive_triggers=False)
    try:
        known = {
            migration.name for migration in migrations.pending(Database(memory=True, execute_plugins=False))
        }
        if any(applied.name not in known for applied in migrations.applied(database)):
            raise StorageError(f"{path} was written by a newer edgematch; upgrade to open it")
        if migrations.pending(database):
            migrations.apply(database)
    except BaseException:
        database.close()
        raise
    return database


def is_disk_trouble(error: sqlite3.Error) -> bool:
    """Whether the file is sound and the disk is at fault, so that trying again later may work."""
    troubles = (
        sqlite3.SQLITE_FULL,
        sqlite3.SQLITE_IOERR,
        sqlite3.SQLITE_BUSY,
        sqlite3.SQLITE_READONLY,
        sqlite3.SQLITE_CANTOPEN,
    )
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in troubles
