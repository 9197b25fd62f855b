"""The edge's cache, journal and clock through damage, upgrades and reboots, with no process between."""

import random
import sqlite3
import time
from contextlib import closing

import pytest
from sqlite_utils.migrations import Migrations

from edgematch import times
from edgematch.errors import StorageError
from edgematch.times import DAY, SECOND
from edgematch.v1.admin_pb2 import SuspendRequest
from edgematch.v1.stored_pb2 import EdgeMemory, Freshness, Presence
from edgematch_central.presence import fleet_status
from edgematch_edge import schema
from edgematch_edge.cache import Cache, CacheDamaged
from edgematch_edge.cache_check import Snapshot
from edgematch_edge.clock import Clock
from edgematch_edge.database import open_database
from edgematch_edge.edge import Edge
from faults import add_people, sql
from wired import WiredEdge, wired_pair


@pytest.fixture
def pair(tmp_path):
    with wired_pair(tmp_path) as both:
        yield both


def test_whatever_bytes_of_the_cache_rot_it_never_answers_wrongly_and_can_be_repaired(pair):
    pair.controller.give_pin("leaver")
    pair.controller.people.Suspend(SuspendRequest(ids=["leaver"]))
    pair.door.sync(pair.controller)
    edge, path, chance = pair.door.edge, pair.door.folder / "cache.db", random.Random(1)
    ada, leaver = (edge.cache.find(subject).subject for subject in ("ada", "leaver"))
    edge.cache.close()
    sound = path.read_bytes()
    used, noticed = [place for place, byte in enumerate(sound) if byte], 0
    for _ in range(100):
        rotten = bytearray(sound)
        rotten[chance.choice(used)] ^= 1 << chance.randrange(8)
        path.write_bytes(rotten)
        with closing(Cache(path.parent, edge.sealer, edge.authority)) as cache:
            try:
                found = [cache.find(subject) for subject in ("ada", "leaver")]
                assert not found[0] or found[0].subject == ada
                assert not found[1] or cache.denials.suspensions(leaver.key)
                noticed += not all(found)
                with closing(Snapshot(cache)):
                    cache.start_over()
            except CacheDamaged:
                noticed += 1
                cache.discard()
    assert noticed > 30


def test_a_suspension_acts_though_its_page_cannot_be_written_and_is_saved_with_the_next(pair):
    door, controller = pair.door, pair.controller
    controller.give_pin("ben")
    for subject in ("ben", "ada"):
        controller.people.Suspend(SuspendRequest(ids=[subject]))
    door.edge.cache._writer.execute("PRAGMA busy_timeout = 0")
    with closing(sqlite3.connect(door.folder / "cache.db")) as in_the_way:
        in_the_way.execute("BEGIN IMMEDIATE")
        with pytest.raises(StorageError, match="cannot write the cache"):
            door.read_page()
    assert door.verify("ada", pair.pin).reason == "suspended"
    assert len(door.read_page(budget=140).denials) == 1
    pair.door = door.restarted()
    assert pair.door.verify("ada", pair.pin).reason == "suspended"


def test_a_new_edge_accepts_nobody_before_it_has_every_denial(pair, tmp_path):
    controller = pair.controller
    add_people(controller.central, ["first", "second"], 10)
    for subject in ("first", "second", "ada"):
        controller.people.Suspend(SuspendRequest(ids=[subject]))
    gate = controller.join("gate", tmp_path / "gate")
    with closing(gate.edge):
        gate.connect(controller)
        reasons = [gate.verify("ada", pair.pin).reason]
        while reasons[-1] != "suspended":
            gate.read_page(budget=140)
            reasons.append(gate.verify("ada", pair.pin).reason)
    assert reasons[:3] == ["cache_too_old"] * 3 and "matched" not in reasons


def test_lockouts_outlast_a_rebuilt_cache(pair):
    for _ in range(5):
        pair.door.verify("ada", "wrong")
    pair.door.edge.cache.discard()
    pair.door = pair.door.restarted()
    pair.door.sync(pair.controller)
    assert pair.door.verify("ada", pair.pin).reason == "locked_out"


def test_a_corrupt_journal_is_never_thrown_away_but_can_be_moved_aside(pair):
    pair.door.edge.close()
    journal = pair.door.folder / "journal.db"
    journal.write_bytes(b"not a database" * 1000)
    with pytest.raises(StorageError, match=r"journal\.db"):
        Edge(pair.door.folder)
    journal.rename(journal.with_name("corrupt"))
    pair.door = WiredEdge(pair.door.folder)
    answer = pair.door.verify("ada", pair.pin)
    pair.door.sync(pair.controller)
    assert answer.accepted and pair.controller.logged(transaction=answer.transaction)


@pytest.mark.parametrize("store", ["cache", "journal"])
def test_a_store_from_a_newer_version_is_refused_and_left_alone(pair, store):
    path = pair.door.folder / f"{store}.db"
    sql(path, "INSERT INTO _sqlite_migrations (migration_set, name, applied_at) VALUES (?, 'new', '')", store)
    with pytest.raises(StorageError, match="newer edgematch"):
        Edge(pair.door.folder)
    assert sql(path, "SELECT count(*) FROM _sqlite_migrations WHERE name = 'new'") == [(1,)]


def test_an_older_journal_is_copied_before_it_is_migrated(pair):
    answer, folder = pair.door.verify("ada", pair.pin), pair.door.folder
    pair.door.edge.close()
    later = Migrations("journal")
    later()(schema.first_journal_tables)
    later(name="harmful")(lambda database: database.execute("DELETE FROM records"))
    open_database(folder / "journal.db", later).close()
    assert sql(folder / "journal.db", "SELECT count(*) FROM records") == [(0,)]
    (folder / "journal-before-upgrade-1.db").replace(folder / "journal.db")
    pair.door = WiredEdge(folder)
    pair.door.sync(pair.controller)
    assert pair.controller.logged(transaction=answer.transaction)


@pytest.mark.parametrize(
    ("days", "warning"), [(3.4, None), (3.6, "stops accepting in 3.4d"), (8, "has stopped")]
)
def test_the_warning_begins_at_half_of_the_offline_limit(pair, days, warning):
    seen = times.now() - round(days * DAY * SECOND)
    presence = Presence(seen_time=seen, report={"time": seen, "cache_age_seconds": 0})
    with pair.controller.central.store.read() as connection:
        (status,) = fleet_status(connection, {pair.door.edge.identity.serial: presence}).edges
    assert [warning in each for each in status.warnings] == [True] * bool(warning)


class Host:
    """Its clocks, in seconds, and an edge's memory of having been in sync a moment ago."""

    def __init__(self, monkeypatch):
        self.wall, self.uptime, self.memory = 1.8e9, 1000.0, EdgeMemory()
        monkeypatch.setattr(time, "clock_gettime", lambda clock: self.uptime)
        monkeypatch.setattr(times, "now", lambda: round(self.wall * SECOND))
        self.clock = Clock(self.memory, Freshness(), 0)
        self.clock.heard(times.now())
        self.freshness = self.clock.fresh()

    def run(self, days):
        self.wall, self.uptime = self.wall + days * DAY, self.uptime + days * DAY

    def reboot(self, off_days=0):
        self.clock.remember()
        self.wall, self.uptime = self.wall + off_days * DAY, 0.0
        self.clock = Clock(self.memory, self.freshness, 0)

    def age_in_days(self):
        return round(self.clock.cache_age(self.freshness, self.clock.read(self.freshness)) / DAY, 3)


def test_time_spent_running_counts_through_reboots_with_a_dead_clock(monkeypatch):
    host = Host(monkeypatch)
    for days in (3, 6):
        host.run(3)
        host.wall = 0
        host.reboot()
        assert host.age_in_days() == days
        assert host.clock.read(host.freshness).suspect


def test_time_spent_switched_off_counts_though_the_clock_is_then_set_back(monkeypatch):
    host = Host(monkeypatch)
    host.memory.extended_until = host.clock.running() + 9 * DAY
    host.reboot(off_days=8)
    host.wall -= 8 * DAY
    assert host.age_in_days() == 8
    host.reboot()
    assert host.age_in_days() == 8
    assert host.clock.extension_left() == pytest.approx(DAY)


def test_an_extension_given_ahead_of_an_outage_holds(monkeypatch):
    host = Host(monkeypatch)
    host.memory.extended_until = host.clock.running() + 10 * DAY
    host.freshness = host.clock.fresh()
    host.run(9)
    assert host.clock.extension_left() == pytest.approx(DAY)
