"""Erasing people who have not been seen for too long."""

from edgematch.times import DAY
from faults import Badge, Saboteur, cut_off, run
from people import eventually


def due(fleet):
    return run(fleet, "subject", "retention", "30d", "--dry-run", "--json")["due"]


def ids(fleet):
    return [person["id"] for person in run(fleet, "subject", "list", "--json")]


def test_retention_erases_only_those_whom_no_edge_can_have_seen(fleet):
    door = fleet.add_edge("door", start=False)
    clocks = Saboteur(fleet.controller), Saboteur(door)
    door.start(wait=False)
    fleet.controller.stop()
    fleet.controller.start()
    Badge(fleet, "gone")
    regular = Badge(fleet, "regular", valid=100 * DAY)
    run(fleet, "policy", "set", "--offline-limit", "60d")
    fleet.wait_for_sync()
    assert "Retention is off" in run(fleet, "subject", "retention")
    assert due(fleet) == []

    clocks[0].set_clock(40 * DAY)
    fleet.wait_for_sync()
    assert due(fleet) == [], "one clock that has jumped erases nobody"

    with cut_off(door):
        clocks[1].set_clock(40 * DAY)
        regular.passes(door)
        assert due(fleet) == [], "the edge that is away may have seen anyone"
    Badge(fleet, "new")
    fleet.wait_for_sync()
    assert due(fleet) == ["gone"]
    assert "1 would be erased at once" in run(fleet, "subject", "retention", "30d", expect=2)
    assert ids(fleet) == ["gone", "new", "regular"]

    run(fleet, "subject", "retention", "30d", "--yes")
    eventually(lambda: ids(fleet) == ["new", "regular"])
    (record,) = run(fleet, "audit", "list", "--kind", "erase", "--json")
    assert record["details"]["cause"] == "retention"
    fleet.wait_for_sync()
    run(fleet, "subject", "receipt", record["details"]["receipt"])
    assert run(fleet, "subject", "retention", "--off", "--json")["retention_seconds"] is None
