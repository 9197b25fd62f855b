"""`subject import` and `subject export` against a real controller."""

import subprocess
from pathlib import Path

import pytest

from edgematch.v1.admin_pb2 import LogQuery
from faults import run
from people import Signer, write_files
from terminal import answering


@pytest.fixture
def site(shared_fleet, tmp_path, monkeypatch):
    """A controller with nobody in it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EDGEMATCH_PROFILE", str(shared_fleet.profile))
    erase_everyone(shared_fleet)
    return shared_fleet


def erase_everyone(fleet):
    for person in fleet.operator.people():
        fleet.operator.erase(person.id)


def imported(fleet, text, *options, expect=0):
    Path("staff.csv").write_text(text, encoding="utf-8")
    return run(fleet, "subject", "import", "staff.csv", *options, expect=expect)


def state(fleet):
    """Anything that the controller does moves one of these."""
    return fleet.operator.status().revision, next(fleet.operator.log_pages(LogQuery(end=0))).log_size


def suspended(fleet):
    return [person.id for person in fleet.operator.people() if person.suspended]


def test_two_columns_need_no_option_and_a_second_run_changes_nothing(site, edgematch, tmp_path):
    before, text = state(site), "id;NAME\n007;Zoë\n7;Ada\n"
    assert "would be added: 007 Zoë" in imported(site, text, "--dry-run")
    assert state(site) == before
    assert "2 added." in edgematch("subject", "import", "staff.csv", stdin=subprocess.DEVNULL).stdout
    assert [(p["id"], p["name"]) for p in run(site, "subject", "list", "--json")] == [
        ("007", "Zoë"),
        ("7", "Ada"),
    ]
    before = state(site)
    assert imported(site, text, "--json")["unchanged"] == 2
    assert "would be changed: 7: name Ada -> Bea" in imported(site, text.replace("Ada", "Bea"), "--dry-run")
    assert state(site) == before


def test_bad_rows_stop_everything_unless_they_are_skipped(site):
    imported(site, "ID,Name\n1,Ada\n2,Bob\n3,Cy\n")
    before, text = state(site), "ID,Name,End date\n1,Ada,2099-01-31\n2,Bob,soon\n"
    assert "row 3, id 2: End date: 'soon' is not a date" in imported(
        site, text, "--suspend-missing", expect=2
    )
    assert state(site) == before
    done = imported(site, text, "--suspend-missing", "--skip-bad-rows", "--yes", "--json", expect=1)
    assert (done["changed"], done["errors"][0]["row"], suspended(site)) == (["1"], 3, ["3"])


def test_leavers_are_suspended_on_request_and_many_only_after_asking(site, edgematch):
    def staff(count):
        return "ID\n" + "".join(f"{number}\n" for number in range(count))

    imported(site, staff(10))
    site.operator.suspend("0")
    assert "left as they are: 3" in imported(site, staff(7))
    command = "subject", "import", "staff.csv", "--suspend-missing"
    assert "3 of 9 people" in edgematch(*command, stdin=subprocess.DEVNULL, expect=2).stderr
    answering(edgematch, "n", *command, expect=130)
    assert suspended(site) == ["0"]
    answering(edgematch, "y", *command)
    assert suspended(site) == ["0", "7", "8", "9"]

    site.operator.suspend("9")
    assert imported(site, staff(10), "--suspend-missing", "--json")["resumed"] == ["7", "8"]
    # The controller holds to this too, whatever a client asks.
    site.operator.resume("0", "9", by_import=True)
    assert suspended(site) == ["0", "9"]


@pytest.mark.parametrize("name", ["people.csv", "people.xlsx"])
def test_an_export_fills_an_empty_controller(site, name):
    def everyone():
        people = run(site, "subject", "list", "--json")
        return [person | {"key": None, "created_time": None} for person in people]

    imported(site, 'ID,Name,Status\n007,=Zoë,\n-1+1,,left\nb,"Bob, Jr.",\n')
    run(site, "subject", "set", "007", "--group", "R; D", "--group", "Night", "--valid-until", "2099-02-01")
    site.operator.suspend("b")
    people = everyone()
    run(site, "subject", "export", name)
    assert run(site, "subject", "import", name, "--json")["unchanged"] == 3
    erase_everyone(site)
    run(site, "subject", "import", name)
    assert everyone() == people
    assert suspended(site) == ["-1+1", "b"]


def test_people_are_enrolled_from_a_folder_each(site, tmp_path):
    for subject, count in {"01": 5, "02": 5, "03": 1, "99": 5}.items():
        (folder := tmp_path / "samples" / subject).mkdir(parents=True)
        write_files(folder, Signer(subject).references[:count])
    before, options = state(site), ("ID\n01\n02\n03\n04\n", "--samples", "samples", "--json")
    rehearsed = imported(site, *options, "--dry-run", expect=1)
    assert state(site) == before
    done = imported(site, *options, expect=1)
    assert done == rehearsed | {"applied": True}
    assert {error["id"]: error["cause"][:15] for error in done["errors"]} == {
        "99": "a folder has th",
        "03": "too few samples",
    }
    assert [person.id for person in site.operator.people() if person.enrolments] == ["01", "02"]
    before = state(site)
    assert imported(site, *options, expect=1)["already_enrolled"] == 2
    assert state(site) == before
    alone = run(site, "subject", "import", "samples", "--replace", "--json", expect=1)
    assert (alone["added"], alone["enrolled"]) == (["99"], ["01", "02", "99"])


def test_set_says_whether_the_person_is_new_and_checks_what_it_is_given(site):
    assert "Added a" in run(site, "subject", "set", "a", "--group", " Night ", "--valid-from", "2027-03-01")
    assert "Nothing" in run(site, "subject", "set", "a", "--group", "Night", "--valid-from", "20270301")
    assert "before the first" in run(site, "subject", "set", "a", "--valid-until", "2027-02-01", expect=2)
    assert "such as 2027" in run(site, "subject", "set", "a", "--valid-until", "1/4/2027", expect=2)
    person = run(site, "subject", "set", "a", "--group", "", "--json")
    assert (person["groups"], person["valid_from"], person["valid_until"]) == ([], "2027-03-01", "")


def test_more_people_than_one_call_takes(site):
    text = "ID,Name\n" + "".join(f"{number:05},Name {number}\n" for number in range(2100))
    assert "2100 added." in imported(site, text)
    assert "2100 unchanged." in imported(site, text)
