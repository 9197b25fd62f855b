"""Bringing a database up to this version's format, and copying one into another."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, MetaData, Table, inspect, select, text

from edgematch import sqlite_files
from edgematch.errors import BadInput, StorageError
from edgematch_central.storage.database import Database
from edgematch_central.storage.sqlite import Sqlite

MIGRATIONS = Path(__file__).with_name("migrations")
BEFORE_UPGRADE = "before-upgrade-{}.db"

_ROWS_AT_ONCE = 500
_VERSION_TABLE = "alembic_version"


def bring_up_to_date(database: Database, folder: Path, *, create: bool) -> None:
    """An older database is first copied into the folder, in its own format."""
    known = sorted(path.name.partition("_")[0] for path in (MIGRATIONS / "versions").glob("*.py"))
    with database.transaction(writing=False) as connection:
        stored = _stored_format(connection)
    if stored == known[-1]:
        return
    if stored is None and not create:
        raise StorageError(
            "the controller's database is empty; bring it back with `edgematch central restore`"
        )
    if stored is not None:
        if stored not in known:
            raise StorageError(
                f"the database has format {stored}, from a newer edgematch; upgrade to open it"
            )
        sqlite_files.remove(folder / BEFORE_UPGRADE.format(stored))
        snapshot(database, folder / BEFORE_UPGRADE.format(stored))
    with database.transaction(writing=True) as connection:
        database.lock_schema(connection)
        _migrate(connection, "head")


def _stored_format(connection: Connection) -> str | None:
    if not inspect(connection).has_table(_VERSION_TABLE):
        return None
    return str(connection.scalar(text(f"SELECT version_num FROM {_VERSION_TABLE}")))


def _migrate(connection: Connection, to: str) -> None:
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, to)


def snapshot(database: Database, path: Path) -> None:
    """The database at one moment, as a new SQLite file."""
    if isinstance(database, Sqlite):
        path.touch(0o600)
        with database.failures(), closing(sqlite_files.connect(database.path)) as connection:
            connection.execute("VACUUM INTO ?", [str(path)])
    else:
        with closing(Sqlite(path)) as target:
            copy(database, target)


def copy(source: Database, target: Database) -> None:
    """Into an empty database, all or nothing; every row is read back and compared."""
    with source.transaction(writing=False) as reading, target.transaction(writing=True) as writing:
        if _stored_format(writing) is not None:
            raise BadInput("that database already belongs to a controller")
        _migrate(writing, str(_stored_format(reading)))
        layout = MetaData()
        layout.reflect(
            reading, only=[name for name in inspect(writing).get_table_names() if name != _VERSION_TABLE]
        )
        for table in layout.sorted_tables:
            sent = 0
            for rows in _batches(reading, table):
                target.insert_many(writing, table.name, table.c.keys(), rows)
                sent += _checksum(rows)
            if sent != sum(map(_checksum, _batches(writing, table))):
                raise StorageError(f"the copy of table {table.name} differs from the original")


def _batches(connection: Connection, table: Table) -> Iterator[Sequence[Any]]:
    return connection.execute(select(table).execution_options(yield_per=_ROWS_AT_ONCE)).partitions()


def _checksum(rows: Sequence[Any]) -> int:
    return sum(
        int.from_bytes(hashlib.blake2b(repr(tuple(row)).encode(), digest_size=16).digest()) for row in rows
    )
