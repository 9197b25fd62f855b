"""Opening one of the edge's two SQLite files at this version's format."""

import sqlite3
from contextlib import closing
from pathlib import Path

from sqlite_utils import Database
from sqlite_utils.migrations import Migrations

from edgematch import sqlite_files
from edgematch.errors import StorageError

SQLITE_FAILURES = (sqlite3.Error, UnicodeDecodeError, MemoryError, KeyError)
"""The last three are how damaged text, a damaged length and a damaged column name come out."""


def open_database(path: Path, migrations: Migrations, *, copy_first: bool = True) -> Database:
    """With `copy_first`, a file in an older format is kept beside the migrated one, to go back to."""
    database = Database(sqlite_files.connect(path), execute_plugins=False, recursive_triggers=False)
    try:
        with closing(Database(memory=True, execute_plugins=False)) as empty:
            known = {migration.name for migration in migrations.pending(empty)}
        applied = {migration.name for migration in migrations.applied(database)}
        if applied > known:
            raise StorageError(f"{path} was written by a newer edgematch; upgrade to open it")
        if applied != known:
            if applied and copy_first:
                _copy(database, path.with_name(f"{path.stem}-before-upgrade-{len(applied)}.db"))
            migrations.apply(database)
    except BaseException:
        database.close()
        raise
    return database


def _copy(database: Database, path: Path) -> None:
    sqlite_files.remove(path)
    with closing(sqlite_files.connect(path)) as copy:
        database.conn.backup(copy)


def is_disk_trouble(error: BaseException) -> bool:
    """Whether the file is sound and the disk is at fault, so that trying again later may work."""
    # Not READONLY, which a damaged header gives too.
    troubles = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY, sqlite3.SQLITE_CANTOPEN)
    return isinstance(error, OSError) or getattr(error, "sqlite_errorcode", 0) & 0xFF in troubles
