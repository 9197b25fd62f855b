"""Full disks, and caches that are corrupt or edited by hand, under running daemons."""

import pytest

from edgematch.errors import StorageError
from edgematch.v1.admin_pb2 import Details
from edgematch_cli.fleet import Fleet
from faults import Badge, assert_logged_once, cut_off, full_disk, run, sql, status_of
from logs import assert_no_tracebacks
from people import eventually, logged


@pytest.fixture(scope="module")
def fleet(tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("fleet")) as running:
        running.add_edge("door")
        running.ada, running.leaver = Badge(running, "ada"), Badge(running, "leaver")
        running.operator.suspend("leaver")
        yield running
    assert_no_tracebacks(running.folder)


@pytest.fixture
def door(fleet):
    fleet.wait_for_sync()
    return fleet.edges[0]


def test_an_edge_with_a_full_disk_accepts_nobody_says_why_and_recovers(fleet, door):
    before, answered = len(logged(fleet.operator, kinds=["decision"])), fleet.ada.passes(door)
    with full_disk(door):
        with pytest.raises(StorageError, match="cannot write its journal, so it accepts nobody"):
            fleet.ada.at(door)
        newcomer = Badge(fleet, "newcomer")
        eventually(lambda: "cannot write the cache" in status_of(fleet, door)["health"])
        shown = status_of(fleet, door)
        assert "accepts nobody" in shown["health"] and not shown["in_sync"]
    eventually(lambda: status_of(fleet, door)["health"] == "ok")
    fleet.wait_for_sync()
    answered += newcomer.passes(door)
    assert_logged_once(fleet, answered)
    assert len(logged(fleet.operator, kinds=["decision"])) == before + 2


def test_a_controller_with_a_full_disk_refuses_changes_acknowledges_nothing_and_recovers(fleet, door):
    with full_disk(fleet.controller):
        assert "database failed" in run(fleet, "subject", "suspend", "ada", expect=2)
        answered = fleet.ada.passes(door, 3)
        eventually(lambda: "cannot upload" in status_of(fleet, door)["health"])
        shown = status_of(fleet, door)
        assert (shown["connected"], shown["in_sync"], shown["records_waiting"]) == (True, False, 3)
    assert_logged_once(fleet, answered)
    assert not fleet.operator.person("ada").suspended


def check_repairs(fleet, door):
    assert run(fleet, "sync", "check", "--json", expect=1) == {
        "in_sync": True,
        "unconfirmed": [],
        "damaged": ["door"],
    }
    assert fleet.ada.passes(door)
    assert fleet.leaver.at(door).reason == "suspended"
    assert "holds what it should" in run(fleet, "sync", "check")


@pytest.mark.parametrize(
    "edit",
    [
        "DELETE FROM subjects WHERE rowid = (SELECT min(rowid) FROM subjects)",
        "INSERT INTO subjects SELECT x'01', x'01', pass_mark, subject, templates FROM subjects LIMIT 1",
        "DELETE FROM denials",
        "DROP TABLE subjects",
    ],
    ids=["person removed", "row added", "suspension removed", "table dropped"],
)
def test_check_finds_a_hand_edited_cache_which_repairs_itself(fleet, door, edit):
    sql(door.folder / "cache.db", edit)
    check_repairs(fleet, door)


def test_check_finds_a_row_put_back_to_an_earlier_version(fleet, door):
    cache, key = door.folder / "cache.db", fleet.operator.person("ada").key
    (earlier,) = sql(cache, "SELECT subject, templates FROM subjects WHERE key = ?", key)
    fleet.operator.put([Details(id="ada", name="Ada")])
    fleet.wait_for_sync()
    sql(cache, "UPDATE subjects SET subject = ?, templates = ? WHERE key = ?", *earlier, key)
    check_repairs(fleet, door)
    assert fleet.ada.at(door).name == "Ada"


@pytest.mark.parametrize("columns", ["templates", "subject, templates"])
def test_a_row_moved_to_another_subject_opens_no_door_and_is_fetched_again(fleet, door, columns):
    victim = Badge(fleet, f"victim of {columns}")
    fleet.wait_for_sync()
    with cut_off(door):
        sql(
            door.folder / "cache.db",
            f"UPDATE subjects SET ({columns}) = (SELECT {columns} FROM subjects WHERE key = ?) WHERE key = ?",
            *(fleet.operator.person(subject).key for subject in ("ada", victim.id)),
        )
        assert door.sensor.verify(victim.id, fleet.ada.pin).reason == "cache_damaged"
        assert fleet.ada.passes(door)
    eventually(lambda: victim.at(door).accepted)


def test_a_row_moved_at_the_controller_reaches_no_edge_and_holds_up_no_suspension(fleet, door):
    with cut_off(door):
        victim = Badge(fleet, "victim at the controller")
        sql(
            fleet.controller.folder / "central.db",
            "UPDATE templates SET sealed = (SELECT sealed FROM templates WHERE key = ?) WHERE key = ?",
            *(fleet.operator.person(subject).key for subject in ("ada", victim.id)),
        )
        fleet.operator.suspend("ada")
    fleet.wait_for_sync(30)
    assert (fleet.ada.at(door).reason, victim.at(door).reason) == ("suspended", "unknown_subject")
    assert [each.subject for each in logged(fleet.operator, kinds=["damaged"])] == [victim.id]
    run(fleet, "subject", "erase", victim.id, "--yes")
    fleet.operator.resume("ada")


def test_a_corrupt_cache_file_is_replaced_and_the_journal_kept(fleet, door):
    with cut_off(door):
        answered = fleet.ada.passes(door)
        door.stop()
        (door.folder / "cache.db").write_bytes(b"not a database" * 1000)
        door.start()
        assert fleet.ada.at(door).reason == "cache_too_old"
    assert_logged_once(fleet, answered)
    assert fleet.ada.passes(door)
    assert fleet.leaver.at(door).reason == "suspended"


def test_a_cache_file_deleted_under_the_running_edge_comes_back(fleet, door):
    (door.folder / "cache.db").unlink()
    check_repairs(fleet, door)
