"""kill -9 of either side at the worst moments."""

import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from edgematch.errors import Unreachable
from faults import Badge, Saboteur, add_people, assert_logged_once, behind_its_back, cached_keys, cut_off, run
from people import eventually, logged

SIDES = ["edge", "controller"]


class Scene:
    def __init__(self, fleet):
        self.fleet, self.edge, self.controller = fleet, fleet.add_edge("door", start=False), fleet.controller
        self.in_edge, self.in_controller = Saboteur(self.edge), Saboteur(self.controller)
        self.badge = Badge(fleet, "ada")
        self.edge.start(wait=False)
        self.controller.stop()
        self.controller.start()
        self.edge.wait_until_started()
        fleet.wait_for_sync()

    def await_death(self, side):
        assert getattr(self, side).process.wait(60) == -signal.SIGKILL


@pytest.fixture(scope="module")
def scene(shared_fleet):
    return Scene(shared_fleet)


@pytest.mark.parametrize("side", SIDES)
def test_in_the_middle_of_a_page(scene, side):
    fleet, edge = scene.fleet, scene.edge
    with cut_off(edge), behind_its_back(fleet) as central:
        keys = add_people(central, [f"{side}-{number}" for number in range(600)], 20_000)
        scene.in_edge.kill_at("inside a page", getattr(scene, side), passes=1)
    scene.await_death(side)
    held = cached_keys(edge)
    arrived = [key in held for key in keys]
    assert any(arrived) and not all(arrived)
    assert arrived == sorted(arrived, reverse=True), "whole pages, in order"
    getattr(scene, side).start()
    assert run(fleet, "sync", "check", "--json")["damaged"] == []
    assert set(keys) <= cached_keys(edge)
    assert not edge.events("cache_damaged") and not edge.events("cache_discarded")


@pytest.mark.parametrize("side", SIDES)
@pytest.mark.parametrize("point", ["inside an upload", "before the acknowledgement"])
def test_during_an_upload(scene, point, side):
    fleet, edge = scene.fleet, scene.edge
    with cut_off(edge):
        answered = scene.badge.passes(edge, 120)
        scene.in_controller.kill_at(point, getattr(scene, side), passes=1)
    scene.await_death(side)
    with cut_off(edge):
        if side == "controller":
            answered += scene.badge.passes(edge)
        getattr(scene, side).start()
        arrived = {each.transaction for each in logged(fleet.operator)} & set(answered)
        assert 0 < len(arrived) < 120
    assert_logged_once(fleet, answered)
    assert [each["state"] for each in run(fleet, "edge", "list", "--json")] == ["in sync"]


def test_a_request_sent_again_after_a_crash_before_its_answer_is_decided_once(scene):
    fleet, edge = scene.fleet, scene.edge
    before = len(logged(fleet.operator, kinds=["decision"]))
    scene.in_edge.kill_at("before the answer", edge)
    with pytest.raises(Unreachable):
        scene.badge.at(edge, request_id="lost")
    scene.await_death("edge")
    edge.start()
    answer = scene.badge.at(edge, request_id="lost")
    assert answer.accepted
    assert not answer.transaction.startswith(edge.events("started")[0]["incarnation"])
    assert_logged_once(fleet, [answer.transaction])
    assert len(logged(fleet.operator, kinds=["decision"])) == before + 1


def test_no_answer_leaves_before_its_record_is_committed(scene):
    with ThreadPoolExecutor() as pool, closing(sqlite3.connect(scene.edge.folder / "journal.db")) as journal:
        journal.execute("BEGIN IMMEDIATE")
        asking = pool.submit(scene.badge.at, scene.edge)
        with pytest.raises(TimeoutError):
            asking.result(0.5)
        journal.rollback()
        transaction = asking.result(30).transaction
    eventually(lambda: logged(scene.fleet.operator, transaction=transaction))
