"""Edges under load while daemons are killed and links cut at random; then the books must balance.

    python benchmarks/soak.py [--edges 5] [--faults 500] [--people 200] [--outage 130] [--seed 1]

The full size takes about 15 minutes on two cores. It exits 1 if an answer is missing from the
log or is there twice, if any cache differs, or if an edge takes over 10 s to get back in sync.
"""

import argparse
import itertools
import random
import sqlite3
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

from edgematch.audit.checker import check_log
from edgematch.audit.records import Logged
from edgematch.certificates import identity_of
from edgematch.errors import EdgematchError, Unreachable
from edgematch.operator_client import Operator
from edgematch.samples import PIN, Sample
from edgematch.v1.admin_pb2 import Details, LogQuery
from edgematch.v1.log_pb2 import Checkpoint
from edgematch_cli.fleet import Daemon, EdgeProcess, Fleet

PROMISED_SECONDS = 10
MEAN_SECONDS_BETWEEN_FAULTS = 0.7
FAULTS = {"kill an edge": 30, "kill the controller": 8, "cut a link": 37, "silence a link": 25}


class Load:
    """A client at each edge, and an operator who keeps changing people. PINs leave the CPU to sync."""

    def __init__(self, fleet: Fleet, people: int) -> None:
        self.fleet, self.done = fleet, threading.Event()
        self.pins: dict[str, Sample] = {}
        self.answers: list[tuple[str, str, bool, str]] = []
        self.retried = self.changes = 0
        self._ids = [f"person {number}" for number in range(people)]
        for subject in self._ids:
            self._add(fleet.operator, subject)
        self._threads = [threading.Thread(target=self._ask, args=[edge]) for edge in fleet.edges]
        self._threads.append(threading.Thread(target=self._change))

    def __enter__(self) -> None:
        for thread in self._threads:
            thread.start()

    def __exit__(self, *exception: object) -> None:
        self.done.set()
        for thread in self._threads:
            thread.join()

    def _add(self, operator: Operator, subject: str) -> None:
        operator.put([Details(id=subject)])
        self.pins[subject] = Sample(operator.issue_pin(subject, 86400).code.encode(), PIN)

    def _ask(self, edge: EdgeProcess) -> None:
        chance = random.Random(edge.name)
        for number in itertools.count():
            subject = chance.choice(self._ids)
            pin = self.pins[subject]
            for attempt in itertools.count():
                if self.done.wait(0.1 if attempt else 0.02):
                    return
                with suppress(Unreachable):
                    answer = edge.sensor.verify(subject, pin, request_id=str(number))
                    self.answers.append((answer.transaction, edge.name, answer.accepted, answer.reason))
                    self.retried += attempt > 0
                    break

    def _change(self) -> None:
        chance = random.Random(0)
        with Operator(self.fleet.profile, timeout=10) as operator:
            while not self.done.wait(0.2):
                subject, action = chance.choice(self._ids), chance.random()
                # The controller may be dead, or the person just erased.
                with suppress(EdgematchError):
                    if action < 0.1:
                        operator.erase(subject)
                    elif action < 0.3:
                        operator.suspend(subject)
                    elif action < 0.6:
                        operator.resume(subject)
                    else:
                        self._add(operator, subject)
                    self.changes += 1


def make_trouble(fleet: Fleet, count: int, chance: random.Random) -> Counter[str]:
    """Only what is up and running is hurt, so that every fault counted is a real one."""
    done, starting = Counter[str](), set[Daemon]()
    mend_at: dict[EdgeProcess, float] = {}
    while done.total() < count or starting or mend_at:
        time.sleep(chance.expovariate(1 / MEAN_SECONDS_BETWEEN_FAULTS))
        for daemon in [fleet.controller, *fleet.edges]:
            if not daemon.running:
                sys.exit(f"{daemon.folder.name} died by itself:\n{daemon.log_path.read_text()[-3000:]}")
            if daemon in starting and daemon.events("started"):
                daemon.wait_until_started()
                starting.remove(daemon)
        for edge in [edge for edge, due in mend_at.items() if due < time.monotonic()]:
            edge.link.restore()
            del mend_at[edge]
        (fault,), edge = chance.choices(list(FAULTS), list(FAULTS.values())), chance.choice(fleet.edges)
        victim = fleet.controller if fault == "kill the controller" else edge
        if done.total() == count or victim in starting or ("link" in fault and edge in mend_at):
            continue
        if "link" in fault:
            edge.link.cut() if fault == "cut a link" else edge.link.silence()
            mend_at[edge] = time.monotonic() + chance.expovariate(1 / 2)
        else:
            victim.kill()
            victim.start(wait=False)
            starting.add(victim)
        done[fault] += 1
    return done


def seconds_to_recover(fleet: Fleet, outage: float) -> dict[str, list[float]]:
    """Links come back one by one, so that each meets its edge at another point of the retry cycle."""
    fleet.wait_for_sync()
    kinds = dict(zip(fleet.edges, itertools.cycle(["silent", "cut"]), strict=False))
    for edge, kind in kinds.items():
        edge.link.cut() if kind == "cut" else edge.link.silence()
    fleet.operator.put([Details(id="added in the outage")])
    time.sleep(outage)
    seconds: dict[str, list[float]] = {"cut": [], "silent": []}
    for edge, kind in kinds.items():
        edge.link.restore()
        started = time.monotonic()
        while not any(each.name == edge.name and each.in_sync for each in fleet.operator.status().edges):
            if time.monotonic() - started > 12 * PROMISED_SECONDS:
                break
            time.sleep(0.02)
        seconds[kind].append(time.monotonic() - started)
    return seconds


def held(edge: EdgeProcess) -> tuple[set[bytes], set[bytes]]:
    with closing(sqlite3.connect(edge.folder / "cache.db")) as cache:
        keys, denials = (
            {value for (value,) in cache.execute(query)}
            for query in ("SELECT key FROM subjects", "SELECT payload FROM denials")
        )
    return keys, denials


def balance(fleet: Fleet, load: Load) -> dict[str, int]:
    """Counts of what must not happen."""
    operator, result = fleet.operator, fleet.operator.wait_for_sync(120)
    records = list(map(Logged.of, operator.log_rows(LogQuery(kinds=["decision"]))))
    logged = Counter((r.transaction, r.entry.edge, r.record.accepted, r.record.reason) for r in records)
    head, people = operator.log_head(), {person.key for person in operator.people()}
    rows = operator.log_rows(LogQuery(end=Checkpoint.FromString(head.checkpoint.payload).size, evidence=True))
    findings = check_log(identity_of(operator.profile.authority).public_key, head, rows)
    print(f"the log verifies: {findings.records} records, of which {len(records)} decisions")
    logs = "".join(path.read_text() for path in fleet.folder.glob("*.log"))
    expected = people, held(fleet.edges[0])[1]
    return {
        "answers missing from the log": sum(answer not in logged for answer in load.answers),
        "answers logged twice": len(records) - len({record.transaction for record in records}),
        "records quarantined or lost": findings.quarantined + findings.missing,
        "edges not in sync": len(result.unconfirmed),
        "caches that differ": sum(held(edge) != expected for edge in fleet.edges),
        "caches that needed repair": logs.count('"cache_damaged"') + logs.count('"cache_discarded"'),
        "tracebacks": logs.count("Traceback"),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for name, default in {"edges": 5, "faults": 500, "people": 200, "outage": 130, "seed": 1}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, Fleet(Path(folder)) as fleet:
        for number in range(options.edges):
            fleet.add_edge(f"edge {number}", delay=0.005)
        load, started = Load(fleet, options.people), time.monotonic()
        with load:
            faults = make_trouble(fleet, options.faults, random.Random(options.seed))
        print(f"{faults.total()} faults in {time.monotonic() - started:.0f} s: {dict(faults)}")
        accepted = sum(answer[2] for answer in load.answers)
        print(f"{len(load.answers)} answers ({accepted} accepts, {load.retried} after a retry)")
        print(f"{load.changes} changes by the operator")
        wrong = balance(fleet, load)
        for what, count in wrong.items():
            print(f"{what}: {count} (must be 0)", flush=True)
        recovery = seconds_to_recover(fleet, options.outage)
        for kind, seconds in recovery.items():
            each = ", ".join(f"{value:.1f}" for value in seconds)
            print(f"back in sync after {options.outage} s {kind}: {each} s (at most {PROMISED_SECONDS})")
    sys.exit(any(wrong.values()) or max(itertools.chain(*recovery.values())) > PROMISED_SECONDS)


if __name__ == "__main__":
    main()
