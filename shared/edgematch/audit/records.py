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


def best_time(record: Record, received_time: int) -> int:
    """When it happened: by the writer's clock, unless the writer knew that to be wrong."""
    if not record.kind:
        return received_time
    return (record.controller_time or received_time) if record.clock_suspect else record.time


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

    def document(self) -> dict[str, Any]:
        entry, record = self.entry, self.record
        decision = record.kind == Kind.DECISION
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
            "accepted": record.accepted if decision else None,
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
            "clock_suspect": record.clock_suspect,
            "edge_time": times.iso(record.time) if record.clock_suspect else None,
            "received_time": times.iso(entry.received_time),
            "details": details,
            "cursor": self.cursor,
        }


def _finite(number: float) -> float | None:
    return number if math.isfinite(number) else None
