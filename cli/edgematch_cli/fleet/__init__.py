"""A controller and edges as real processes on this host, for the demo, simulations, tests and benchmarks."""

from edgematch_cli.fleet.fleet import EdgeProcess, Fleet, temporary_fleet
from edgematch_cli.fleet.link import Link
from edgematch_cli.fleet.process import Daemon, free_address

__all__ = ["Daemon", "EdgeProcess", "Fleet", "Link", "free_address", "temporary_fleet"]
