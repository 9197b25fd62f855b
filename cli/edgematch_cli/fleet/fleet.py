"""A whole fleet in one folder."""

import json
import shutil
import signal
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from edgematch.errors import EdgematchError
from edgematch.operator_client import Operator
from edgematch.sensor_client import Sensor
from edgematch_central.setup import PROFILE_FILE, initialise
from edgematch_cli.fleet.link import Link
from edgematch_cli.fleet.process import Daemon, free_address
from edgematch_edge.joining import join
from edgematch_edge.settings import SETTINGS_FILE


class EdgeProcess(Daemon):
    def __init__(self, name: str, folder: Path, link: Link) -> None:
        super().__init__("edge", folder)
        self.name, self.link = name, link
        self.sensor = Sensor(folder)

    def wait_until_started(self) -> None:
        super().wait_until_started()
        # The old channel may be backing off after failed calls. Other threads may still be using it.
        self.sensor = Sensor(self.folder)

    def configure(self, old: str, new: str) -> None:
        """Change edge.toml, for the next start. With nothing for `old`, `new` is added at the end."""
        _rewrite(self.folder / SETTINGS_FILE, old, new)


def _rewrite(path: Path, old: str, new: str) -> None:
    text = path.read_text()
    if old not in text:
        raise EdgematchError(f"{path} does not have {old!r}")
    path.write_text(text.replace(old, new) if old else f"{text}\n{new}\n")


@contextmanager
def temporary_fleet(database: str | None = None) -> Iterator["Fleet"]:
    """For a command's main thread: nothing is left running or on disk, even if it is told to stop."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with TemporaryDirectory(prefix="edgematch-") as folder, Fleet(Path(folder), database) as fleet:
        yield fleet


class Fleet:
    """Use it in a `with`, which starts the controller, and stops every process on the way out."""

    def __init__(self, folder: Path, database: str | None = None) -> None:
        self.folder, self.address = folder, free_address()
        self.controller = Daemon("central", folder / "central")
        self.profile = self.controller.folder / PROFILE_FILE
        self.edges: list[EdgeProcess] = []
        self.replicas: dict[str, Daemon] = {}
        self._open = ExitStack()
        initialise(self.controller.folder, self.address, database=database)
        self.operator = self._open.enter_context(Operator(self.profile))

    def add_edge(
        self, name: str, *, delay: float = 0, central_matching: bool = False, start: bool = True
    ) -> EdgeProcess:
        """Each edge reaches the controller over a `link` of its own."""
        folder, link = self.folder / f"edge-{len(self.edges) + 1}", Link(self.address, delay)
        self._open.callback(link.close)
        join(folder, self.operator.invite(name, central_matching=central_matching).code)
        edge = EdgeProcess(name, folder, link)
        edge.configure(json.dumps([self.address]), json.dumps([link.address, *self.replicas]))
        self.edges.append(edge)
        if start:
            edge.start()
        return edge

    def start_edges(self) -> None:
        """All that are not running, at once."""
        stopped = [edge for edge in self.edges if not edge.running]
        for edge in stopped:
            edge.start(wait=False)
        for edge in stopped:
            edge.wait_until_started()

    def add_replica(self) -> Daemon:
        """Another controller on the same PostgreSQL. Edges that are added later know of both."""
        replica, address = (
            Daemon("central", self.folder / f"central-{len(self.replicas) + 2}"),
            free_address(),
        )
        shutil.copytree(self.controller.folder, replica.folder)
        _rewrite(replica.folder / "central.toml", f'listen = "{self.address}"', f'listen = "{address}"')
        _rewrite(self.profile, f'"{self.address}"', f'"{self.address}", "{address}"')
        self.replicas[address] = replica
        replica.start()
        self.operator = self._open.enter_context(Operator(self.profile))
        return replica

    def wait_for_sync(self, timeout: float = 90) -> None:
        result = self.operator.wait_for_sync(timeout)
        if not result.in_sync:
            raise EdgematchError(f"not in sync after {timeout:g} s: {result.status}")

    def __enter__(self) -> Self:
        try:
            self.controller.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        daemons = [*self.edges, self.controller, *self.replicas.values()]
        for daemon in daemons:
            daemon.send(signal.SIGTERM)
        for daemon in daemons:
            daemon.stop()
        for edge in self.edges:
            edge.sensor.close()
        self._open.close()
