"""An edge's host put back from an old copy, cloned, replaced, or stolen and revoked."""

import shutil

import pytest

from edgematch_cli.fleet import EdgeProcess
from faults import (
    Badge,
    add_people,
    assert_logged_once,
    behind_its_back,
    cached_keys,
    cut_off,
    run,
    status_of,
)
from people import eventually, logged


@pytest.fixture(scope="module")
def fleet(shared_fleet):
    shared_fleet.ada = Badge(shared_fleet, "ada")
    shared_fleet.add_edge("door")
    return shared_fleet


@pytest.fixture
def door(fleet):
    fleet.wait_for_sync()
    return fleet.edges[-1]


def copy_of(edge, name):
    return shutil.copytree(edge.folder, edge.folder.with_name(name), ignore=shutil.ignore_patterns("*.sock"))


def test_an_old_copy_doubles_nothing_and_is_no_clone(fleet, door):
    leaver = Badge(fleet, "leaver")
    answered = fleet.ada.passes(door, 2)
    fleet.wait_for_sync()
    with cut_off(door):
        answered += fleet.ada.passes(door, 3)
        door.kill()
        old = copy_of(door, "old")
    door.start()
    fleet.operator.erase("leaver")
    answered += fleet.ada.passes(door, 2)
    fleet.wait_for_sync()
    door.stop()
    shutil.rmtree(door.folder)
    old.rename(door.folder)
    door.start()
    answered += fleet.ada.passes(door, 2)
    assert_logged_once(fleet, answered)
    assert len(logged(fleet.operator, kinds=["decision"])) == 9
    assert leaver.at(door).reason == "unknown_subject"
    assert not logged(fleet.operator, kinds=["edge_cloned"])


def test_a_clone_is_never_in_sync_and_both_journals_arrive(fleet, door):
    door.stop()
    clone = EdgeProcess(door.name, copy_of(door, "clone"), door.link)
    door.start(wait=False)
    try:
        clone.start()
        door.wait_until_started()
        eventually(lambda: status_of(fleet, door)["state"] == "cloned")
        answered = fleet.ada.passes(door) + fleet.ada.passes(clone)
        eventually(lambda: all(logged(fleet.operator, transaction=each) for each in answered))
        assert run(fleet, "sync", "wait", "--timeout", 0.5, "--json", expect=1)["unconfirmed"] == ["door"]
        erased = run(
            fleet,
            "subject",
            "erase",
            Badge(fleet, "twice").id,
            "--yes",
            "--wait",
            "--timeout",
            1,
            "--json",
            expect=1,
        )
        assert erased["unconfirmed"] == ["door"]
        run(fleet, "edge", "approve", "door")
        eventually(lambda: len(logged(fleet.operator, kinds=["edge_cloned"])) == 2)
    finally:
        clone.stop()
        clone.sensor.close()
    run(fleet, "edge", "approve", "door")
    assert_logged_once(fleet, answered)


def test_an_empty_host_takes_the_name_and_the_old_one_still_hands_in_its_journal(fleet, door, tmp_path):
    token = fleet.operator.invite("door").code
    assert "is connected" in run(None, "edge", "join", tmp_path / "rival", token, expect=2)
    with cut_off(door):
        answered = fleet.ada.passes(door, 2)
        eventually(lambda: not status_of(fleet, door)["connected"])
        new = fleet.add_edge("door")
        fleet.wait_for_sync()
        answered += fleet.ada.passes(new)
    eventually(lambda: logged(fleet.operator, kinds=["cache_wiped"]))
    assert_logged_once(fleet, answered)
    assert fleet.ada.at(door).reason == "edge_revoked"
    assert not cached_keys(door)
    door.stop()


def test_a_revoked_edge_is_cut_off_at_once_and_wipes_its_cache(fleet, door):
    with behind_its_back(fleet) as central:
        add_people(central, ["held"], 100)
    fleet.wait_for_sync()
    assert run(fleet, "edge", "revoke", "door", "--json")["held"] == ["held"]
    eventually(lambda: door.events("cache_wiped"))
    assert "this edge is revoked" in door.events("link_down")[-1]["cause"]
    assert not cached_keys(door)
    with cut_off(door):
        door.kill()
        door.start()
        assert fleet.ada.at(door).reason == "edge_revoked"
    assert run(fleet, "sync", "wait", "--json")["in_sync"]


def test_revoking_an_edge_that_is_away_lists_whom_it_was_sent(fleet):
    van, boat = (fleet.add_edge(name, start=False) for name in ("van", "boat"))
    van.start(wait=False)
    boat.start()
    fleet.wait_for_sync()
    boat.stop()
    eventually(lambda: not status_of(fleet, boat)["connected"])
    with behind_its_back(fleet) as central:
        keys = add_people(central, ["latest"], 100)
    eventually(lambda: set(keys) <= cached_keys(van))
    assert "latest" not in run(fleet, "edge", "revoke", "boat", "--json")["held"]
    # Perhaps before the controller has written down what it sent.
    fleet.controller.kill()
    van.kill()
    fleet.controller.start()
    assert "latest" in run(fleet, "edge", "revoke", "van", "--json")["held"]
