"""How both daemons open SQLite, and how they make deleted rows leave no byte behind."""

import os
import sqlite3
from pathlib import Path


def connect(path: Path) -> sqlite3.Connection:
    # SQLite gives its WAL the permissions of the database, so that comes first.
    if not path.exists():
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    connection = sqlite3.connect(path, timeout=60, isolation_level=None, check_same_thread=False)
    try:
        # FULL, because with NORMAL a power cut can undo a commit in WAL mode.
        connection.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON;"
            "PRAGMA temp_store=MEMORY; PRAGMA journal_size_limit=16000000;"
        )
    except sqlite3.Error:
        connection.close()
        raise
    return connection


def rewrite_statements(table: str) -> list[str]:
    """Statements, for one transaction, that zero every page the table ever used.

    secure_delete misses the copies that a row leaves when a page is split. VACUUM would find them,
    but by rewriting the whole file, log and all.
    """
    return [
        f"CREATE TABLE rewriting AS SELECT * FROM {table}",
        f"DELETE FROM {table}",
        f"INSERT INTO {table} SELECT * FROM rewriting",
        "DROP TABLE rewriting",
    ]


def empty_wal(path: Path) -> bool:
    """False if a reader still needs the old pages; try again later."""
    connection = connect(path)
    try:
        connection.execute("PRAGMA busy_timeout=200")
        busy: int = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
    finally:
        connection.close()
    return not busy


def remove(path: Path) -> None:
    for suffix in ("-wal", "-shm", ""):
        path.with_name(path.name + suffix).unlink(missing_ok=True)
