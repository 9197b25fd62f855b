"""One workload put to a fleet that matches at its edges, and to one that matches centrally."""

import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from edgematch.samples import Sample
from edgematch.v1.admin_pb2 import LogQuery, PolicyChange
from edgematch.v1.state_pb2 import Policy
from edgematch_cli.fleet.cast import Cast
from edgematch_cli.fleet.fleet import EdgeProcess, Fleet, temporary_fleet


class Workload(NamedTuple):
    edges: int
    rate: float
    """Attempts a second at each edge."""
    seconds: float
    outage_seconds: float
    delay_seconds: float
    """Each way."""

    def attempts(self, seconds: float) -> int:
        """At each edge."""
        return max(round(self.rate * seconds), 1)

    def total(self) -> int:
        return self.edges * (self.attempts(self.seconds) + self.attempts(self.outage_seconds))


class Measured(NamedTuple):
    bytes_per_decision: float
    """Both ways, with the link up: TLS, heartbeats and the journal included."""
    bytes_to_set_up: float
    """Per edge, before the first attempt."""
    latency_median_ms: float
    latency_p99_ms: float
    served_in_outage: float
    controller_cpu_ms_per_decision: float | None
    decisions: int
    logged: int


class _Attempt(NamedTuple):
    seconds: float
    compared: bool


_Script = list[tuple[str, Sample]]


def measure(
    cast: Cast, workload: Workload, central_matching: bool, advance: Callable[[int], None]
) -> Measured:
    script = [(trial.subject, trial.sample()) for trial in cast.trials[: workload.total()]]
    linked = workload.edges * workload.attempts(workload.seconds)
    with temporary_fleet() as fleet:
        _set_up(fleet, cast, workload, central_matching)
        bytes_before, cpu_before = _bytes_carried(fleet), _cpu_seconds(fleet)
        attempts = _play(fleet, script[:linked], workload.rate, advance)
        while any(edge.records_waiting for edge in fleet.operator.status().edges):
            time.sleep(0.2)
        carried, cpu = _bytes_carried(fleet) - bytes_before, _cpu_seconds(fleet)
        for edge in fleet.edges:
            edge.link.cut()
        in_outage = _play(fleet, script[linked:], workload.rate, advance)
        for edge in fleet.edges:
            edge.link.restore()
        fleet.wait_for_sync()
        logged = sum(1 for _ in fleet.operator.log_rows(LogQuery(kinds=["decision"])))
    median, slow = np.percentile([1000 * attempt.seconds for attempt in attempts], [50, 99])
    return Measured(
        bytes_per_decision=carried / len(attempts),
        bytes_to_set_up=bytes_before / workload.edges,
        latency_median_ms=float(median),
        latency_p99_ms=float(slow),
        served_in_outage=sum(attempt.compared for attempt in in_outage) / len(in_outage),
        controller_cpu_ms_per_decision=None
        if cpu is None or cpu_before is None
        else 1000 * (cpu - cpu_before) / len(attempts),
        decisions=len(attempts) + len(in_outage),
        logged=logged,
    )


def _set_up(fleet: Fleet, cast: Cast, workload: Workload, central_matching: bool) -> None:
    # In so short a run, everyone's first update would swamp the traffic that is being compared.
    fleet.operator.change_policy(PolicyChange(template_update=Policy.OFF))
    for subject, draws in cast.enrolments.items():
        fleet.operator.enrol(subject, cast.matcher, [draw() for draw in draws])
    for number in range(workload.edges):
        fleet.add_edge(
            f"edge-{number + 1}", delay=workload.delay_seconds, central_matching=central_matching, start=False
        )
    fleet.start_edges()
    fleet.wait_for_sync()


def _play(fleet: Fleet, script: _Script, rate: float, advance: Callable[[int], None]) -> list[_Attempt]:
    count, start = len(fleet.edges), time.perf_counter()
    with ThreadPoolExecutor(count) as sensors:
        # Staggered, as people at different doors do not arrive in step.
        plays = [
            sensors.submit(_sense, edge, script[number::count], start + number / count / rate, rate, advance)
            for number, edge in enumerate(fleet.edges)
        ]
        return [attempt for play in plays for attempt in play.result()]


def _sense(
    edge: EdgeProcess, script: _Script, start: float, rate: float, advance: Callable[[int], None]
) -> list[_Attempt]:
    attempts = []
    for number, (subject, sample) in enumerate(script):
        time.sleep(max(start + number / rate - time.perf_counter(), 0))
        asked = time.perf_counter()
        answer = edge.sensor.verify(subject, sample)
        attempts.append(_Attempt(time.perf_counter() - asked, bool(answer.comparisons)))
        advance(1)
    return attempts


def _bytes_carried(fleet: Fleet) -> int:
    return sum(edge.link.bytes_up + edge.link.bytes_down for edge in fleet.edges)


def _cpu_seconds(fleet: Fleet) -> float | None:
    """The controller's; None where there is no /proc."""
    stat = Path(f"/proc/{fleet.controller.process and fleet.controller.process.pid}/stat")
    if not stat.exists():
        return None
    user, system = stat.read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
