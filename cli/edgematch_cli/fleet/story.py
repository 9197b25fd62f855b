"""The demo: the main job on real processes, told as it happens. Every figure in it is counted."""

import statistics
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from edgematch import times
from edgematch.audit.checker import check_log
from edgematch.audit.records import Logged
from edgematch.certificates import identity_of
from edgematch.errors import BadInput
from edgematch.v1.admin_pb2 import LogQuery, PolicyChange
from edgematch.v1.edge_pb2 import Answer
from edgematch_cli.fleet.cast import GENUINE, Cast, Trial
from edgematch_cli.fleet.fleet import EdgeProcess, Fleet

EDGES = ("front-door", "warehouse")
SHOWN_RECORDS = 4


@dataclass
class _Tally:
    tried: Counter[str] = field(default_factory=Counter)
    accepted: Counter[str] = field(default_factory=Counter)
    seconds: list[float] = field(default_factory=list)

    def sentence(self) -> str:
        counts = [
            f"{self.accepted[truth]} of {self.tried[truth]} {truth or 'unlabelled'}"
            for truth in sorted(self.tried)
        ]
        return f"accepted {', '.join(counts)}; median {1000 * statistics.median(self.seconds):.1f} ms"


class Story:
    def __init__(
        self, fleet: Fleet, casts: Sequence[Cast], heading: Callable[[str], None], say: Callable[[str], None]
    ) -> None:
        self._fleet, self._casts, self._heading, self._say = fleet, casts, heading, say
        self._answers: list[Answer] = []
        self._totals = [_Tally() for _ in casts]

    def tell(self) -> dict[str, Any]:
        fleet = self._fleet
        self._heading(f"A controller is running at {fleet.address}, with its own certificate authority")
        enrolled = [self._enrol(cast) for cast in self._casts]
        self._start_edges()
        self._heading("People come to the doors")
        self._play(half=0)
        self._heading("The controller stops. The edges go on deciding")
        fleet.controller.stop()
        self._play(half=1)
        self._heading("The controller comes back")
        fleet.controller.start()
        fleet.wait_for_sync()
        self._say("Both edges have uploaded their journals, and are in sync again.")
        self._suspend(self._casts[0], enrolled[0])
        results = [
            {
                "matcher": cast.matcher,
                "simulated": cast.simulated,
                "enrolled": len(people),
                "tried": total.tried,
                "accepted": total.accepted,
            }
            for cast, people, total in zip(self._casts, enrolled, self._totals, strict=True)
        ]
        return self._audit() | {"results": results}

    def _enrol(self, cast: Cast) -> list[str]:
        enrolled, refusals = [], []
        for subject, draws in cast.enrolments.items():
            try:
                self._fleet.operator.enrol(subject, cast.matcher, [draw() for draw in draws])
                enrolled.append(subject)
            except BadInput as error:
                refusals.append(f"Could not enrol {subject}: {error}")
        if not enrolled:
            raise BadInput(refusals[0])
        self._say(f"Enrolled {len(enrolled)} {cast.description} with the {cast.matcher} matcher.")
        for refusal in refusals:
            self._say(refusal)
        return enrolled

    def _start_edges(self) -> None:
        fleet = self._fleet
        self._heading("Two edges join, each a process of its own, over mutual TLS")
        for name in EDGES:
            fleet.add_edge(name, start=False)
        fleet.start_edges()
        fleet.operator.change_policy(PolicyChange(lockout_failures=0))
        fleet.wait_for_sync()
        self._say(f"{' and '.join(EDGES)} hold every template, encrypted.")
        self._say("Lockouts are off for this demo, so that every forgery is really compared.")

    def _play(self, half: int) -> None:
        edges = self._fleet.edges
        for cast, total in zip(self._casts, self._totals, strict=True):
            trials = cast.trials[half::2]
            for number, edge in enumerate(edges):
                tally = _Tally()
                for trial in trials[number :: len(edges)]:
                    self._verify(edge, trial, tally, total)
                if tally.seconds:
                    self._say(f"{edge.name}, {cast.matcher}: {tally.sentence()}")

    def _verify(self, edge: EdgeProcess, trial: Trial, *tallies: _Tally) -> Answer:
        sample, started = trial.sample(), time.perf_counter()
        self._answers.append(answer := edge.sensor.verify(trial.subject, sample))
        for tally in tallies:
            tally.seconds.append(time.perf_counter() - started)
            tally.tried[trial.truth] += 1
            tally.accepted[trial.truth] += answer.accepted
        return answer

    def _suspend(self, cast: Cast, enrolled: list[str]) -> None:
        fleet, subject = self._fleet, enrolled[0]
        self._heading(f"Subject {subject} is suspended")
        unconfirmed = fleet.operator.wait_for_denial(fleet.operator.suspend(subject))
        self._say(f"Not confirmed by: {', '.join(unconfirmed)}." if unconfirmed else "Both edges confirm.")
        for edge in fleet.edges:
            answer = self._verify(edge, Trial(subject, GENUINE, cast.enrolments[subject][0]))
            self._say(f"{edge.name}: {'accepted' if answer.accepted else 'rejected'}, {answer.reason}")

    def _audit(self) -> dict[str, Any]:
        operator = self._fleet.operator
        self._heading("The audit log")
        self._fleet.wait_for_sync()
        records = [Logged.of(row) for row in operator.log_rows(LogQuery())]
        for record in records[-SHOWN_RECORDS:]:
            by, what = record.entry.edge or record.record.operator, record.record.reason or record.kind
            self._say(f"{times.iso(record.time)}  {by:<10}  {record.subject or ''}: {what}")
        logged = Counter(each.transaction for each in records if each.kind == "decision")
        exactly_once = (
            logged == Counter(answer.transaction for answer in self._answers) and max(logged.values()) == 1
        )
        head = operator.log_head()
        rows = operator.log_rows(LogQuery(end=len(records), evidence=True))
        findings = check_log(identity_of(operator.profile.authority).public_key, head, rows)
        verdict = "each exactly once" if exactly_once else "WHICH ARE NOT THE SAME"
        self._say(
            f"{len(self._answers)} decisions were made, and {logged.total()} are in the log, {verdict}."
        )
        self._say(f"Chains, signatures and the Merkle tree hold for all {findings.records} records.")
        for cast, total in zip(self._casts, self._totals, strict=True):
            caveat = " (simulated people say nothing about accuracy)" if cast.simulated else ""
            self._say(f"In all, {cast.matcher}: {total.sentence()}{caveat}.")
        return {"decisions": len(self._answers), "logged": logged.total(), "exactly_once": exactly_once}
