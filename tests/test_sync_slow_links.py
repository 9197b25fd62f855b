"""Links that work, but not in time."""

import pytest

from faults import Badge, Saboteur, add_people, behind_its_back, cached_keys, cut_off
from people import eventually


@pytest.fixture(scope="module")
def door(shared_fleet):
    edge = shared_fleet.add_edge("door", start=False)
    edge.saboteur = Saboteur(edge)
    edge.start()
    shared_fleet.wait_for_sync()
    return edge


def test_a_heartbeat_that_was_held_up_does_not_renew_the_cache(shared_fleet, door):
    badge = Badge(shared_fleet, "ada")
    shared_fleet.wait_for_sync()
    door.saboteur.skip(3600)
    eventually(lambda: any("late" in each["cause"] for each in door.events("link_down")))
    shared_fleet.wait_for_sync()
    assert badge.passes(door)


def test_a_page_that_takes_longer_than_the_limit_of_silence_gets_through(shared_fleet, door):
    with cut_off(door), behind_its_back(shared_fleet) as central:
        door.link.bytes_per_second = 100_000
        keys = add_people(central, ["large"], 650_000)
    eventually(lambda: set(keys) <= cached_keys(door), 90)
    assert any("silent" in each["cause"] for each in door.events("link_down"))
