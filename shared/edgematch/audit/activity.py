"""What the log shows of daily use: attempts and how they ended, by edge, by day and by person.

The log does not know who really stood at the sensor, so none of this is an error rate: a rejection
may be the owner failing or somebody else trying.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, tzinfo
from typing import Any

from edgematch import times
from edgematch.audit.chain import Kind
from edgematch.audit.records import Logged
from edgematch.reasons import Reason

STRUGGLING_FAILURES = 3
STRUGGLING_SHARE = 0.2


@dataclass
class Tally:
    """Every attempt is accepted, rejected, or a failure to acquire."""

    accepted: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    """Of the attempts that were not accepted."""

    @property
    def attempts(self) -> int:
        return self.accepted + self.reasons.total()

    @property
    def failures_to_acquire(self) -> int:
        return self.reasons[Reason.UNUSABLE_SAMPLE]

    @property
    def rejected(self) -> int:
        return self.reasons.total() - self.failures_to_acquire

    @property
    def failures(self) -> int:
        """Those that a better template or sample could mend, unlike a suspension or a rule."""
        return self.reasons[Reason.NO_MATCH] + self.failures_to_acquire

    def document(self) -> dict[str, Any]:
        return {
            "attempts": self.attempts,
            "accepted": self.accepted,
            "rejected": self.rejected,
            "failures_to_acquire": self.failures_to_acquire,
            "reasons": dict(self.reasons.most_common()),
        }


@dataclass(frozen=True)
class Activity:
    total: Tally
    edges: dict[str, Tally]
    days: dict[date, Tally]
    edge_days: dict[tuple[str, date], Tally]
    struggling: dict[str, Tally]
    """By subject id, with the most failures first."""

    def document(self) -> dict[str, Any]:
        return {
            **self.total.document(),
            "by_edge": [{"edge": edge, **tally.document()} for edge, tally in self.edges.items()],
            "by_day": [{"day": str(day), **tally.document()} for day, tally in self.days.items()],
            "by_edge_and_day": [
                {"edge": edge, "day": str(day), **tally.document()}
                for (edge, day), tally in self.edge_days.items()
            ],
            "struggling": [{"subject": who, **tally.document()} for who, tally in self.struggling.items()],
        }


def activity(records: Iterable[Logged], zone: tzinfo | None = None) -> Activity:
    """Days begin at midnight in `zone`, or else in this host's."""
    edge_days, people = defaultdict[tuple[str, date], Tally](Tally), defaultdict[str | None, Tally](Tally)
    for logged in records:
        if logged.kind != Kind.DECISION:
            continue
        day = times.to_datetime(logged.time).astimezone(zone).date()
        for tally in (edge_days[logged.entry.edge, day], people[logged.subject]):
            if logged.record.accepted:
                tally.accepted += 1
            else:
                tally.reasons[logged.record.reason] += 1
    total, edges, days = Tally(), defaultdict[str, Tally](Tally), defaultdict[date, Tally](Tally)
    for (edge, day), part in edge_days.items():
        for tally in (total, edges[edge], days[day]):
            tally.accepted += part.accepted
            tally.reasons += part.reasons
    struggling = [(who, tally) for who, tally in people.items() if who is not None and _struggles(tally)]
    return Activity(
        total,
        dict(sorted(edges.items())),
        dict(sorted(days.items())),
        dict(sorted(edge_days.items())),
        dict(sorted(struggling, key=lambda person: (-person[1].failures, person[0]))),
    )


def _struggles(tally: Tally) -> bool:
    return tally.failures >= max(STRUGGLING_FAILURES, STRUGGLING_SHARE * (tally.failures + tally.accepted))
