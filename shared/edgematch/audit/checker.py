"""Checks a whole log in one pass, trusting nothing but the authority's public key.

Three things must agree. Each writer's chain and signatures show that its records are its own, whole
and in order. The tree and its checkpoints show that the controller's history is the one it signed.
Witnesses, which are checkpoints kept elsewhere, show that it has only ever signed one history.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from google.protobuf.message import DecodeError

from edgematch import times
from edgematch.audit import merkle
from edgematch.audit.chain import (
    Kind,
    batch_statement,
    fault_in,
    parse_record,
    record_hash,
    restore_name,
    transaction_id,
)
from edgematch.certificates import Holder, Identity, identity_of, is_issued_by
from edgematch.errors import BadInput
from edgematch.signing import BadSignature, PublicKey, is_valid, open_signed
from edgematch.v1.admin_pb2 import LogHead, LogRow
from edgematch.v1.log_pb2 import Checkpoint, Entry, Record
from edgematch.v1.state_pb2 import Signed


class Tampered(Exception):
    """The check failed. `position` is the first record that cannot be vouched for, where that is known."""

    def __init__(self, cause: str, position: int | None = None, transaction: str = "") -> None:
        name = f"record {position}" + (f" ({transaction})" if transaction else "")
        super().__init__(cause if position is None else f"{name}: {cause}")
        self.position, self.transaction = position, transaction or None


@dataclass
class Findings:
    records: int = 0
    checkpoints: int = 0
    witnesses: int = 0
    quarantined: int = 0
    missing: int = 0
    """Records that an edge no longer had when the controller asked for them."""
    restores: list[str] = field(default_factory=list)
    witnesses_lost_in_restores: int = 0


@dataclass
class _Chain:
    sequence: int = 0
    previous: bytes | None = b""


@dataclass
class _Batch:
    position: int
    first: Entry
    hashes: list[bytes]


def open_checkpoint(authority: PublicKey, signed: Signed, whose: str) -> Checkpoint:
    try:
        return open_signed(authority, signed, Checkpoint)
    except BadSignature:
        raise Tampered(f"{whose} is not signed by this controller's key") from None


def check_log(
    authority: PublicKey, head: LogHead, rows: Iterable[LogRow], accepted_restores: Collection[str] = ()
) -> Findings:
    """`rows` are all those up to the head's checkpoint, in order."""
    checker = _Checker(authority, head, accepted_restores)
    for row in rows:
        checker.add(row)
    return checker.finish()


def check_inclusion(authority: PublicKey, head: LogHead, rows: Iterable[LogRow]) -> Findings:
    """Checks that each of some rows is in the log that the head's checkpoint signs."""
    checkpoint, findings = (
        open_checkpoint(authority, head.checkpoint, "the checkpoint"),
        Findings(checkpoints=1),
    )
    for row in rows:
        if not merkle.proves_inclusion(row.entry, row.position, checkpoint.size, checkpoint.root, row.proof):
            raise Tampered("its proof does not lead to the signed checkpoint", row.position)
        findings.records += 1
    if not findings.records:
        raise Tampered("the bundle holds no record")
    return findings


class _Checker:
    def __init__(self, authority: PublicKey, head: LogHead, accepted_restores: Collection[str]) -> None:
        self._authority, self._accepted = authority, accepted_restores
        self._head = open_checkpoint(authority, head.checkpoint, "the log's last checkpoint")
        self._witnesses: defaultdict[int, list[tuple[str, Checkpoint]]] = defaultdict(list)
        for witness in head.witnesses:
            kept = open_checkpoint(authority, witness.checkpoint, f"the checkpoint from {witness.source}")
            self._witnesses[kept.size].append((witness.source, kept))
        self._tree = merkle.Frontier()
        self._edges: dict[bytes, Identity] = {}
        self._chains: defaultdict[tuple[bytes, bytes], _Chain] = defaultdict(_Chain)
        self._batch: _Batch | None = None
        self._epochs: dict[bytes, tuple[int, int]] = {}
        """The position and the time at which each began; all but the first by a restore."""
        self._signed_up_to = self._witnessed_up_to = 0
        self._contradicted: list[tuple[str, Checkpoint, int]] = []
        self._findings = Findings()

    def add(self, row: LogRow) -> None:
        position = self._tree.size
        if row.position != position:
            raise Tampered("it is missing", position)
        try:
            entry = Entry.FromString(row.entry)
        except DecodeError:
            entry = Entry()
        if not entry.incarnation:
            raise Tampered("it is unreadable", position)
        if self._tree.append(row.entry) != row.hashes:
            cause = "it was altered or moved: it does not give the hashes stored for it"
        elif row.misfiled:
            cause = "the columns by which it is searched were altered"
        else:
            cause = self._follow_chain(position, entry)
        if cause:
            raise Tampered(cause, position, transaction_id(entry.incarnation, entry.sequence))
        self._findings.quarantined += bool(entry.quarantine)
        if row.HasField("checkpoint"):
            self._match(
                open_checkpoint(self._authority, row.checkpoint, f"the checkpoint at record {position}")
            )
        for source, kept in self._witnesses.pop(self._tree.size, ()):
            if kept.root == self._tree.root():
                self._findings.witnesses += 1
                self._witnessed_up_to = kept.size
            else:
                self._contradicted.append((source, kept, self._witnessed_up_to))

    def _follow_chain(self, position: int, entry: Entry) -> str:
        if self._batch is None:
            if not entry.batch_size:
                return "" if entry.quarantine else "no signature covers it"
            self._batch = _Batch(position, entry, [])
        first = self._batch.first
        if (entry.writer, entry.incarnation, entry.edge) != (first.writer, first.incarnation, first.edge):
            return "it stands in the middle of another writer's signed batch"
        chain = self._chains[entry.writer, entry.incarnation]
        if entry.missing_before:
            chain.sequence, chain.previous = chain.sequence + entry.missing_before, None
            self._findings.missing += entry.missing_before
        if entry.sequence != chain.sequence + 1:
            return f"record {chain.sequence + 1} of its writer should stand here: one was dropped or moved"
        digest, cause = record_hash(entry.record), ""
        if not entry.quarantine:
            record = parse_record(entry.record)
            cause = fault_in(record, bool(entry.writer), entry.incarnation, entry.sequence, chain.previous)
            if not cause and not entry.writer:
                cause = self._learn(position, record)
        chain.sequence, chain.previous = entry.sequence, None if entry.quarantine else digest
        self._batch.hashes.append(digest)
        if not cause and len(self._batch.hashes) == first.batch_size:
            self._close(self._batch)
        return cause

    def _close(self, batch: _Batch) -> None:
        self._batch, first = None, batch.first
        edge = self._edges.get(first.writer)
        statement = batch_statement(first.writer, first.incarnation, first.sequence, batch.hashes)
        if first.writer and (edge is None or edge.name != first.edge):
            cause = "it is from an edge that never joined under that name"
        elif not is_valid(edge.public_key if edge else self._authority, first.signature, statement):
            cause = f"the {first.batch_size} from here on do not match their writer's signature"
        else:
            return
        raise Tampered(cause, batch.position, transaction_id(first.incarnation, first.sequence))

    def _learn(self, position: int, record: Record) -> str:
        """Take note of the controller's own records that later checks depend on."""
        if record.sequence == 1:
            if position and record.kind != Kind.RESTORE:
                return "the controller's chain starts afresh here, without a restore"
            self._epochs[record.incarnation] = position, record.time
        if record.kind == Kind.EDGE_JOINED:
            try:
                edge = identity_of(record.details["certificate"].encode())
            except BadInput:
                return "it holds no certificate"
            if edge.holder != Holder.EDGE or not is_issued_by(edge.certificate, self._authority):
                return "its certificate is not from this authority"
            self._edges[edge.serial] = edge
        elif record.kind == Kind.RESTORE:
            name = restore_name(self._tree.root())
            if name not in self._accepted:
                return (
                    f"the controller was restored from a backup at {times.iso(record.time)}, keeping the"
                    f" first {position} records. If that was expected, add --accept-restore {name}"
                )
            self._findings.restores.append(name)
        return ""

    def _match(self, checkpoint: Checkpoint) -> None:
        if (checkpoint.size, checkpoint.root) != (self._tree.size, self._tree.root()):
            cause = f"it, or one up to record {self._tree.size - 1}, differs from what the controller signed"
            raise Tampered(cause, self._signed_up_to)
        self._findings.checkpoints += checkpoint.size > self._signed_up_to
        self._signed_up_to = checkpoint.size

    def finish(self) -> Findings:
        if self._tree.size < self._head.size or self._batch:
            raise Tampered("it is missing: the log ends here", self._tree.size)
        self._match(self._head)
        unreached = [(*each, self._witnessed_up_to) for kept in self._witnesses.values() for each in kept]
        for source, kept, agreed in [*self._contradicted, *unreached]:
            if not self._lost_in_restore(kept):
                raise Tampered(
                    f"history was rewritten or cut between here and record {kept.size - 1}: it contradicts"
                    f" the checkpoint of {times.iso(kept.time)} from {source}",
                    agreed,
                )
            self._findings.witnesses_lost_in_restores += 1
        self._findings.records = self._tree.size
        return self._findings

    def _lost_in_restore(self, kept: Checkpoint) -> bool:
        """Whether an accepted restore cut the checkpoint's epoch short of it, or undid that whole epoch."""
        restores = [(position, time) for position, time in self._epochs.values() if position]
        if kept.epoch not in self._epochs:
            return any(kept.time <= time for _, time in restores)
        began, _ = self._epochs[kept.epoch]
        return any(began < surviving < kept.size for surviving, _ in restores)
