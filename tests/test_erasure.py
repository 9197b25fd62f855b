"""Erasure, its receipt, a person's report, and retention."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from sqlalchemy import select

from edgematch_central import passphrase
from edgematch_central.registry import erasure
from edgematch_central.storage import tables
from faults import Badge, add_people, behind_its_back, cached_keys, cut_off, run, sql
from people import Signer, eventually, write_files


@pytest.fixture(scope="module")
def fleet(shared_fleet):
    shared_fleet.add_edge("door")
    return shared_fleet


@pytest.fixture
def door(fleet):
    fleet.wait_for_sync()
    return fleet.edges[0]


def found_in(daemon, values):
    """The values of which any file of the daemon, its log included, holds even a piece."""
    pieces = {
        int.from_bytes(value[start : start + 8], "little"): value
        for value in values
        for start in range(0, len(value) - 7, 64)
    }
    wanted, found = np.array(list(pieces), "u8"), set()
    for path in [daemon.log_path, *filter(lambda each: each.is_file(), daemon.folder.rglob("*"))]:
        data = path.read_bytes()
        for start in range(min(8, len(data))):
            words = np.frombuffer(data, "<u8", (len(data) - start) // 8, start)
            found.update(pieces[int(word)] for word in wanted[np.isin(wanted, words[words > 0])])
    return found


def stored(fleet, door, keys):
    """What each daemon has in its rows for these people. On PostgreSQL the controller's files hold none."""
    at_edge = sql(door.folder / "cache.db", "SELECT key, lookup, subject, templates FROM subjects")
    rows = {door: at_edge, fleet.controller: []}
    with behind_its_back(fleet) as central, central.store.read() as connection:
        if not central.store.database.shared:
            people, templates = tables.subjects.c, tables.templates.c
            rows[fleet.controller] += connection.execute(select(people.key, people.lookup, people.sealed))
            rows[fleet.controller] += connection.execute(select(templates.key, templates.sealed))
    held = {
        daemon: {part for key, *rest in each if key in keys for part in rest} for daemon, each in rows.items()
    }
    assert len(held[door]) == 3 * len(keys)
    for daemon, values in held.items():
        assert found_in(daemon, values) == values, "the search must find them while they are there"
    return held


def test_nothing_is_left_of_an_erased_person_even_after_they_try_again(fleet, door):
    run(fleet, "policy", "set", "--template-update", "off")
    leaver = Signer("leaver-4711").enrol(fleet.operator, name="Zoë Quintessa")
    keys = {fleet.operator.person(leaver.id).key}
    fleet.wait_for_sync()
    earlier = stored(fleet, door, keys)
    leaver.enrol(fleet.operator, replace=True)
    fleet.wait_for_sync()
    accepted = door.sensor.verify(leaver.id, leaver.signature(), request_id=f"{leaver.id}/1")
    assert accepted.name == "Zoë Quintessa"
    held = stored(fleet, door, keys)
    assert "add --yes" in run(fleet, "subject", "erase", leaver.id, expect=2)
    receipt = run(fleet, "subject", "erase", leaver.id, "--yes", "--wait", "--json")
    assert (receipt["complete"], receipt["confirmed"]) == (True, ["door"])
    for daemon in held:
        assert not found_in(daemon, held[daemon] | earlier[daemon])
    again = door.sensor.verify(leaver.id, leaver.signature(), request_id=f"{leaver.id}/2")
    assert again.reason == "unknown_subject"
    fleet.wait_for_sync()
    for daemon in held:
        assert not found_in(daemon, [leaver.id.encode(), "Zoë Quintessa".encode()])
    assert sql(door.folder / "journal.db", "SELECT count(*) FROM traces") == [(0,)]
    (record,) = run(fleet, "audit", "list", "--transaction", accepted.transaction, "--json")
    assert (record["accepted"], record["subject"]) == (True, None)
    run(fleet, "audit", "verify")


def test_nor_after_a_thousand_erasures_among_people_who_stay(fleet, door):
    keys = []
    with behind_its_back(fleet) as central:
        # Rows of many sizes, so that pages are split and rows are moved.
        for size in (40, 300, 1200, 5000):
            keys += add_people(central, [f"person-{size}-{number}" for number in range(300)], size)
    leaving = [key for number, key in enumerate(keys) if number % 6]
    fleet.wait_for_sync()
    held = stored(fleet, door, set(leaving))
    with behind_its_back(fleet) as central:
        for part in range(4):
            with central.store.write("test") as write:
                for key in leaving[part::4]:
                    erasure.erase(central, write, key, "request")
    assert run(fleet, "sync", "check", "--json")["in_sync"]
    for daemon in held:
        assert not found_in(daemon, held[daemon] | {b"person-300-", b"Name of person"})
    assert len(leaving) == 1000 and cached_keys(door) == set(keys) - set(leaving)
    run(fleet, "audit", "verify")


def test_decisions_go_on_while_the_clean_up_is_stuck_and_it_is_not_confirmed(fleet, door):
    stayer, leaver = Badge(fleet, "stayer"), Badge(fleet, "stuck")
    fleet.wait_for_sync()
    with closing(sqlite3.connect(door.folder / "cache.db")) as in_the_way:
        in_the_way.execute("BEGIN")
        in_the_way.execute("SELECT count(*) FROM subjects").fetchall()
        receipt = fleet.operator.erase(leaver.id).receipt
        eventually(lambda: leaver.at(door).reason == "unknown_subject")
        assert not fleet.operator.wait_for_sync(1).in_sync
        assert run(fleet, "subject", "receipt", receipt, "--json", expect=1)["unconfirmed"] == ["door"]
        in_the_way.rollback()
        in_the_way.execute("BEGIN IMMEDIATE")
        assert stayer.passes(door, 20)
    eventually(lambda: fleet.operator.receipt(receipt).complete)


def test_the_receipt_names_edges_that_have_not_confirmed_and_backups_that_hold_the_person(
    fleet, door, tmp_path, monkeypatch
):
    monkeypatch.setenv("EDGEMATCH_PASSPHRASE", "secret")
    monkeypatch.setattr(passphrase, "SCRYPT_COST", 2)
    run(None, "central", "backup", fleet.controller.folder, tmp_path / "before")
    Badge(fleet, "backed up")
    run(None, "central", "backup", fleet.controller.folder, tmp_path / "during")
    with cut_off(door):
        shown = run(
            fleet, "subject", "erase", "backed up", "--yes", "--wait", "--timeout", 0.2, "--json", expect=1
        )
        assert (shown["complete"], shown["unconfirmed"]) == (False, ["door"])
        run(None, "central", "backup", fleet.controller.folder, tmp_path / "after")
    fleet.wait_for_sync()
    shown = run(fleet, "subject", "receipt", shown["receipt"], "--json")
    assert (shown["confirmed"], [each["file"] for each in shown["older_backups"]]) == (["door"], ["during"])
    assert "no erasure has" in run(fleet, "subject", "receipt", "nonsense", expect=2)


def test_the_report_holds_consent_and_every_record_and_is_itself_logged(fleet, door, tmp_path):
    asker = Signer("asker")
    files = write_files(tmp_path, asker.references)
    run(fleet, "subject", "enrol", "asker", *files, "--name", "A. Sker", "--consent", "2021-03-01T08:00Z")
    fleet.wait_for_sync()
    answer = door.sensor.verify("asker", asker.signature())
    fleet.wait_for_sync()
    report = run(fleet, "subject", "report", "asker", "--json")
    assert (report["name"], report["held_at"], report["kept"]) == ("A. Sker", ["door"], "until erased")
    assert report["enrolments"][0]["consent_time"] == "2021-03-01T08:00:00.000000Z"
    kinds = [each["kind"] for each in report["records"] if each["kind"] != "template_updated"]
    assert kinds == ["enrol", "decision", "export"]
    assert report["records"][1]["transaction"] == answer.transaction
    assert "A. Sker" in run(fleet, "subject", "report", "asker")
