"""A controller's folder, opened: its keys, its database and its matchers."""

import shutil
from contextlib import suppress
from pathlib import Path

from sqlalchemy import Connection, select

from edgematch import sqlite_files
from edgematch.certificates import Authority, identity_of, load_private
from edgematch.decision.pool import MatcherPool
from edgematch.errors import BadInput, StorageError
from edgematch.files import sole_use
from edgematch.models import Model, ModelStore
from edgematch.people import PeopleSealer
from edgematch.sealing import BrokenSeal, open_sealer
from edgematch_central.settings import load_settings
from edgematch_central.storage import tables
from edgematch_central.storage.database import open_database
from edgematch_central.storage.formats import BEFORE_UPGRADE, bring_up_to_date
from edgematch_central.storage.store import Store

AUTHORITY_CERTIFICATE, AUTHORITY_KEY = "authority.pem", "authority.key"
SERVER_CERTIFICATE, SERVER_KEY = "controller.pem", "controller.key"
MODELS_FOLDER = "models"
BACKUP_SCRATCH = ".backup."


class Controller:
    def __init__(self, folder: Path, *, create: bool = False) -> None:
        self.folder, self.settings = folder, load_settings(folder)
        self.authority = Authority(
            load_private((folder / AUTHORITY_KEY).read_bytes()), (folder / AUTHORITY_CERTIFICATE).read_bytes()
        )
        self.public_key = identity_of(self.authority.certificate).public_key
        self.sealer = open_sealer(folder)
        self.people = PeopleSealer(self.sealer)
        self.store = Store(open_database(folder, self.settings.database, create=create), self.authority.key)
        self.matchers = MatcherPool(_PublishedModels(folder / MODELS_FOLDER, self.store))
        try:
            bring_up_to_date(self.store.database, folder, create=create)
            if create:
                self.store.create_state()
            self._check_sealing_key()
        except BaseException:
            self.close()
            raise

    def _check_sealing_key(self) -> None:
        # Under another key everyone would look new, and be enrolled a second time.
        with self.store.read() as connection:
            some = connection.execute(select(tables.subjects.c.key, tables.subjects.c.sealed).limit(3)).all()
        for key, sealed in some:
            try:
                self.people.subject(key, sealed)
            except BrokenSeal:
                continue
            return
        if some:
            raise StorageError(f"the sealing key does not open the database of {self.folder}")

    def scrub(self) -> bool:
        """Leave no byte of a deleted person in the files. False if it has to be tried again."""
        self.matchers.forget_templates()
        for copy in self.folder.glob(BEFORE_UPGRADE.format("*")):
            sqlite_files.remove(copy)
        for scratch in self.folder.glob(f"{BACKUP_SCRATCH}*"):
            # Left by a backup that was killed, unless one still holds its lock.
            with suppress(BadInput, OSError), sole_use(scratch):
                shutil.rmtree(scratch)
        return self.store.database.scrub([tables.subjects, tables.templates])

    def close(self) -> None:
        self.store.database.close()


def stored_model(connection: Connection, matcher: str, version: str) -> bytes:
    models = tables.models.c
    chunks = (
        select(models.data).where(models.matcher == matcher, models.version == version).order_by(models.start)
    )
    return b"".join(connection.scalars(chunks))


class _PublishedModels(ModelStore):
    """Matchers read models from files, so one from the database is copied out on first use."""

    def __init__(self, folder: Path, store: Store) -> None:
        super().__init__(folder)
        self._store = store

    def find(self, matcher: str, version: str | None = None) -> Model | None:
        if version is not None and super().find(matcher, version) is None:
            with self._store.read() as connection:
                data = stored_model(connection, matcher, version)
            if data:
                self.install(matcher, data, make_current=False)
        return super().find(matcher, version)
