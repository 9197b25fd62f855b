"""What the controller needs of a database besides SQL, so that one set of queries serves both kinds."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import Connection, Engine, Table, make_url
from sqlalchemy.exc import ArgumentError, DataError, DBAPIError

from edgematch.errors import BadInput, StorageError, require_extra

DATABASE_FILE = "central.db"


class Database(ABC):
    engine: Engine
    driver_error: type[Exception]
    shared: bool
    """Whether other replicas may be using it too."""

    @contextmanager
    def transaction(self, *, writing: bool) -> Iterator[Connection]:
        """One that only reads sees the database as it stood at its first query."""
        with self.failures(), self.engine.begin() as connection:
            self._begin(connection, writing)
            yield connection

    @contextmanager
    def failures(self) -> Iterator[None]:
        try:
            yield
        except DataError as error:
            raise BadInput(
                "the request holds a value that the database cannot take, such as a NUL"
            ) from error
        except (DBAPIError, self.driver_error) as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise StorageError(f"the controller's database failed: {cause}") from error

    @abstractmethod
    def _begin(self, connection: Connection, writing: bool) -> None: ...

    @abstractmethod
    def insert_many(
        self, connection: Connection, table: str, columns: Sequence[str], rows: Sequence[Sequence[object]]
    ) -> None:
        """The fastest way that there is."""

    @abstractmethod
    def lock_schema(self, connection: Connection) -> None:
        """Until the transaction ends, no other replica may migrate."""

    @abstractmethod
    def announce(self, connection: Connection) -> None:
        """Wake the other replicas when this transaction commits."""

    @abstractmethod
    async def listen(self, wake: Callable[[], object]) -> None:
        """Never returns."""

    @abstractmethod
    def scrub(self, tables: Sequence[Table]) -> bool:
        """Get deleted rows out of the tables' files. False if it has to be tried again."""

    def close(self) -> None:
        self.engine.dispose()


def open_database(folder: Path, url: str | None, *, create: bool = False) -> Database:
    try:
        parsed = make_url((url or f"sqlite:///{DATABASE_FILE}").replace("postgres://", "postgresql://", 1))
    except (ArgumentError, ValueError):
        raise BadInput("the database must be a URL such as postgresql://user@host/edgematch") from None
    if parsed.get_backend_name() == "postgresql":
        require_extra("postgres", "psycopg")
        from edgematch_central.storage.postgres import Postgres

        return Postgres(parsed)
    if parsed.get_backend_name() != "sqlite" or parsed.database in (None, "", ":memory:"):
        raise BadInput("the database must be PostgreSQL or a SQLite file")
    from edgematch_central.storage.sqlite import Sqlite

    path = folder / str(parsed.database)
    if not create and not path.exists():
        raise StorageError(f"{path} is missing; bring it back with `edgematch central restore`")
    return Sqlite(path)
