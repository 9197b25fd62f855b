"""Links that are cut, silent, flapping, slow or late, and what the operator is told meanwhile."""

import random
import signal
import subprocess
import sys
import time

import pytest

from edgematch.v1.admin_pb2 import PolicyChange
from edgematch.v1.state_pb2 import Grant, Rules
from edgematch.version import __version__
from edgematch_central.registry import people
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
from people import eventually

PROMISED_SECONDS = 10


@pytest.fixture(scope="module")
def fleet(shared_fleet):
    for edge in [shared_fleet.add_edge(name, start=False) for name in ("door", "gate")]:
        edge.start(wait=False)
    shared_fleet.wait_for_sync()
    return shared_fleet


@pytest.fixture
def door(fleet):
    return fleet.edges[0]


def test_status_shows_each_edge(fleet, door):
    shown = status_of(fleet, door)
    assert (shown["state"], shown["health"], shown["version"]) == ("in sync", "ok", __version__)
    assert (shown["connected"], shown["changes_behind"], shown["records_waiting"]) == (True, 0, 0)
    assert abs(shown["clock_skew_seconds"]) < 5 and shown["last_seen_time"] and not shown["warnings"]
    command = [sys.executable, "-u", "-m", "edgematch_cli", "--profile", fleet.profile, "sync", "status"]
    with subprocess.Popen([*command, "--watch"], stdout=subprocess.PIPE, text=True) as watching:
        try:
            lines = [watching.stdout.readline() for _ in range(6)]
        finally:
            watching.send_signal(signal.SIGTERM)
    assert [line.split()[0] for line in lines] == ["edge", "door", "gate"] * 2


def test_a_cut_link_is_never_shown_as_in_sync_and_names_who_has_not_heard(fleet, door):
    leaver, gate = Badge(fleet, "leaver"), fleet.edges[1]
    fleet.wait_for_sync()
    with cut_off(door):
        run(fleet, "subject", "suspend", "leaver")
        eventually(lambda: leaver.at(gate).reason == "suspended")
        answered = leaver.passes(door)
        eventually(lambda: status_of(fleet, gate)["in_sync"])
        waited = run(fleet, "subject", "suspend", "leaver", "--wait", "--timeout", 0.2, "--json", expect=1)
        assert waited["unconfirmed"] == ["door"]
        shown = status_of(fleet, door)
        assert (shown["state"], shown["in_sync"], shown["changes_behind"]) == ("offline", False, 1)
        assert "door: has not confirmed (offline)" in run(fleet, "sync", "wait", "--timeout", 0.2, expect=1)
    assert run(fleet, "subject", "suspend", "leaver", "--wait", "--json")["unconfirmed"] == []
    assert leaver.at(door).reason == "suspended"
    assert_logged_once(fleet, answered)


def test_a_silent_link_changes_no_answer_and_sync_is_back_within_the_promise(fleet, door):
    badge, ups = Badge(fleet, "silent"), len(door.events("link_up"))
    fleet.wait_for_sync()
    door.link.silence()
    answered = badge.passes(door, 20)
    # Though its last report still says that it is current.
    assert "door" in run(fleet, "sync", "wait", "--timeout", 0.5, "--json", expect=1)["unconfirmed"]
    eventually(lambda: not status_of(fleet, door)["connected"])
    fleet.operator.suspend("silent")
    door.link.restore()
    assert fleet.operator.wait_for_sync(PROMISED_SECONDS).in_sync
    assert len(door.events("link_up")) == ups + 1
    assert badge.at(door).reason == "suspended"
    assert_logged_once(fleet, answered)


def test_a_flapping_link_loses_and_doubles_nothing(fleet, door):
    badge, chance, answered = Badge(fleet, "flapping"), random.Random(1), []
    fleet.wait_for_sync()
    door.link.delay = 0.02
    for turn in range(4):
        with cut_off(door):
            ups = len(door.events("link_up"))
            answered += badge.passes(door, 50)
            Badge(fleet, f"flap {turn}")
        eventually(lambda ups=ups: len(door.events("link_up")) > ups)
        time.sleep(chance.uniform(0, 0.06))
    door.link.delay = 0
    assert_logged_once(fleet, answered)
    assert cached_keys(door) == cached_keys(fleet.edges[1])
    assert not door.events("cache_damaged")


def test_a_change_that_nobody_announced_still_arrives(fleet, door, monkeypatch):
    badge = Badge(fleet, "unannounced")
    fleet.wait_for_sync()
    with behind_its_back(fleet) as central:
        monkeypatch.setattr(central.store.database, "announce", lambda connection: None)
        with central.store.write("test") as write:
            people.suspend(central, write, [badge.id], by_import=False)
    eventually(lambda: badge.at(door).reason == "suspended")


def test_a_person_and_a_policy_of_over_4_mib_each(fleet, door):
    badge = Badge(fleet, "beside the large")
    grants = [Grant(name=f"{n:0250}", groups=[f"{n:0250}"], edges=["gate"]) for n in range(9000)]
    rules = Rules(admit_everyone=True, grants=grants)
    assert rules.ByteSize() > 4 * 2**20
    with behind_its_back(fleet) as central:
        keys = add_people(central, ["large"], 5 * 2**20)
    received = door.link.bytes_down
    fleet.operator.change_policy(PolicyChange(rules=rules))
    assert run(fleet, "sync", "check", "--json") == {"in_sync": True, "unconfirmed": [], "damaged": []}
    assert door.link.bytes_down - received > 4 * 2**20
    assert set(keys) <= cached_keys(door)
    assert badge.passes(door)
