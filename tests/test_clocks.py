"""An edge whose clock is wrong, and the offline limit."""

import time
from datetime import datetime
from pathlib import Path

import pytest

from edgematch import times
from edgematch.times import DAY
from faults import Saboteur, cut_off, run, status_of
from people import Signer, eventually

FAKETIME = next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"), None)


@pytest.fixture(scope="module")
def fleet(shared_fleet):
    edge = shared_fleet.add_edge("door", start=False)
    edge.clock = Saboteur(edge)
    edge.start(wait=False)
    shared_fleet.ada = Signer("ada").enrol(shared_fleet.operator)
    edge.wait_until_started()
    return shared_fleet


@pytest.fixture
def door(fleet):
    edge = fleet.edges[0]
    edge.clock.set_clock(0)
    fleet.wait_for_sync()
    return edge


def attempt(fleet, door):
    return door.sensor.verify("ada", fleet.ada.signature())


def record_of(fleet, answer):
    fleet.wait_for_sync()
    (record,) = run(fleet, "audit", "list", "--transaction", answer.transaction, "--json")
    return record


def error_of(moment):
    return datetime.fromisoformat(moment).timestamp() - time.time()


@pytest.mark.parametrize("error", [60 - time.time(), 365 * DAY], ids=["1970", "a year ahead"])
def test_a_wrong_clock_still_syncs_is_flagged_and_recovers(fleet, door, error):
    door.clock.set_clock(error)
    fleet.wait_for_sync()
    answer = attempt(fleet, door)
    assert answer.accepted
    record, shown = record_of(fleet, answer), status_of(fleet, door)
    assert record["clock_suspect"]
    assert error_of(record["edge_time"]) == pytest.approx(error, abs=100)
    assert error_of(record["time"]) == pytest.approx(0, abs=100)
    assert shown["clock_skew_seconds"] == pytest.approx(error, abs=100)
    assert "its clock is" in shown["warnings"][0]
    with cut_off(door):
        door.clock.set_clock(0)
        answer = attempt(fleet, door)
    assert answer.accepted
    assert not record_of(fleet, answer)["clock_suspect"]
    assert not status_of(fleet, door)["warnings"]


def test_a_start_with_the_clock_a_year_ahead_and_no_link(fleet, door):
    with cut_off(door):
        door.stop()
        door.clock.set_clock(365 * DAY)
        door.start()
        refused = attempt(fleet, door)
        assert refused.reason == "cache_too_old"
        door.clock.set_clock(0)
        assert attempt(fleet, door).accepted
    record = record_of(fleet, refused)
    assert record["clock_suspect"]
    assert error_of(record["time"]) == pytest.approx(0, abs=100)


def test_setting_the_clock_neither_ends_nor_stretches_a_lockout(fleet, door):
    run(fleet, "policy", "set", "--lockout-wait", "1h")
    fleet.wait_for_sync()
    with cut_off(door):
        for _ in range(5):
            assert door.sensor.verify("ada", fleet.ada.forgery()).reason == "no_match"
        for error in (DAY, -DAY):
            door.clock.set_clock(error)
            assert attempt(fleet, door).reason == "locked_out"
        door.clock.skip(3601)
        assert attempt(fleet, door).accepted


def test_setting_the_clock_back_does_not_stretch_the_offline_limit_but_an_extension_does(fleet, door):
    with cut_off(door):
        eventually(lambda: not status_of(fleet, door)["connected"])
        door.clock.set_clock(-30 * DAY)
        door.clock.skip(6.9 * DAY)
        assert attempt(fleet, door).accepted
        door.clock.skip(0.2 * DAY)
        assert attempt(fleet, door).reason == "cache_too_old"
        extension = run(None, "edge", "extend", door.folder, "--by", "2d", "--reason", "flood", "--json")
        assert extension["seconds_left"] == 2 * DAY
        door.kill()
        door.start()
        door.clock.skip(1.9 * DAY)
        assert attempt(fleet, door).accepted
        door.clock.skip(0.2 * DAY)
        assert attempt(fleet, door).reason == "cache_too_old"
    fleet.wait_for_sync()
    assert attempt(fleet, door).accepted
    (record,) = run(fleet, "audit", "list", "--kind", "offline_extended", "--json")
    assert (record["edge"], record["details"]) == ("door", {"by": "2d", "reason": "flood"})


def test_status_warns_of_the_offline_limit(fleet, door):
    with cut_off(door):
        assert not status_of(fleet, door)["warnings"]
        run(fleet, "policy", "set", "--offline-limit", "3s")
        eventually(lambda: "warning: door: not in sync for" in run(fleet, "sync", "status"))
        run(fleet, "policy", "set", "--offline-limit", "7d")


@pytest.mark.skipif(not FAKETIME, reason="needs libfaketime, to move the clock that TLS reads")
def test_certificates_are_good_in_1970(fleet):
    edge = fleet.add_edge("no battery", central_matching=True, start=False)
    edge.environment = {
        "LD_PRELOAD": str(FAKETIME),
        "FAKETIME": "@1970-01-02 00:00:00",
        "NO_FAKE_STAT": "1",
        "FAKETIME_DONT_FAKE_MONOTONIC": "1",
    }
    edge.start()
    eventually(lambda: status_of(fleet, edge)["in_sync"], 90)
    assert status_of(fleet, edge)["clock_skew_seconds"] == pytest.approx(
        -times.now() / times.SECOND, rel=0.01
    )
