"""Where a command writes its result."""

import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import IO

from edgematch.errors import BadInput
from edgematch.files import replacing


def open_output(path: Path, inputs: Iterable[Path] = ()) -> AbstractContextManager[IO[bytes]]:
    """A file that appears whole or not at all, and never in place of one of the command's inputs."""
    if path.exists() and not path.is_file():
        return path.open("wb")  # a pipe or a device must be written to, not replaced
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise BadInput(f"{path} is an input; choose another name for the output")
    target = path.resolve()
    if not os.access(target.parent, os.W_OK):
        raise BadInput(f"{path}: the folder does not exist, or cannot be written to")
    return replacing(target)
