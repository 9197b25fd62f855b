"""The journal as the controller sees it: what it still lacks, in signed batches."""

from collections.abc import Iterable

from edgematch.audit.chain import MAX_RECORD_BYTES, batch_statement, record_hash
from edgematch.signing import PrivateKey, sign_bytes
from edgematch.v1.log_pb2 import Batch, ChainHead
from edgematch_edge.journal import Chain, Journal

PRUNED_AT_ONCE = 500

Marks = list[tuple[Chain, int]]


class Outbox:
    def __init__(self, journal: Journal, serial: bytes, key: PrivateKey) -> None:
        self._journal, self._serial, self._key = journal, serial, key

    def waiting(self) -> int:
        return sum(max(chain.last - chain.acknowledged, 0) for chain in self._journal.chains)

    def marks(self) -> Marks:
        """Where the journal ends now, to ask later whether the controller `has` all that."""
        return [(chain, chain.last) for chain in self._journal.chains]

    def has(self, marks: Marks) -> bool:
        return all(chain.acknowledged >= last for chain, last in marks)

    def reconcile(self, heads: Iterable[ChainHead]) -> bool:
        """Take the controller's word for what it has. False if another host has written our live chain."""
        theirs, forked = {head.incarnation: head for head in heads}, False
        for chain in self._journal.chains:
            head = theirs.get(chain.id, ChainHead())
            if head.sequence and self._hash_at(chain, head.sequence) == head.hash:
                chain.acknowledged = head.sequence
            else:
                # Send again from where the two are known to agree; it will sort out what is new.
                forked |= chain is self._journal.live and head.sequence > chain.acknowledged
                chain.acknowledged = min(chain.acknowledged, head.sequence)
        if forked:
            self._journal.start_incarnation()
        return not forked

    def _hash_at(self, chain: Chain, sequence: int) -> bytes | None:
        query = "SELECT CAST(record AS BLOB) FROM records WHERE incarnation = ? AND sequence = ?"
        return next(
            (record_hash(data) for (data,) in self._journal.read(query, chain.number, sequence)), None
        )

    def next_batch(self, most: int) -> Batch | None:
        for chain in self._journal.chains:
            last = chain.last
            if chain.acknowledged >= last:
                continue
            rows = self._journal.read(
                "SELECT sequence, CAST(record AS BLOB), fingerprint FROM records"
                " WHERE incarnation = ? AND sequence > ? AND sequence <= ? ORDER BY sequence LIMIT ?",
                *(chain.number, chain.acknowledged, last, most),
            )
            if rows:
                return self._signed(chain, rows)
            chain.acknowledged = last
        return None

    def _signed(self, chain: Chain, rows: list[tuple[int, bytes, bytes]]) -> Batch:
        batch, hashes = Batch(incarnation=chain.id, first_sequence=rows[0][0]), []
        for expected, (sequence, data, fingerprint) in enumerate(rows, batch.first_sequence):
            if sequence != expected:
                # The next batch starts after the gap, which the controller then notes in the log.
                break
            if self._journal.fingerprint(data) != fingerprint:
                batch.damaged.append(sequence)
            batch.records.append(data[:MAX_RECORD_BYTES])
            hashes.append(record_hash(data[:MAX_RECORD_BYTES]))
        batch.signature = sign_bytes(
            self._key, batch_statement(self._serial, chain.id, batch.first_sequence, hashes)
        )
        return batch

    def acknowledge(self, head: ChainHead) -> None:
        for chain in self._journal.chains:
            if chain.id == head.incarnation:
                chain.acknowledged = max(chain.acknowledged, min(head.sequence, chain.last))

    def prune(self, before_running: float) -> int:
        """Delete a few old records that the controller has; few, because decisions wait meanwhile."""
        for chain in self._journal.chains:
            oldest = self._journal.read(
                "SELECT sequence, running FROM records WHERE incarnation = ? ORDER BY sequence LIMIT ?",
                *(chain.number, PRUNED_AT_ONCE),
            )
            due = [
                sequence
                for sequence, running in oldest
                if running < before_running and sequence <= chain.acknowledged
            ]
            if due:
                with self._journal.write() as connection:
                    connection.execute(
                        "DELETE FROM records WHERE incarnation = ? AND sequence <= ?", (chain.number, due[-1])
                    )
                return len(due)
            if oldest and oldest[0][1] >= before_running:
                break
        return 0

    def held(self) -> list[bytes]:
        return [chain.id for chain in self._journal.chains]
