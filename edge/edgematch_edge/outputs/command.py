"""Running a program on a decision. Values go in its environment; no shell ever sees them."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

from edgematch.errors import BadInput
from edgematch_edge.outputs.event import Event, OutputFailed
from edgematch_edge.settings import CommandSettings

GRACE_SECONDS = 1

# The daemon's own environment may hold passphrases, and the way to its key.
_INHERITED = ("PATH", "HOME", "USER", "LANG", "LC_ALL", "TZ")


class Command:
    # A relay's script often sleeps while the door is open, and the next person must not wait for it.
    threads = 8

    def __init__(self, settings: CommandSettings, folder: Path) -> None:
        name, *arguments = settings.command
        program = shutil.which(folder.absolute() / name if "/" in name else name)
        if program is None:
            raise BadInput(f"{name!r} is not a program that this user can run")
        self._arguments, self._folder, self._timeout = [program, *arguments], folder, settings.timeout_seconds
        self._inherited = {name: os.environ[name] for name in _INHERITED if name in os.environ}

    def act(self, event: Event) -> None:
        values = {
            f"EDGEMATCH_{name.upper()}": str(int(value)) if isinstance(value, bool) else value
            for name, value in event.fields().items()
        }
        try:
            # What it prints may name people, so it stays out of the edge's log.
            process = subprocess.Popen(
                self._arguments,
                cwd=self._folder,
                env=self._inherited | values,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        except OSError as error:
            raise OutputFailed(f"cannot start the command: {error.strerror}") from None
        try:
            status = process.wait(self._timeout)
        except subprocess.TimeoutExpired:
            _stop(process)
            raise OutputFailed(f"stopped the command after {self._timeout:g} s") from None
        if status:
            raise OutputFailed(f"the command ended with status {status}")

    def tend(self) -> bool:
        return False


def _stop(process: subprocess.Popen[bytes]) -> None:
    """With its children. It is asked first, so that it can let go of the relay."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.wait(GRACE_SECONDS)
