"""A controller's whole folder in one encrypted file, and back."""

import io
import shutil
import tarfile
import tempfile
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from sqlalchemy import delete, update

from edgematch import times
from edgematch.audit.chain import Kind, restore_name
from edgematch.errors import BadInput
from edgematch.files import new_folder, replacing, sole_use
from edgematch.sealing import KEY_FILE, key_path
from edgematch_central.controller import BACKUP_SCRATCH, MODELS_FOLDER, Controller
from edgematch_central.moving import move
from edgematch_central.passphrase import Decrypting, Encrypting
from edgematch_central.settings import load_settings, set_database
from edgematch_central.setup import ON_THE_HOST
from edgematch_central.storage import tables
from edgematch_central.storage.database import DATABASE_FILE
from edgematch_central.storage.formats import snapshot


class Restored(NamedTuple):
    restore: str
    """The name by which an auditor accepts this restore."""
    backup_time: int
    records: int
    voided: int


def back_up(folder: Path, file: Path, passphrase: str) -> None:
    if folder.resolve() in file.resolve().parents:
        raise BadInput("put the backup outside the controller's folder, where an erasure could not reach it")
    with (
        closing(Controller(folder)) as central,
        replacing(file) as output,
        Encrypting(output, passphrase) as sealed,
    ):
        with central.store.write(ON_THE_HOST) as write:
            details = {"file": file.name, "started": times.iso(write.time)}
            write.record(Kind.BACKUP, b"", **details)
            write.checkpoint()
            revision = write.state.revision
        with (
            tempfile.TemporaryDirectory(dir=folder, prefix=BACKUP_SCRATCH) as scratch,
            sole_use(Path(scratch)),
        ):
            copy = Path(scratch) / DATABASE_FILE
            snapshot(central.store.database, copy)
            with central.store.write(ON_THE_HOST) as write:
                if write.state.revision != revision:
                    # Whoever was added meanwhile may be in it, and an erasure's receipt must say so.
                    write.record(Kind.BACKUP, b"", **details)
            contents = {path.name: path for path in folder.iterdir() if _belongs_in_backup(path)}
            with tarfile.open(fileobj=sealed, mode="w|", dereference=True) as archive:
                for name, path in (contents | {DATABASE_FILE: copy, KEY_FILE: key_path(folder)}).items():
                    archive.add(path, name)


def _belongs_in_backup(path: Path) -> bool:
    # The models are in the database, of which the backup has a snapshot.
    rebuilt = path.name in ("lock", "lost+found", MODELS_FOLDER) or path.suffix in (
        ".db",
        ".db-wal",
        ".db-shm",
    )
    return not rebuilt and not path.name.startswith(".") and (path.is_file() or path.is_dir())


def restore(file: Path, folder: Path, passphrase: str, database: str | None = None) -> Restored:
    with file.open("rb") as source, new_folder(folder):
        plain = io.BufferedReader(Decrypting(source, passphrase))
        with tarfile.open(fileobj=plain, mode="r|") as archive:
            for member in archive:
                _unpack(archive, member, folder)
        # Only the last chunk proves that the file is whole.
        plain.read()
        if load_settings(folder).database:
            set_database(folder, None)
        with closing(Controller(folder)) as central:
            restored = _start_new_epoch(central)
        if database:
            move(folder, database)
        return restored


def _unpack(archive: tarfile.TarFile, member: tarfile.TarInfo, folder: Path) -> None:
    # By hand, as Debian 12's Python has no extraction filters.
    path = folder / member.name
    if folder.resolve() not in path.resolve().parents or not (member.isdir() or member.isfile()):
        raise BadInput(f"the backup holds {member.name!r}, which is no part of a controller's folder")
    if content := archive.extractfile(member):
        with replacing(path) as file:
            shutil.copyfileobj(content, file)
    else:
        path.mkdir(0o700)


def _start_new_epoch(central: Controller) -> Restored:
    with central.store.write(ON_THE_HOST) as write:
        execute, kept = write.connection.execute, write.state.last_checkpoint()
        # Any of these may have been used since the backup.
        voided = sum(execute(delete(table)).rowcount for table in (tables.invitations, tables.tickets))
        execute(update(tables.edges).values(incarnation=None))
        surviving = write.state.log_size
        write.start_epoch()
        write.record(Kind.RESTORE, surviving_records=surviving, backup=times.iso(kept.time))
        write.checkpoint()
        return Restored(restore_name(write.state.last_checkpoint().root), kept.time, surviving, voided)
