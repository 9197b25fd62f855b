"""A real edge uploads a long journal; the log is then searched, checked and exported.

Everything is measured at a tenth of the size and again in full. About ten minutes, and 6 GB of disk.

python benchmarks/capacity_log.py [RECORDS]
"""

import os
import subprocess
import sys
import time
from contextlib import closing, suppress
from functools import partial

import numpy as np
from crowd import AT_ONCE, add_people, decision, direct_edge
from floors import memory_mb, naive_rate, timed

from edgematch import times
from edgematch.v1.admin_pb2 import LogQuery
from edgematch_cli.fleet import temporary_fleet
from edgematch_edge.edge import Edge
from edgematch_edge.journal import Note

PEOPLE = 100_000
RECORDS_AN_HOUR = 2000


def main(records):
    with temporary_fleet() as fleet:
        keys, door = add_people(fleet, min(PEOPLE, records // 10)), direct_edge(fleet, "door")
        door.start()
        fleet.wait_for_sync(600)
        naive, tenth = naive_rate(fleet, 150), records // 10
        first_time = times.now() - records * times.HOUR * times.SECOND // RECORDS_AN_HOUR
        rates, stages = [], []
        for stage in (range(tenth), range(tenth, records)):
            door.stop()
            fill_journal(
                door,
                keys,
                [first_time + number * times.HOUR * times.SECOND // RECORDS_AN_HOUR for number in stage],
            )
            rates += upload(fleet, door, len(stage), records // 20)
            stages.append(look_up(fleet, door, first_time) | read_whole(fleet))
        rate = len(rates) / sum(1 / each for each in rates)
        print(
            f"upload of {records:,}: {rate:,.0f} a second; naive {naive:,.0f}:"
            f" {rate / naive:.1f}x (target 15x)"
        )
        print(
            f"the last twentieth against the first: {rates[0] / rates[-1]:.2f}x slower (target within 1.5x)"
        )
        print(f"{'':28}{tenth:>12,}{records:>12,}")
        for name, small in stages[0].items():
            print(f"{name:28}{small:12.2f}{stages[1][name]:12.2f}{stages[1][name] / small:8.2f}x")
        for name, path in (
            ("edge", door.folder / "journal.db"),
            ("controller", fleet.controller.folder / "central.db"),
        ):
            print(f"on the {name}'s disk: {path.stat().st_size / records:,.0f} bytes a record")
        print(f"the controller's most memory: {memory_mb(fleet.controller.process.pid, 'VmHWM'):.0f} MB")


def fill_journal(door, keys, moments):
    with closing(Edge(door.folder)) as edge:
        for start in range(0, len(moments), 10 * AT_ONCE):
            # Long enough ago that no request among them could still be sent again.
            running = edge.clock.running() - 3600
            edge.journal.append_many(
                [Note(decision(keys, each), running) for each in moments[start : start + 10 * AT_ONCE]]
            )


def upload(fleet, door, count, step):
    """Records a second, in each stretch of `step`."""

    def log_size():
        return next(fleet.operator.log_pages(LogQuery(end=0))).log_size

    before, seen = log_size(), []
    door.start()
    while not seen or seen[-1][1] < count:
        if done := log_size() - before:
            seen.append((time.perf_counter(), done))
        time.sleep(0.2)
    fleet.wait_for_sync(600)
    moments, counts = zip(*seen, strict=True)
    marks = np.linspace(counts[0], counts[-1], count // step + 1)
    return list(np.diff(marks) / np.diff(np.interp(marks, counts, moments)))


def command(fleet, *arguments):
    """Returns its most memory, in MB."""
    line = [sys.executable, "-m", "edgematch_cli", "--profile", fleet.profile, *arguments]
    child = subprocess.Popen(line, stdout=subprocess.DEVNULL)
    most = 0
    while not (ended := os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)):
        with suppress(StopIteration):
            most = memory_mb(child.pid, "VmHWM")
        time.sleep(0.005)
    assert child.wait() == 0, (arguments, ended)
    return most


def look_up(fleet, door, first_time):
    hour = ["--since", times.iso(first_time), "--until", times.iso(times.after(first_time, times.HOUR))]
    jobs = {
        "audit list, one person (s)": partial(command, fleet, "audit", "list", "--subject", "person-7"),
        "audit list, one hour (s)": partial(command, fleet, "audit", "list", *hour),
        "sync status (s)": partial(command, fleet, "sync", "status"),
    }
    seconds = {name: min(timed(job) for _ in range(5)) for name, job in jobs.items()}
    return seconds | {"an edge's start (s)": min((door.stop(), timed(door.start))[1] for _ in range(3))}


def read_whole(fleet):
    figures, output = {}, fleet.folder / "log.csv"
    for name, arguments in {
        "audit verify": ["audit", "verify"],
        "audit export": ["audit", "export", output],
    }.items():
        started = time.perf_counter()
        figures[f"{name} (MB)"] = command(fleet, *arguments)
        figures[f"{name} (s)"] = time.perf_counter() - started
    output.unlink()
    return figures


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 5_000_000)
