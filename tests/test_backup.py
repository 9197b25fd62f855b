"""A controller lost and restored from an old backup, under edges that kept running."""

import shutil
import threading
from types import SimpleNamespace

import pytest

from edgematch_central import passphrase
from faults import Badge, assert_logged_once, cached_keys, cut_off, run, status_of
from people import eventually


@pytest.fixture(scope="module")
def story(shared_fleet):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDGEMATCH_PASSPHRASE", "correct horse")
        patch.setattr(passphrase, "SCRYPT_COST", 2)
        story = SimpleNamespace(fleet=shared_fleet, backup=shared_fleet.folder / "backup")
        back_up_under_load(story)
        carry_on(story)
        lose_and_restore(story)
        yield story


def back_up_under_load(story):
    fleet = story.fleet
    story.door, story.stolen = (fleet.add_edge(name, start=False) for name in ("door", "stolen"))
    story.door.start(wait=False)
    story.ada, story.leaver, story.suspended = (Badge(fleet, name) for name in ("ada", "leaver", "suspended"))
    run(fleet, "operator", "issue", "fired", "--role", "auditor", "-o", fleet.folder / "fired.toml")
    story.token = fleet.operator.invite("never used").code
    eventually(lambda: status_of(fleet, story.door)["in_sync"], 90)
    story.answered, done = [], threading.Event()

    def load():
        while not done.wait(0.002):
            story.answered += story.ada.passes(story.door)

    (loading := threading.Thread(target=load)).start()
    try:
        eventually(lambda: len(story.answered) > 20)
        run(None, "central", "backup", fleet.controller.folder, story.backup)
    finally:
        done.set()
        loading.join()


def carry_on(story):
    fleet = story.fleet
    run(fleet, "edge", "revoke", "stolen")
    run(fleet, "operator", "revoke", "fired")
    story.late, story.newcomer = fleet.add_edge("late"), Badge(fleet, "newcomer")
    story.receipt = fleet.operator.erase("leaver").receipt
    fleet.operator.suspend("suspended")
    fleet.wait_for_sync()
    story.answered += story.ada.passes(story.door, 5) + story.newcomer.passes(story.late, 5)
    fleet.wait_for_sync()
    run(fleet, "audit", "checkpoint", fleet.folder / "before the loss")


def lose_and_restore(story):
    fleet = story.fleet
    with cut_off(story.door, story.late):
        fleet.controller.kill()
        shutil.rmtree(fleet.controller.folder)
        story.restored = run(None, "central", "restore", story.backup, fleet.controller.folder, "--json")
        story.accept = "--accept-restore", story.restored["restore"]
        fleet.controller.start()
        story.as_restored = [person["id"] for person in run(fleet, "subject", "list", "--json")]
        run(None, "central", "backup", fleet.controller.folder, fleet.folder / "after the restore")
        # The counter passes the edges' cursors again before they call.
        for number in range(10):
            Badge(fleet, f"since {number}")
        story.again = Badge(fleet, "newcomer")
    eventually(lambda: status_of(fleet, story.door)["in_sync"])
    eventually(lambda: "late" in run(fleet, "sync", "status"))


def test_a_restore_says_what_may_be_lost_and_voids_unused_tokens(story, tmp_path):
    assert story.as_restored == ["ada", "leaver", "suspended"]
    assert story.restored["voided"] == 1 and "enrolments" in story.restored["may_be_lost"]
    assert "voided" in run(None, "edge", "join", tmp_path / "edge", story.token, expect=2)


def test_edges_hand_back_the_denials_that_it_forgot(story):
    fleet = story.fleet
    assert "no subject" in run(fleet, "subject", "show", "leaver", expect=2)
    assert run(fleet, "subject", "show", "suspended", "--json")["suspended"]
    assert [each.at(story.door).reason for each in (story.leaver, story.suspended)] == [
        "unknown_subject",
        "suspended",
    ]
    assert "is revoked" in run(None, "audit", "list", "--profile", fleet.folder / "fired.toml", expect=2)
    assert status_of(fleet, story.stolen)["state"] == "revoked"
    backups = fleet.operator.receipt(story.receipt).older_backups
    assert [each.file for each in backups] == ["backup", "after the restore"]


def test_edges_converge_on_the_restored_state(story):
    assert story.door.events("history_changed")
    assert cached_keys(story.door) == {person.key for person in story.fleet.operator.people()}
    assert story.newcomer.at(story.door).reason == "no_match"
    assert story.again.passes(story.door)


def test_an_edge_that_joined_after_the_backup_uploads_but_reads_only_once_approved(story):
    fleet, late = story.fleet, story.late
    story.answered += story.ada.passes(late)
    eventually(lambda: run(fleet, "audit", "list", "--transaction", story.answered[-1], "--json"))
    assert status_of(fleet, late)["state"] == "unapproved"
    assert fleet.operator.person("since 0").key not in cached_keys(late)
    # It holds the newcomer under a key that the controller has forgotten, so it must confirm nothing.
    assert "late" in run(fleet, "subject", "suspend", "newcomer", "--json")["unconfirmed"]
    receipt = run(
        fleet, "subject", "erase", "newcomer", "--yes", "--wait", "--timeout", 1, "--json", expect=1
    )
    assert "late" in receipt["unconfirmed"] and story.newcomer.at(late).accepted
    run(fleet, "edge", "approve", "late")
    fleet.wait_for_sync()
    assert cached_keys(late) == cached_keys(story.door)
    assert story.newcomer.at(late).reason == "unknown_subject"


def test_the_log_is_refilled_and_verifies_once_the_restore_is_accepted_by_name(story):
    fleet = story.fleet
    run(fleet, "edge", "approve", "late")
    assert_logged_once(fleet, story.answered, *story.accept)
    for options in ([], ["--accept-restore", "another"]):
        assert " ".join(story.accept) in run(fleet, "audit", "verify", *options, expect=1)
    findings = run(
        fleet, "audit", "verify", *story.accept, "--witness", fleet.folder / "before the loss", "--json"
    )
    assert findings["witnesses_lost_in_restores"] >= 1
