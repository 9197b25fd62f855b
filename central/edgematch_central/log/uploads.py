"""Taking a batch of an edge's journal into the log, each record at most once.

Nothing in a batch can block the records after it: what is invalid or conflicting is logged as
quarantined, and acknowledged like the rest.
"""

from sqlalchemy import delete, insert, select

from edgematch.audit import chain
from edgematch.certificates import Identity
from edgematch.errors import BadInput
from edgematch.signing import is_valid
from edgematch.v1.log_pb2 import Batch, ChainHead, Entry, Record
from edgematch_central.storage.store import Write
from edgematch_central.storage.tables import chains, log

_LAST_SEQUENCE = 2**62


def take(write: Write, edge: Identity, batch: Batch) -> ChainHead:
    _check_shape(batch)
    this_chain = chains.c.writer == edge.serial, chains.c.incarnation == batch.incarnation
    head = write.connection.execute(select(chains.c.sequence, chains.c.hash).where(*this_chain)).one_or_none()
    sequence, previous = head or (0, b"")
    if batch.first_sequence <= sequence:
        # Only whole batches can be checked against their signature, so the rest must come again.
        overlap = batch.records[: sequence - batch.first_sequence + 1]
        write.append(_conflicts(write, edge, batch, overlap))
        return ChainHead(incarnation=batch.incarnation, sequence=batch.first_sequence + len(overlap) - 1)
    hashes = [chain.record_hash(data) for data in batch.records]
    statement = chain.batch_statement(edge.serial, batch.incarnation, batch.first_sequence, hashes)
    if not is_valid(edge.public_key, batch.signature, statement):
        # TLS says who sent it, so this is another edge's batch or a broken key: nothing to acknowledge.
        raise BadInput("the batch is not signed by the edge that sent it")
    missing, damaged, entries = batch.first_sequence - sequence - 1, set(batch.damaged), []
    previous = None if missing else previous
    for sequence, (data, digest) in enumerate(zip(batch.records, hashes, strict=True), batch.first_sequence):
        entry, record = _entry(write, edge, batch, sequence, data)
        fault = chain.fault_in(record, True, batch.incarnation, sequence, previous)
        if sequence in damaged:
            fault = "the edge found it altered on its own disk"
        if fault:
            entry.quarantine = fault
        previous = None if fault else digest
        entries.append((entry, record))
    first = entries[0][0]
    first.signature, first.batch_size, first.missing_before = batch.signature, len(entries), missing
    write.append(entries)
    write.connection.execute(delete(chains).where(*this_chain))
    row = {"writer": edge.serial, "incarnation": batch.incarnation, "sequence": sequence, "hash": previous}
    write.connection.execute(insert(chains), row)
    return ChainHead(incarnation=batch.incarnation, sequence=sequence)


def _check_shape(batch: Batch) -> None:
    if len(batch.incarnation) != chain.INCARNATION_BYTES or not 0 < batch.first_sequence < _LAST_SEQUENCE:
        raise BadInput("the batch does not say where in which chain it belongs")
    if not 0 < len(batch.records) <= chain.MAX_BATCH_RECORDS:
        raise BadInput(f"a batch has 1 to {chain.MAX_BATCH_RECORDS} records")
    if max(map(len, batch.records)) > chain.MAX_RECORD_BYTES:
        raise BadInput(f"a record has at most {chain.MAX_RECORD_BYTES} bytes")


def _entry(write: Write, edge: Identity, batch: Batch, sequence: int, data: bytes) -> tuple[Entry, Record]:
    entry = Entry(
        record=data,
        received_time=write.time,
        writer=edge.serial,
        edge=edge.name,
        incarnation=batch.incarnation,
        sequence=sequence,
    )
    return entry, chain.parse_record(data)


def _conflicts(
    write: Write, edge: Identity, batch: Batch, overlap: list[bytes]
) -> list[tuple[Entry, Record]]:
    """Of records for places that are taken, those that the log has not seen."""
    last = batch.first_sequence + len(overlap) - 1
    there = select(log.c.entry).where(
        log.c.incarnation == batch.incarnation, log.c.sequence.between(batch.first_sequence, last)
    )
    logged = map(Entry.FromString, write.connection.scalars(there))
    known = {(entry.sequence, entry.record) for entry in logged if entry.writer == edge.serial}
    conflicts = []
    for sequence, data in enumerate(overlap, batch.first_sequence):
        if (sequence, data) not in known:
            entry, record = _entry(write, edge, batch, sequence, data)
            entry.quarantine = "its place in the chain was already taken"
            conflicts.append((entry, record))
    return conflicts
