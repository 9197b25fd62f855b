"""A new edge takes everyone, and answers meanwhile. Under a minute.

python benchmarks/capacity_people.py [PEOPLE]
"""

import itertools
import sys
import time
from functools import partial

import numpy as np
from crowd import EMBEDDING_BYTES, add_people, direct_edge, enrol_writers
from floors import memory_mb, naive_rate, timed

from edgematch import times
from edgematch.samples import Sample
from edgematch.v1.admin_pb2 import PolicyChange
from edgematch.v1.state_pb2 import Policy
from edgematch_cli.fleet import temporary_fleet

PAUSE_SECONDS, BETWEEN_LOOKS = 0.01, 20
BULK_SYNCS, SETTLING_SECONDS = 3, 3


def main(people):
    with temporary_fleet() as fleet:
        writers = enrol_writers(fleet, 20)
        fleet.operator.change_policy(PolicyChange(lockout_failures=0, template_update=Policy.OFF))
        busy = [direct_edge(fleet, f"busy-{number}") for number in range(BULK_SYNCS)]
        fleet.start_edges()
        fleet.wait_for_sync()
        for edge in busy:
            edge.stop()
        add_people(fleet, people)
        naive, head = naive_rate(fleet, EMBEDDING_BYTES), fleet.operator.status().revision

        attempts = [(name, Sample(w.sign(n))) for n in range(5, 105) for name, w in writers.items()]
        during, idle = [], []
        for edge in busy:
            edge.start()
            fresh, before = iter(attempts), len(during)
            while all(page["revision"] < head for page in edge.events("page_applied")):
                during += latencies(edge, fresh)
            time.sleep(SETTLING_SECONDS)
            for _ in range((len(during) - before) // BETWEEN_LOOKS):
                idle += latencies(edge, fresh)
            edge.stop()
            fleet.operator.revoke_edge(edge.name)
        slow, usual = np.percentile(during, 99), np.percentile(idle, 99)
        print(
            f"verifying during a bulk sync, 99th percentile of {len(during)}: {slow:.1f} ms"
            f" (median {np.median(during):.1f}); idle {usual:.1f} ms (median {np.median(idle):.1f}):"
            f" {slow / usual:.1f}x (target within 3x)"
        )

        new = direct_edge(fleet, "new")
        new.start()
        fleet.wait_for_sync(600)
        rate = people / seconds_to_take(new)
        print(
            f"a new edge takes {people:,}: {rate:,.0f} a second; naive {naive:,.0f}:"
            f" {rate / naive:.1f}x (target 15x)"
        )
        print(
            f"checking its whole cache: {timed(fleet.wait_for_sync):.1f} s;"
            f" it has {memory_mb(new.process.pid):.0f} MB"
        )
        for name, path in (
            ("edge", new.folder / "cache.db"),
            ("controller", fleet.controller.folder / "central.db"),
        ):
            print(f"on the {name}'s disk: {path.stat().st_size / people:,.0f} bytes a person")
        fleet.operator.erase("person-0")
        print(f"an erasure, until both confirm: {timed(partial(fleet.wait_for_sync, 600)):.1f} s")


def seconds_to_take(edge):
    start = edge.events("link_up")[0]["time"]
    return (
        times.parse_time(edge.events("page_applied")[-1]["time"]) - times.parse_time(start)
    ) / times.SECOND


def latencies(edge, attempts):
    spent = []
    for attempt in itertools.islice(attempts, BETWEEN_LOOKS):
        time.sleep(PAUSE_SECONDS)
        started = time.perf_counter()
        assert edge.sensor.verify(*attempt).comparisons
        spent.append(1000 * (time.perf_counter() - started))
    return spent


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
