"""A real PostgreSQL server of our own, on a loopback port."""

import itertools
import os
import shutil
import signal
import subprocess
import tempfile
import time
from pathlib import Path


class Postgres:
    @staticmethod
    def programs():
        found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
        return found and Path(found).resolve().parent

    def __enter__(self):
        from edgematch_cli.fleet import free_address

        self.folder, self.address = Path(tempfile.mkdtemp(prefix="postgres-")), free_address()
        self._numbers = itertools.count()
        # PostgreSQL refuses to run as root.
        self._as = {"user": "nobody", "cwd": "/"} if os.geteuid() == 0 else {}
        if self._as:
            shutil.chown(self.folder, "nobody")
        command = [
            self.programs() / "initdb",
            "-D",
            self.folder,
            "-U",
            "edgematch",
            "-E",
            "UTF8",
            "--no-locale",
        ]
        subprocess.run([*command, "--auth=trust", "--no-sync"], check=True, capture_output=True, **self._as)
        self.start()
        return self

    def start(self):
        import psycopg

        host, port = self.address.split(":")
        command = [self.programs() / "postgres", "-D", self.folder, "-h", host, "-p", port, "-k", ""]
        self._process = subprocess.Popen(command, stderr=subprocess.DEVNULL, **self._as)
        deadline = time.monotonic() + 60
        while True:
            try:
                return self.connect().close()
            except psycopg.OperationalError:
                if time.monotonic() > deadline or self._process.poll() is not None:
                    raise
                time.sleep(0.05)

    def crash(self):
        """No checkpoint and no goodbye: the next start recovers from the write-ahead log."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    def connect(self, url=None):
        import psycopg

        return psycopg.connect(url or f"postgresql://edgematch@{self.address}/postgres", autocommit=True)

    def new_database(self):
        name = f"fleet{next(self._numbers)}"
        with self.connect() as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"postgresql://edgematch@{self.address}/{name}"

    def __exit__(self, *exception):
        self.crash()
        shutil.rmtree(self.folder)
