"""A daemon as a child process, started by the command that users run."""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from edgematch.errors import EdgematchError

START_SECONDS, STOP_SECONDS = 120, 20


def free_address() -> str:
    # Below the kernel's own range, or an outgoing connection could take it while a daemon is stopped,
    # and above the last port that browsers refuse.
    while True:
        port = random.SystemRandom().randrange(11_000, 32_000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return f"127.0.0.1:{port}"


class Daemon:
    def __init__(self, role: str, folder: Path) -> None:
        self.role, self.folder = role, folder
        self.log_path = folder.with_name(f"{folder.name}.log")
        self.environment: dict[str, str] = {}
        self.process: subprocess.Popen[bytes] | None = None
        self._log_start = 0

    @property
    def running(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def start(self, *, wait: bool = True) -> None:
        with self.log_path.open("ab") as log:
            self._log_start = log.tell()
            self.process = subprocess.Popen(
                [sys.executable, "-m", "edgematch_cli", self.role, "run", str(self.folder)],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=os.environ | self.environment,
            )
        if wait:
            self.wait_until_started()

    def wait_until_started(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not self.events("started"):
            if not self.running or time.monotonic() > deadline:
                self.kill()
                raise EdgematchError(f"{self.folder.name} did not start: {self._output()[-2000:]}")
            time.sleep(0.02)

    def events(self, name: str) -> list[dict[str, Any]]:
        """Those with this name that it has logged since it was last started."""
        lines = self._output().split("\n")[:-1]
        return [json.loads(line) for line in lines if line.startswith("{") and f'"event": "{name}"' in line]

    def _output(self) -> str:
        with self.log_path.open("rb") as log:
            log.seek(self._log_start)
            return log.read().decode(errors="replace")

    def stop(self) -> int | None:
        """Returns the exit status."""
        self.send(signal.SIGTERM)
        try:
            return self.process.wait(STOP_SECONDS) if self.process else None
        except subprocess.TimeoutExpired:
            return self.kill()

    def kill(self) -> int | None:
        self.send(signal.SIGKILL)
        return self.process.wait() if self.process else None

    def send(self, number: int) -> None:
        if self.process:
            self.process.send_signal(number)
