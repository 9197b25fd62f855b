"""The default database: one file, for one controller."""

import asyncio
import sqlite3
from collections.abc import Callable, Sequence
from pathlib import Path

from sqlalchemy import Connection, Table, create_engine
from sqlalchemy.pool import QueuePool

from edgematch import sqlite_files
from edgematch_central.storage.database import Database


class Sqlite(Database):
    shared, driver_error = False, sqlite3.Error

    def __init__(self, path: Path) -> None:
        self.path = path
        self.engine = create_engine(
            "sqlite://",
            creator=lambda: sqlite_files.connect(path),
            poolclass=QueuePool,
            pool_size=8,
            max_overflow=-1,
            # The connection that was used last has the pages that are wanted next.
            pool_use_lifo=True,
            # Errors reach logs and operators, and parameters can be sealed templates.
            hide_parameters=True,
        )

    def _begin(self, connection: Connection, writing: bool) -> None:
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writing else "BEGIN")

    def insert_many(
        self, connection: Connection, table: str, columns: Sequence[str], rows: Sequence[Sequence[object]]
    ) -> None:
        statement = f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        connection.connection.cursor().executemany(statement, rows)

    def lock_schema(self, connection: Connection) -> None:
        """A writing transaction has the whole file already."""

    def announce(self, connection: Connection) -> None:
        """There is nobody else to tell."""

    async def listen(self, wake: Callable[[], object]) -> None:
        await asyncio.Future()

    def scrub(self, tables: Sequence[Table]) -> bool:
        with self.transaction(writing=True) as connection:
            for table in tables:
                for statement in sqlite_files.rewrite_statements(table.name):
                    connection.exec_driver_sql(statement)
        with self.failures():
            return sqlite_files.empty_wal(self.path)
