"""PostgreSQL, which several replicas share."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress

import psycopg
from sqlalchemy import URL, Connection, Table, create_engine
from sqlalchemy.exc import DBAPIError

from edgematch_central.storage.database import Database

_CHANNEL = "edgematch"
# Notice a server that has gone in seconds, not in the kernel's quarter of an hour.
_CONNECTING = {
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "tcp_user_timeout": "15000",
}
_BEGIN_WRITING = (
    # An edge is told that its records are safe, so they must be, whatever the server's default.
    "SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off';"
    # A replica that froze holding the one lock must not stop the others for ever.
    "SET LOCAL idle_in_transaction_session_timeout = '60s'"
)


class Postgres(Database):
    shared, driver_error = True, psycopg.Error

    def __init__(self, url: URL) -> None:
        self._url = url.set(drivername="postgresql", query=_CONNECTING | dict(url.query))
        self.engine = create_engine(
            self._url.set(drivername="postgresql+psycopg"),
            pool_size=10,
            max_overflow=20,
            pool_pre_ping=True,
            pool_use_lifo=True,
            isolation_level="READ COMMITTED",
            hide_parameters=True,
        )

    def _begin(self, connection: Connection, writing: bool) -> None:
        connection.exec_driver_sql(
            _BEGIN_WRITING if writing else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
        )

    def insert_many(
        self, connection: Connection, table: str, columns: Sequence[str], rows: Sequence[Sequence[object]]
    ) -> None:
        with connection.connection.cursor().copy(f"COPY {table} ({', '.join(columns)}) FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)

    def lock_schema(self, connection: Connection) -> None:
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock(hashtext('{_CHANNEL}'))")

    def announce(self, connection: Connection) -> None:
        connection.exec_driver_sql(f"NOTIFY {_CHANNEL}")

    async def listen(self, wake: Callable[[], object]) -> None:
        address = self._url.render_as_string(hide_password=False)
        while True:
            # While this is down, reading the head every second carries on.
            with suppress(psycopg.Error):
                async with await psycopg.AsyncConnection.connect(address, autocommit=True) as connection:
                    await connection.execute(f"LISTEN {_CHANNEL}")
                    async for _ in connection.notifies():
                        wake()
            await asyncio.sleep(1)

    def scrub(self, tables: Sequence[Table]) -> bool:
        with (
            self.failures(),
            self.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection,
        ):
            # VACUUM keeps a deleted row for as long as an older transaction might still read it.
            older = connection.exec_driver_sql(
                "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
                " AND backend_type = 'client backend' AND backend_xmin IS NOT NULL"
                " AND age(backend_xmin) >= (SELECT age(xmin) FROM denials"
                " WHERE revision = (SELECT erased_revision FROM state))"
            ).scalar()
            if older:
                return False
            # Everyone else would queue behind a wait for the lock.
            connection.exec_driver_sql("SET lock_timeout = '500ms'")
            try:
                connection.exec_driver_sql(f"VACUUM FULL {', '.join(table.name for table in tables)}")
            except DBAPIError as error:
                if not isinstance(error.orig, psycopg.errors.LockNotAvailable):
                    raise
                return False
            finally:
                connection.invalidate()
        return True
