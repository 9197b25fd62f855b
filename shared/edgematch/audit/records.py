"""Log entries as people and programs read them."""

import math
from dataclasses import dataclass
from typing import Any

from google.protobuf.message import DecodeError

from edgematch import times
from edgematch.audit.chain import Kind, parse_record, transaction_id
from edgematch.errors import StorageError
from edgematch.v1.admin_pb2 import LogRow
from edgematch.v1.log_pb2 import Entry, Record

CLOCK_TOLERANCE = 120 * times.SECOND
_YEAR_2020 = 1_577_836_800 * times.SECOND


def clock_is_suspect(record: Record, received_time: int) -> bool:
    """An edge that started while offline cannot always tell, but no record arrives before it is made."""
    possible = _YEAR_2020 < record.time <= received_time + CLOCK_TOLERANCE
    return record.clock_suspect or (not possible and record.kind != "")


def best_time(record: Record, received_time: int) -> int:
    """When it happened: by the writer's clock, unless that was wrong."""
    if not record.kind or clock_is_suspect(record, received_time):
        return record.controller_time or received_time
    return record.time


@dataclass(frozen=True, slots=True)
class Logged:
    position: int
    subject: str | None
    """The id; None if the record names nobody, or somebody since erased."""
    entry: Entry
    record: Record

    @classmethod
    def of(cls, row: LogRow) -> "Logged":
        try:
            entry = Entry.FromString(row.entry)
        except DecodeError:
            raise StorageError(
                f"record {row.position} of the log is unreadable; run `audit verify`"
            ) from None
        return cls(
            row.position, row.subject if row.HasField("subject") else None, entry, parse_record(entry.record)
        )

    @property
    def kind(self) -> str:
        return Kind.QUARANTINED if self.entry.quarantine else self.record.kind

    @property
    def transaction(self) -> str:
        return transaction_id(self.entry.incarnation, self.entry.sequence)

    @property
    def cursor(self) -> str:
        """Names the place and what stood there, as a restore can put another record in that place."""
        return f"{self.position}:{self.transaction}"

    @property
    def time(self) -> int:
        return best_time(self.record, self.entry.received_time)

    @property
    def clock_suspect(self) -> bool:
        return clock_is_suspect(self.record, self.entry.received_time)

    def document(self) -> dict[str, Any]:
        entry, record = self.entry, self.record
        decision, suspect = record.kind == Kind.DECISION, self.clock_suspect
        details = dict(sorted(record.details.items()))
        if entry.quarantine:
            details["quarantine"] = entry.quarantine
        if entry.missing_before:
            details["missing_before"] = str(entry.missing_before)
        return {
            "position": self.position,
            "transaction": self.transaction,
            "time": times.iso(self.time),
            "kind": self.kind,
            "edge": entry.edge or None,
            "operator": record.operator or None,
            "subject": self.subject,
            "subject_key": record.subject.hex() or None,
            "accepted": record.accepted if decision and not entry.quarantine else None,
            "reason": record.reason if decision else None,
            "score": _finite(record.score) if record.HasField("score") else None,
            "threshold": _finite(record.threshold) if record.HasField("threshold") else None,
            "comparisons": [
                {
                    "matcher": each.matcher,
                    "version": each.version,
                    "template_revision": each.template_revision,
                    "score": _finite(each.score),
                    "threshold": _finite(each.threshold),
                }
                for each in record.comparisons
            ],
            "clock_suspect": suspect,
            "edge_time": times.iso(record.time) if suspect else None,
            "received_time": times.iso(entry.received_time),
            "details": details,
            "cursor": self.cursor,
        }


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
