"""Files that must survive a power cut, and folders that only one process may use."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from edgematch.errors import BadInput


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """A file, readable by its owner alone, that takes the place of `path` whole or not at all."""
    descriptor, temporary = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        Path(temporary).replace(path)
    finally:
        Path(temporary).unlink(missing_ok=True)
    flush(path.parent)


def flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write_private(path: Path, data: bytes) -> None:
    with replacing(path) as file:
        file.write(data)


@contextmanager
def sole_use(folder: Path) -> Iterator[None]:
    """Hold the folder's lock, which the kernel frees however this process ends."""
    with (folder / "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadInput(f"another edgematch daemon is already running in {folder}") from None
        yield


@contextmanager
def new_folder(folder: Path) -> Iterator[None]:
    """An empty private folder, which is left as it was found if filling it fails."""
    existed = folder.exists()
    if existed and any(entry.name != "lost+found" for entry in folder.iterdir()):
        raise BadInput(f"{folder} already exists and is not empty")
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    try:
        yield
    except BaseException:
        for entry in folder.iterdir():
            if not entry.is_dir():
                entry.unlink()
            elif entry.name != "lost+found":
                shutil.rmtree(entry)
        if not existed:
            folder.rmdir()
        raise
