"""The migrations of the edge's two stores. Add to them; never change one that has been released."""

from sqlite_utils import Database
from sqlite_utils.migrations import Migrations

CACHE = Migrations("cache")
JOURNAL = Migrations("journal")


@CACHE()
def first_cache_tables(database: Database) -> None:
    database.execute("CREATE TABLE state (id INTEGER PRIMARY KEY, sealed BLOB NOT NULL)")
    database.execute("CREATE TABLE denials (payload BLOB PRIMARY KEY, signature BLOB NOT NULL) WITHOUT ROWID")
    database.execute(
        """CREATE TABLE subjects (
            key BLOB PRIMARY KEY, lookup BLOB NOT NULL UNIQUE, pass_mark INTEGER NOT NULL,
            subject BLOB NOT NULL, templates BLOB NOT NULL)"""
    )


@JOURNAL()
def first_journal_tables(database: Database) -> None:
    database.execute("CREATE TABLE memory (id INTEGER PRIMARY KEY, memory BLOB NOT NULL)")
    database.execute(
        """CREATE TABLE incarnations (
            number INTEGER PRIMARY KEY, id BLOB NOT NULL, acknowledged INTEGER NOT NULL)"""
    )
    database.execute(
        """CREATE TABLE records (
            incarnation INTEGER, sequence INTEGER, running REAL NOT NULL, record BLOB NOT NULL,
            fingerprint BLOB NOT NULL, request BLOB, PRIMARY KEY (incarnation, sequence)) WITHOUT ROWID"""
    )
    database.execute(
        """CREATE TABLE failures (
            key BLOB PRIMARY KEY, failures INTEGER NOT NULL, failed_at REAL NOT NULL,
            unlock_time INTEGER NOT NULL) WITHOUT ROWID"""
    )
    database.execute(
        """CREATE TABLE traces (
            key BLOB, number INTEGER, model TEXT, sealed BLOB NOT NULL, PRIMARY KEY (key, number, model))"""
    )
    database.execute(
        """CREATE TABLE checkpoints (
            number INTEGER PRIMARY KEY, epoch BLOB NOT NULL, day INTEGER NOT NULL, signed BLOB NOT NULL,
            UNIQUE (epoch, day))"""
    )
