"""A thousand light edges on one controller: a suspension reaches them all, and they all come back at once.

About two minutes. With --postgresql, on a server that this starts.

python benchmarks/capacity_fleet.py [EDGES] [--postgresql]
"""

import asyncio
import gc
import resource
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psutil
from crowd import add_people
from floors import bare_server, memory_mb, timed
from light_edges import LightEdge

from edgematch.v1.admin_pb2 import LogQuery
from edgematch_cli.fleet import temporary_fleet

ROUNDS, PEOPLE, BACKLOG, IDLE_SECONDS = 7, 50, 200, 10


async def measure(fleet, count):
    operator, keys = fleet.operator, add_people(fleet, PEOPLE)
    empty = memory_mb(fleet.controller.process.pid)
    edges = [LightEdge(fleet.address) for _ in range(count)]
    for number, edge in enumerate(edges):
        await edge.join(operator.invite(f"edge-{number}").code)
    gc.disable()

    with bare_server(fleet, with_tls=True) as (address, channel):
        listening = []
        for edge in edges:
            listening.append(
                asyncio.create_task(edge.listen_to_bare_server(address, connected := asyncio.Event()))
            )
            await connected.wait()
        bare = [
            await spread(edges, lambda: channel.unary_unary("/floor/shout")(bytes(140)))
            for _ in range(ROUNDS)
        ]
        await cancel(listening)

    running = [asyncio.create_task(edge.run()) for edge in edges]
    await converge(fleet, count)
    controller = psutil.Process(fleet.controller.process.pid)
    controller.cpu_percent()
    await asyncio.sleep(IDLE_SECONDS)
    memory = memory_mb(controller.pid)
    print(
        f"{count:,} idle edges: {controller.cpu_percent():.0f}% of a core,"
        f" {memory:.0f} MB ({1000 * (memory - empty) / count:.0f} kB each)"
    )
    ours = [await spread(edges, lambda n=n: operator.suspend(f"person-{n}")) for n in range(ROUNDS)]
    ours, bare = np.median(ours), np.median(bare)
    print(
        f"a suspension, 99th percentile: {ours:.0f} ms; bare fan-out {bare:.0f} ms:"
        f" {ours / bare:.1f}x (target within 3x)"
    )

    await cancel(running)
    for edge in edges:
        edge.decide(BACKLOG, keys)
        edge.connections = 0
    operator.suspend(f"person-{ROUNDS}")
    running, started = [asyncio.create_task(edge.run()) for edge in edges], time.perf_counter()
    slowest = await converge(fleet, count)
    seconds = time.perf_counter() - started
    await cancel(running)
    logged = sum(len(page.rows) for page in operator.log_pages(LogQuery(kinds=["decision"])))
    print(
        f"all reconnect with {BACKLOG} records each: in sync after {seconds:.1f} s and"
        f" {sum(edge.connections for edge in edges):,} connections; {logged:,} of {count * BACKLOG:,} logged;"
        f" slowest `sync status` {slowest:.2f} s;"
        f" at most {memory_mb(controller.pid, 'VmHWM'):.0f} MB (target under 1,000)"
    )


async def spread(edges, trigger):
    """The 99th percentile, in ms, from the operator's call to an edge's hearing of it."""
    await asyncio.sleep(1.5)
    started = time.monotonic()
    await asyncio.to_thread(trigger)
    async with asyncio.timeout(60):
        while any(edge.heard_at < started for edge in edges):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    return 1000 * np.percentile([edge.heard_at - started for edge in edges], 99)


async def converge(fleet, count):
    """Returns the longest that an operator waited for an answer meanwhile."""
    statuses, slowest = [], 0.0
    async with asyncio.timeout(600):
        while not statuses or sum(edge.in_sync for edge in statuses[-1].edges) < count:
            await asyncio.sleep(0.5)
            slowest = max(
                slowest, await asyncio.to_thread(timed, lambda: statuses.append(fleet.operator.status()))
            )
    return slowest


async def cancel(tasks):
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


def main(arguments):
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with ExitStack() as stack:
        database = None
        if "--postgresql" in arguments:
            sys.path.append(str(Path(__file__).parents[1] / "tests"))
            from postgres import Postgres

            database = stack.enter_context(Postgres()).new_database()
        count = next((int(each) for each in arguments if each.isdecimal()), 1000)
        asyncio.run(measure(stack.enter_context(temporary_fleet(database)), count))


if __name__ == "__main__":
    main(sys.argv[1:])
