"""Opening the database, and bringing it up to this version's format."""

from pathlib import Path

from sqlalchemy import Connection, Engine, create_engine, inspect, make_url, text
from sqlalchemy.exc import ArgumentError
from sqlalchemy.pool import QueuePool

from edgematch import sqlite_files
from edgematch.errors import BadInput, StorageError

DATABASE_FILE = "central.db"

_MIGRATIONS = Path(__file__).with_name("migrations")


def sqlite_path(folder: Path, url: str | None) -> Path:
    if url is None:
        return folder / DATABASE_FILE
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        raise BadInput("the database must be a URL such as sqlite:////var/lib/edgematch/central.db") from None
    if parsed.get_backend_name() != "sqlite" or parsed.database in (None, "", ":memory:"):
        raise BadInput("the database must be a SQLite file")
    return folder / str(parsed.database)


def open_engine(path: Path) -> Engine:
    return create_engine(
        "sqlite://",
        creator=lambda: sqlite_files.connect(path),
        poolclass=QueuePool,
        max_overflow=-1,
        # Errors reach logs and operators; parameters can be sealed templates.
        hide_parameters=True,
    )


def stored_format(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    return str(connection.scalar(text("SELECT version_num FROM alembic_version")))


def migrate(connection: Connection) -> None:
    known = sorted(path.name.partition("_")[0] for path in (_MIGRATIONS / "versions").glob("*.py"))
    stored = stored_format(connection)
    if stored == known[-1]:
        return
    if stored is not None and stored not in known:
        raise StorageError(f"the database has format {stored}, from a newer edgematch; upgrade to open it")
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
