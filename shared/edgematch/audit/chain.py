"""The rules of a writer's hash chain, which the controller applies on receipt and an auditor again.

A record is identified by its writer, the writer's incarnation (new at each start) and a sequence
number. It holds the hash of the record before it. A batch of consecutive records has one signature.
"""

from collections.abc import Iterable
from enum import StrEnum
from hashlib import sha256

from google.protobuf.message import DecodeError

from edgematch.errors import BadInput
from edgematch.v1.log_pb2 import Record

INCARNATION_BYTES = 12
MAX_RECORD_BYTES = 4096
MAX_BATCH_RECORDS = 2000
# The subject is indexed, and PostgreSQL refuses a long key, which would block the edge's later records.
_MAX_SUBJECT_BYTES = 64
# From 1 AD to 9999 with a margin for time zones: what a date can show.
_TIMES = range(-62_000_000_000_000_000, 253_000_000_000_000_000)


class Kind(StrEnum):
    DECISION = "decision"
    OFFLINE_EXTENDED = "offline_extended"
    CACHE_WIPED = "cache_wiped"

    INITIALISED = "initialised"
    ADD = "add"
    CHANGE = "change"
    ENROL = "enrol"
    SUSPEND = "suspend"
    RESUME = "resume"
    UNLOCK = "unlock"
    ERASE = "erase"
    LAPSED = "lapsed"
    DAMAGED = "damaged"
    PIN = "pin"
    TICKET = "ticket"
    TEMPLATE_UPDATED = "template_updated"
    TEMPLATE_REVERTED = "template_reverted"
    THRESHOLD = "threshold"
    POLICY = "policy"
    RULES = "rules"
    MODEL = "model"
    EDGE_INVITED = "edge_invited"
    EDGE_JOINED = "edge_joined"
    EDGE_APPROVED = "edge_approved"
    EDGE_CHANGED = "edge_changed"
    EDGE_CLONED = "edge_cloned"
    EDGE_REVOKED = "edge_revoked"
    OPERATOR_ISSUED = "operator_issued"
    OPERATOR_REVOKED = "operator_revoked"
    DENIAL_RETURNED = "denial_returned"
    EXPORT = "export"
    BACKUP = "backup"
    RESTORE = "restore"

    QUARANTINED = "quarantined"
    """Shown for a record that is in the log but not believed, whatever kind it claims."""


EDGE_KINDS = frozenset(kind.value for kind in (Kind.DECISION, Kind.OFFLINE_EXTENDED, Kind.CACHE_WIPED))


def record_hash(record: bytes) -> bytes:
    return sha256(record).digest()


def batch_statement(writer: bytes, incarnation: bytes, first_sequence: int, hashes: Iterable[bytes]) -> bytes:
    """The bytes that a batch's signature covers."""
    place = f"edgematch.v1.Batch\0{writer.hex()}\0{transaction_id(incarnation, first_sequence)}\0"
    return place.encode() + sha256(b"".join(hashes)).digest()


def parse_record(data: bytes) -> Record:
    """What can be read of the bytes, which in quarantine may be nothing."""
    try:
        record = Record.FromString(data)
    except DecodeError:
        return Record()
    has_dates = record.time in _TIMES and record.controller_time in _TIMES
    return record if has_dates and len(record.subject) <= _MAX_SUBJECT_BYTES else Record()


def fault_in(record: Record, by_edge: bool, incarnation: bytes, sequence: int, previous: bytes | None) -> str:
    """Why the record cannot stand at that place in the chain, or nothing.

    `previous` is None after a gap or a quarantined record, where the chain starts afresh.
    """
    if record.sequence != sequence or record.incarnation != incarnation:
        return "it is unreadable, or not the record for its place"
    if by_edge and (record.kind not in EDGE_KINDS or record.operator):
        return "an edge may not write that kind of record"
    if previous is not None and record.previous != previous:
        return "it does not follow from the record before it"
    return ""


def restore_name(root: bytes) -> str:
    """From the root of the tree that ends in the restore's record, so the name fixes all that survived."""
    return root[:16].hex()


def transaction_id(incarnation: bytes, sequence: int) -> str:
    return f"{incarnation.hex()}-{sequence}"


def parse_transaction(text: str) -> tuple[bytes, int]:
    incarnation, _, sequence = text.strip().partition("-")
    try:
        if 0 < int(sequence) < 2**63:
            return bytes.fromhex(incarnation), int(sequence)
    except ValueError:
        pass
    raise BadInput(f"{text!r} is not a transaction id")
