"""Several controllers on one PostgreSQL, and getting there from SQLite."""

import itertools
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest
from sqlalchemy import select

from edgematch.errors import EdgematchError
from edgematch.operator_client import Operator
from edgematch.samples import Sample
from edgematch.v1.admin_pb2 import Details
from edgematch_central.controller import Controller
from edgematch_central.storage import tables
from edgematch_cli.fleet import Fleet
from people import Signer, eventually, logged
from postgres import Postgres


def test_nothing_is_lost_doubled_or_skipped_when_a_replica_and_postgresql_die(edgematch, postgres, tmp_path):
    # A server of its own, as this one crashes.
    with Postgres() as server, Fleet(tmp_path, server.new_database()) as fleet:
        second = fleet.add_replica()
        doors = [fleet.add_edge(name, start=False) for name in ("north", "south")]
        fleet.start_edges()
        fleet.wait_for_sync()
        answered, confirmed, done = [], [], threading.Event()

        def sense(door):
            while not done.wait(0.02):
                answered.append(door.sensor.verify("nobody", Sample(b"")).transaction)

        def write(name, addresses):
            profile = tmp_path / f"{name}.toml"
            old = f'"{fleet.address}", "{next(iter(fleet.replicas))}"'
            profile.write_text(
                fleet.profile.read_text().replace(old, ", ".join(f'"{each}"' for each in addresses))
            )
            with Operator(profile) as operator:
                for number in itertools.takewhile(lambda _: not done.wait(0.02), itertools.count()):
                    with suppress(EdgematchError):
                        operator.put([Details(id=f"{name}-{number}")])
                        confirmed.append(f"{name}-{number}")

        def carry_on():
            goal = len(confirmed) + 10
            eventually(lambda: len(confirmed) >= goal, 60)

        addresses = [fleet.address, *fleet.replicas]
        with ThreadPoolExecutor(4) as load:
            jobs = [load.submit(sense, door) for door in doors]
            jobs += [load.submit(write, "a", addresses), load.submit(write, "b", addresses[::-1])]
            try:
                for replica in (fleet.controller, second):
                    carry_on()
                    replica.kill()
                    carry_on()
                    # Both edges must now be on the one that is left.
                    eventually(
                        lambda: all(edge.connected for edge in fleet.operator.wait_for_sync(5).status.edges),
                        60,
                    )
                    replica.start()
                server.crash()
                time.sleep(0.5)
                server.start()
                carry_on()
            finally:
                done.set()
            for job in jobs:
                job.result()

        result = fleet.operator.wait_for_sync(90)
        assert result.in_sync and result.repaired == []
        assert not any(door.events("cache_damaged") or door.events("history_changed") for door in doors)
        assert Counter(each.transaction for each in logged(fleet.operator, kinds=["decision"])) == Counter(
            set(answered)
        )
        people = [person.id for person in fleet.operator.people()]
        assert set(confirmed) <= set(people)
        assert sorted(each.subject for each in logged(fleet.operator, kinds=["add"])) == people
        edgematch("audit", "verify", "--profile", fleet.profile)


def test_a_write_at_one_replica_wakes_the_others(postgres, tmp_path):
    url = postgres.new_database()
    with Fleet(tmp_path, url) as fleet, postgres.connect(url) as listener:
        listening = "SELECT count(*) FROM pg_stat_activity WHERE query = 'LISTEN edgematch' AND datname = %s"
        eventually(lambda: listener.execute(listening, [Path(url).name]).fetchone() == (1,))
        listener.execute("LISTEN edgematch")
        fleet.operator.put([Details(id="new")])
        assert [note.channel for note in listener.notifies(timeout=10, stop_after=1)] == ["edgematch"]


def test_moving_to_postgresql_then_erasing_backing_up_and_restoring_there(edgematch, postgres, tmp_path):
    url, passphrase = postgres.new_database(), {"EDGEMATCH_PASSPHRASE": "long enough"}
    with Fleet(tmp_path) as fleet:
        folder, door = fleet.controller.folder, fleet.add_edge("door")
        stays, leaves = Signer("stays").enrol(fleet.operator), Signer("leaves").enrol(fleet.operator)
        fleet.wait_for_sync()
        assert "already running" in edgematch("central", "move", folder, "--database", url, expect=2).stderr
        fleet.controller.stop()
        offline = door.sensor.verify("stays", stays.signature())
        edgematch("central", "move", folder, "--database", url)
        assert list(folder.glob("central.db*")) == []
        fleet.controller.start()
        fleet.wait_for_sync()
        assert not door.events("history_changed")
        assert [each.transaction for each in logged(fleet.operator, accepted=True)] == [offline.transaction]
        edgematch("audit", "verify", "--profile", fleet.profile)

        with closing(Controller(folder)) as central, central.store.read() as connection:
            key = fleet.operator.person(leaves.id).key
            sealed = [
                connection.scalar(select(t.c.sealed).where(t.c.key == key))
                for t in (tables.subjects, tables.templates)
            ]

        def in_table_files():
            with postgres.connect() as connection:
                connection.execute("CHECKPOINT")
                (number,) = connection.execute(
                    "SELECT oid FROM pg_database WHERE datname = %s", [Path(url).name]
                ).fetchone()
            stored = b"".join(
                path.read_bytes() for path in (postgres.folder / "base" / str(number)).iterdir()
            )
            return [value[:32] in stored for value in sealed]

        assert in_table_files() == [True, True]
        fleet.operator.erase("leaves")
        fleet.wait_for_sync()
        assert in_table_files() == [False, False]

        edgematch("central", "backup", folder, tmp_path / "backup", env=passphrase)
        fleet.controller.stop()
        folder.rename(tmp_path / "lost")
        refusal = edgematch(
            "central", "restore", tmp_path / "backup", folder, "--database", url, env=passphrase, expect=2
        )
        assert "already belongs to a controller" in refusal.stderr
        edgematch(
            "central",
            "restore",
            tmp_path / "backup",
            folder,
            "--database",
            postgres.new_database(),
            env=passphrase,
        )
        fleet.controller.start()
        fleet.wait_for_sync()
        assert [person.id for person in fleet.operator.people()] == ["stays"]
        assert door.sensor.verify("stays", stays.signature()).accepted


@pytest.mark.parametrize(
    ("url", "cause"), [("mysql://host/db", "PostgreSQL or a SQLite file"), ("what", "a URL such as")]
)
def test_a_bad_database_leaves_no_folder(edgematch, tmp_path, url, cause):
    assert cause in edgematch("central", "init", tmp_path / "new", "--database", url, expect=2).stderr
    assert not (tmp_path / "new").exists()
