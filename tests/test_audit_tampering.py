"""Someone with the controller's database, and then with its keys too, against `audit verify`."""

from contextlib import contextmanager

import pytest
from sqlalchemy import delete, insert, select, update

from edgematch.audit.chain import Kind, parse_record
from edgematch.v1.log_pb2 import Checkpoint, Entry
from edgematch_central.storage.tables import log
from edgematch_edge.witness import kept_checkpoints
from faults import Badge, behind_its_back, run, status_of
from people import eventually, logged


@pytest.fixture(scope="module")
def fleet(shared_fleet):
    fleet, door = shared_fleet, shared_fleet.add_edge("door")
    ada = Badge(fleet, "ada")
    fleet.wait_for_sync()
    for _ in range(3):
        ada.passes(door)
        fleet.wait_for_sync()
    fleet.decisions = [each.position for each in logged(fleet.operator, kinds=["decision"])]
    fleet.operator.suspend("ada")
    fleet.size = run(fleet, "audit", "checkpoint", fleet.folder / "last year", "--json")["records"]
    eventually(lambda: Checkpoint.FromString(kept_checkpoints(door.folder)[-1].payload).size == fleet.size)
    run(None, "edge", "checkpoint", door.folder, fleet.folder / "from the edge")
    # So that the controller can pass on no witness but those that a test gives it.
    door.stop()
    return fleet


@contextmanager
def tampering(fleet, change):
    """`change` is given the write and the entries; afterwards all is put back."""
    with behind_its_back(fleet) as central:
        with central.store.write() as write:
            rows = [
                dict(row) for row in write.connection.execute(select(log).order_by(log.c.position)).mappings()
            ]
            state = dict(vars(write.state))
            change(write, [Entry.FromString(row["entry"]) for row in rows])
        try:
            yield
        finally:
            with central.store.write() as write:
                write.connection.execute(delete(log))
                write.connection.execute(insert(log), rows)
                vars(write.state).update(state)


def rebuild(write, entries):
    """A new tree and a new checkpoint, under the controller's own key."""
    write.connection.execute(delete(log))
    write.state.log_size, write.state.peaks, write.state.checkpoint = 0, b"", b""
    write.append([(entry, parse_record(entry.record)) for entry in entries])
    write.checkpoint()


def turned(entry):
    record = parse_record(entry.record)
    record.accepted = False
    entry.record = record.SerializeToString()
    return entry


def failure(fleet, *options):
    found = run(fleet, "audit", "verify", "--json", *options, expect=1)
    return found["position"], found["cause"]


def test_an_untouched_log_agrees_with_every_witness(fleet):
    witnesses = [
        part for name in ("last year", "from the edge") for part in ("--witness", fleet.folder / name)
    ]
    findings = run(fleet, "audit", "verify", "--json", *witnesses)
    assert findings["records"] == fleet.size and findings["witnesses"] >= 3


EDITS = {
    "altered": lambda at, entries: update(log).values(entry=turned(entries[at]).SerializeToString()),
    "unreadable": lambda at, entries: update(log).values(entry=b"\xff"),
    "missing": lambda at, entries: delete(log),
    "moved": lambda at, entries: update(log).values(entry=entries[at + 1].SerializeToString()),
    "searched": lambda at, entries: update(log).values(subject=b"someone else"),
}


@pytest.mark.parametrize("cause", EDITS)
def test_an_edit_of_the_database_is_named(fleet, cause):
    at = fleet.decisions[1]

    def change(write, entries):
        write.connection.execute(EDITS[cause](at, entries).where(log.c.position == at))

    with tampering(fleet, change):
        position, said = failure(fleet)
    assert position == at and cause in said and f"record {at}" in said


def swap(entries, at):
    entries[at], entries[at + 1] = entries[at + 1], entries[at]


REWRITES = {
    "altered": (lambda entries, at: turned(entries[at]), "writer's signature"),
    "dropped": (lambda entries, at: entries.pop(at), "dropped or moved"),
    "reordered": (swap, "dropped or moved"),
    "given to another edge": (lambda entries, at: setattr(entries[at], "edge", "gate"), "never joined"),
}


@pytest.mark.parametrize("how", REWRITES)
def test_a_rebuilt_tree_cannot_hide_a_change_to_an_edges_chain(fleet, how):
    at, (rewrite, cause) = fleet.decisions[1], REWRITES[how]

    def change(write, entries):
        rewrite(entries, at)
        rebuild(write, entries)

    with tampering(fleet, change):
        position, said = failure(fleet)
    assert position == at and cause in said


def without_the_last_decision(fleet, also=lambda write: None):
    """No chain shows this, as a chain cannot say where it ends."""

    def change(write, entries):
        del entries[fleet.decisions[-1]]
        rebuild(write, entries)
        for _ in range(3):
            write.record(Kind.EXPORT, what="padding")
        write.append([])
        also(write)

    return tampering(fleet, change)


def test_a_flawless_rewrite_is_caught_by_each_witness_alone(fleet, tmp_path):
    bundle = tmp_path / "log.bundle"
    with without_the_last_decision(fleet):
        assert "from edge door" in failure(fleet)[1]
        run(fleet, "audit", "export", bundle)
    # The controller would of course not pass on what the edges told it.
    head, rest = bundle.read_text().split("\n", 1)
    bundle.write_text(head[: head.index(', "witnesses"')] + "}}\n" + rest)
    assert run(fleet, "audit", "verify", bundle, "--json")["ok"]
    for witness in ("last year", "from the edge"):
        position, said = failure(fleet, bundle, "--witness", fleet.folder / witness)
        assert position <= fleet.decisions[-1] and "history was rewritten" in said and witness in said


def test_a_log_cut_short_is_caught(fleet):
    with tampering(fleet, lambda write, entries: rebuild(write, entries[: fleet.decisions[-1]])):
        assert "rewritten or cut" in failure(fleet, "--witness", fleet.folder / "last year")[1]


def test_an_edge_refuses_to_witness_a_rewritten_log(fleet):
    door = fleet.edges[0]
    before = kept_checkpoints(door.folder)
    with without_the_last_decision(fleet, lambda write: write.checkpoint()):
        door.start()
        eventually(lambda: "contradicts the checkpoint" in status_of(fleet, door)["health"])
        door.stop()
    assert kept_checkpoints(door.folder) == before
