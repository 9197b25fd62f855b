"""A verification through the daemon and through the command, each beside its floor. Half a minute.

python benchmarks/verify_speed.py
"""

import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path
from statistics import median

from crowd import add_people, direct_edge, enrol_writers
from floors import DurableTable, bare_server, memory_mb, timed

from edgematch.matchers import make_template
from edgematch.samples import Sample
from edgematch.v1.admin_pb2 import PolicyChange
from edgematch_cli.fleet import temporary_fleet

WRITERS, ROUNDS, PEOPLE, STARTS, COMMANDS = 20, 50, 1000, 7, 30


def main():
    with temporary_fleet() as fleet, bare_server(fleet, with_tls=False) as (_, channel):
        writers, matcher = enrol_writers(fleet, WRITERS), fleet.operator.matcher("signature")
        stored = {
            name: make_template(matcher, [Sample(w.sign(n)) for n in range(5)]) for name, w in writers.items()
        }
        add_people(fleet, PEOPLE - WRITERS, lambda: stored["writer-0"])
        fleet.operator.change_policy(PolicyChange(lockout_failures=0))
        door = direct_edge(fleet, "door")
        door.start()
        fleet.wait_for_sync()
        print(f"idle edge with {PEOPLE:,} people: {memory_mb(door.process.pid):.0f} MB (target under 300)")

        table, echo = DurableTable(fleet.folder / "commits.db"), channel.unary_unary("/floor/echo")
        templates = {name: matcher.load(template) for name, template in stored.items()}
        jobs = {
            "daemon": lambda name, data: door.sensor.verify(name, Sample(data)),
            "call": lambda name, data: echo(data),
            "commit": lambda name, data: table.commit(data[:200]),
            "matcher": lambda name, data: matcher.compare(templates[name], matcher.extract(data)),
        }
        spent = {job: [] for job in jobs}
        for sample in [(name, w.sign(5 + n)) for n in range(ROUNDS) for name, w in writers.items()]:
            for job, work in jobs.items():
                spent[job].append(1000 * timed(partial(work, *sample)))
        ms = {job: median(times) for job, times in spent.items()}
        floor = ms["call"] + ms["commit"] + ms["matcher"]
        print(
            f"verify, median: {ms['daemon']:.2f} ms; call {ms['call']:.2f} + commit {ms['commit']:.2f}"
            f" + matcher {ms['matcher']:.2f} = {floor:.2f} ms:"
            f" {ms['daemon'] / floor:.2f}x (target within 1.5x)"
        )
        first_after_start(door, writers)
        whole_command(door, writers["writer-0"], fleet.folder / "probe.csv")


def first_after_start(door, writers):
    """Each attempt is by someone new and after a pause, as at a door, so only being first differs."""
    first, later = [], []
    for start in range(STARTS):
        door.stop()
        door.start()
        door.sensor.is_serving()
        for number, (name, writer) in enumerate(list(writers.items())[:5]):
            sample = Sample(writer.sign(1000 + start))
            time.sleep(0.2)
            (later if number else first).append(1000 * timed(partial(door.sensor.verify, name, sample)))
    print(f"first after a start: {median(first):.2f} ms; the next ones: {median(later):.2f} ms")


def whole_command(door, writer, file):
    command = [
        shutil.which("edgematch", path=Path(sys.executable).parent),
        "verify",
        "--edge",
        door.folder,
        "writer-0",
        file,
    ]
    ours, floor = [], []
    for attempt in range(COMMANDS):
        file.write_bytes(writer.sign(2000 + attempt))
        ours.append(1000 * timed(partial(subprocess.run, command, capture_output=True)))
        floor.append(1000 * timed(partial(subprocess.run, [sys.executable, "-c", "import grpc"], check=True)))
    ours, floor = median(ours), median(floor)
    print(
        f"`edgematch verify`: {ours:.0f} ms; import grpc: {floor:.0f} ms:"
        f" {ours / floor:.2f}x (target within 2x)"
    )


if __name__ == "__main__":
    main()
