"""What the log makes of batches that are resent, damaged, forged or incomplete."""

import os

import pytest

from edgematch import times
from edgematch.audit.chain import MAX_BATCH_RECORDS, MAX_RECORD_BYTES, batch_statement, record_hash
from edgematch.certificates import load_private
from edgematch.errors import BadInput
from edgematch.signing import sign_bytes
from edgematch.v1.admin_pb2 import SuspendRequest
from edgematch.v1.log_pb2 import Batch, Record
from edgematch.v1.state_pb2 import Empty
from faults import sql
from wired import wired_pair


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    with wired_pair(tmp_path_factory.mktemp("pair")) as both:
        yield both


def signed(door, incarnation, records, first=1):
    statement = batch_statement(door.edge.identity.serial, incarnation, first, map(record_hash, records))
    signature = sign_bytes(load_private((door.folder / "edge.key").read_bytes()), statement)
    return Batch(incarnation=incarnation, first_sequence=first, records=records, signature=signature)


def chain_of(incarnation, count, **second):
    """The second record has these fields, or is the bytes `raw`."""
    records = []
    for sequence in range(1, count + 1):
        fields = {"incarnation": incarnation, "sequence": sequence, "kind": "decision", "time": times.now()}
        fields["previous"] = record_hash(records[-1]) if records else b""
        if sequence == 2:
            fields |= second
        records.append(fields["raw"] if "raw" in fields else Record(**fields).SerializeToString())
    return records


def kinds_in(pair, incarnation):
    return [each.kind for each in pair.controller.logged() if each.entry.incarnation == incarnation]


@pytest.mark.parametrize(
    "fault",
    [
        {"raw": b"\xff\xff\xff"},
        {"raw": b""},
        {"sequence": 9},
        {"previous": b"another"},
        {"kind": "suspend"},
        {"kind": "\0"},
        {"operator": "admin"},
        {"time": 2**62},
        {"subject": os.urandom(3500)},
    ],
    ids=lambda fault: next(iter(fault)),
)
def test_one_bad_record_is_quarantined_and_blocks_nothing(pair, fault):
    incarnation = os.urandom(12)
    records = chain_of(incarnation, 4, **fault)
    assert pair.door.stub.Upload(signed(pair.door, incarnation, records[:3])).sequence == 3
    assert pair.door.stub.Upload(signed(pair.door, incarnation, records[3:], first=4)).sequence == 4
    assert kinds_in(pair, incarnation) == ["decision", "quarantined", "decision", "decision"]
    assert all(each.document() for each in pair.controller.logged())
    assert pair.controller.verify().quarantined


def test_a_resend_changes_nothing_and_a_conflict_is_kept_once_beside_the_original(pair):
    incarnation, upload = os.urandom(12), pair.door.stub.Upload
    records = chain_of(incarnation, 3)
    for _ in range(2):
        assert upload(signed(pair.door, incarnation, records[:2])).sequence == 2
    assert upload(signed(pair.door, incarnation, records)).sequence == 2
    assert kinds_in(pair, incarnation) == ["decision"] * 2
    conflicting = [records[0], chain_of(incarnation, 2, accepted=True)[1]]
    for _ in range(2):
        upload(signed(pair.door, incarnation, conflicting))
    upload(signed(pair.door, incarnation, records[2:], first=3))
    assert kinds_in(pair, incarnation) == ["decision", "decision", "quarantined", "decision"]
    pair.controller.verify()


@pytest.mark.parametrize(
    ("records", "first"),
    [
        ([], 1),
        ([b""] * (MAX_BATCH_RECORDS + 1), 1),
        ([bytes(MAX_RECORD_BYTES + 1)], 1),
        ([b""], 0),
        ([b""], 2**63),
    ],
    ids=["empty", "too many", "too long", "before the start", "past the end"],
)
def test_a_misshapen_batch_is_refused(pair, records, first):
    incarnation = os.urandom(12)
    with pytest.raises(BadInput):
        pair.door.stub.Upload(signed(pair.door, incarnation, records, first))
    assert not kinds_in(pair, incarnation)


def test_records_altered_or_lost_on_the_edges_disk_are_shown_as_such(pair):
    door = pair.door = pair.door.restarted()
    before = pair.controller.verify()
    for _ in range(5):
        door.verify("ada", pair.pin)
    journal, live = door.folder / "journal.db", door.edge.journal.live
    place = f"WHERE incarnation = {live.number} AND sequence = "
    turned = Record.FromString(sql(journal, f"SELECT record FROM records {place} 2")[0][0])
    turned.accepted = False
    sql(journal, f"UPDATE records SET record = ? {place} 2", turned.SerializeToString())
    sql(journal, f"DELETE FROM records {place} 4")
    door.sync(pair.controller)
    assert kinds_in(pair, live.id) == ["decision", "quarantined", "decision", "decision"]
    after = pair.controller.verify()
    assert (after.quarantined - before.quarantined, after.missing - before.missing) == (1, 1)


def test_only_old_records_that_the_controller_has_are_pruned(pair):
    door = pair.door = pair.door.restarted()
    door.verify("ada", pair.pin)
    door.sync(pair.controller)
    waiting = door.verify("ada", pair.pin)
    assert not door.edge.outbox.prune(before_running=0)
    while door.edge.outbox.prune(door.edge.clock.running()):
        pass
    assert sql(door.folder / "journal.db", "SELECT count(*) FROM records") == [(1,)]
    door = pair.door = door.restarted()
    door.sync(pair.controller)
    assert [each.kind for each in pair.controller.logged(transaction=waiting.transaction)] == ["decision"]


def test_an_accept_by_a_clock_that_nobody_checked_is_a_possible_exposure(pair):
    pair.door = pair.door.restarted()
    pair.controller.people.Suspend(SuspendRequest(ids=["ada"]))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(times, "now", lambda now=times.now: now() - 60 * times.SECOND)
        assert pair.door.verify("ada", pair.pin).accepted
    pair.door.sync(pair.controller)
    assert [each.certain for each in pair.controller.audit.ListExposure(Empty()).exposures] == [False]


def test_a_host_cloned_with_its_memory_starts_a_chain_of_its_own(pair):
    door = pair.door = pair.door.restarted()
    door.connect(pair.controller)
    shared = door.edge.journal.live.id
    door.stub.Upload(signed(door, shared, chain_of(shared, 2)))
    door.verify("ada", pair.pin)
    door.sync(pair.controller)
    later = door.verify("ada", pair.pin)
    door.sync(pair.controller)
    assert kinds_in(pair, shared) == ["decision", "decision", "quarantined"]
    assert [each.kind for each in pair.controller.logged(transaction=later.transaction)] == ["decision"]
