"""Reading the log, and taking it elsewhere."""

import csv
import json
import subprocess
import sys
from base64 import b64decode, b64encode

import pytest

from edgematch import times
from edgematch.certificates import new_key, public_pem
from edgematch.operator_client import Operator
from edgematch.v1.admin_pb2 import PolicyChange
from edgematch.v1.state_pb2 import Threshold
from edgematch_central.log.queries import PAGE_ROWS
from faults import Badge, add_people, behind_its_back, cut_off, run
from people import Signer, eventually

FORMULA = '=HYPERLINK("x";"y"),1'


@pytest.fixture(scope="module")
def fleet(shared_fleet):
    fleet = shared_fleet
    door, gate = (fleet.add_edge(name, start=False) for name in ("door", "gate"))
    fleet.ada, formula = Badge(fleet, "ada"), Badge(fleet, FORMULA)
    for edge in fleet.edges:
        edge.start(wait=False)
    fleet.wait_for_sync()
    fleet.early = [*fleet.ada.passes(door), *formula.passes(door)]
    fleet.middle = times.iso(times.now())
    fleet.late = [*fleet.ada.passes(gate), gate.sensor.verify("ada", formula.pin).transaction]
    fleet.wait_for_sync()
    return fleet


def listed(fleet, *filters):
    return run(fleet, "audit", "list", "--json", *filters)


def test_list_filters(fleet):
    def chosen(*filters):
        return {each["transaction"] for each in listed(fleet, "--kind", "decision", *filters)}

    assert chosen() == {*fleet.early, *fleet.late}
    assert chosen("--subject", "ada") == {fleet.early[0], *fleet.late}
    assert chosen("--edge", "door") == chosen("--until", fleet.middle) == set(fleet.early)
    assert chosen("--since", fleet.middle) == set(fleet.late)
    assert chosen("--edge", "gate", "--outcome", "accepted") == {fleet.late[0]}
    (rejected,) = listed(fleet, "--outcome", "rejected")
    fields = [rejected[name] for name in ("transaction", "edge", "subject", "accepted", "reason")]
    assert fields == [fleet.late[1], "gate", "ada", False, "no_match"]
    assert "the kinds are" in run(fleet, "audit", "list", "--kind", "decisions", expect=2)


def test_follow_prints_new_records_as_they_come(fleet):
    arguments = ["--profile", fleet.profile, "--json", "--follow", "--after", listed(fleet)[-1]["cursor"]]
    command = [sys.executable, "-m", "edgematch_cli", "audit", "list", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as following:
        try:
            for _ in range(2):
                (transaction,) = fleet.ada.passes(fleet.edges[0])
                assert json.loads(following.stdout.readline())["transaction"] == transaction
        finally:
            following.terminate()


def test_csv_keeps_text_from_running_and_json_lines_keep_it_exact(fleet, tmp_path):
    for name in ("log.csv", "log.jsonl"):
        assert run(fleet, "audit", "export", tmp_path / name, "--subject", FORMULA, "--json")["records"] == 3
    with (tmp_path / "log.csv").open(newline="", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert {row["subject"] for row in rows} == {f"'{FORMULA}"}
    assert (rows[-1]["transaction"], rows[-1]["accepted"]) == (fleet.early[1], "1")
    lines = (tmp_path / "log.jsonl").read_text().splitlines()
    assert list(map(json.loads, lines)) == listed(fleet, "--subject", FORMULA)


@pytest.fixture(scope="module")
def key(fleet):
    (fleet.folder / "key.pem").write_text(run(fleet, "audit", "key"))
    return fleet.folder / "key.pem"


def with_an_accept_turned(line):
    fields = json.loads(line)
    entry = b64decode(fields["entry"])
    assert b"matched" in entry
    return json.dumps(fields | {"entry": b64encode(entry.replace(b"matched", b"replays")).decode()})


def test_a_bundle_is_checked_with_only_the_public_key(fleet, key, tmp_path, edgematch):
    bundle, stranger = tmp_path / "log.bundle", tmp_path / "other.pem"
    count = run(fleet, "audit", "export", bundle, "--json")["records"]
    findings = json.loads(edgematch("audit", "verify", bundle, "--key", key, "--json").stdout)
    assert (findings["ok"], findings["records"]) == (True, count)
    stranger.write_bytes(public_pem(new_key().public_key()))
    assert "not signed" in run(None, "audit", "verify", bundle, "--key", stranger, expect=1)
    head, *rows = bundle.read_text().splitlines()
    at = listed(fleet, "--transaction", fleet.early[0])[0]["position"]
    for position, spoilt in [
        (at, [*rows[:at], with_an_accept_turned(rows[at]), *rows[at + 1 :]]),
        (at, rows[:at] + rows[at + 1 :]),
        (at, [*rows[:at], rows[at + 1], rows[at], *rows[at + 2 :]]),
        (count - 1, rows[:-1]),
        (None, [*rows[:at], "[" * 100_000]),
    ]:
        bundle.write_text("\n".join([head, *spoilt]))
        assert run(None, "audit", "verify", bundle, "--key", key, "--json", expect=1)["position"] == position
    for junk in ("", "position,time\n", "[]", head.replace('"head": {', '"head": {"x": 1, ')):
        bundle.write_text(junk)
        assert "is not an audit bundle" in run(None, "audit", "verify", bundle, "--key", key, expect=2)


def test_a_bundle_of_one_transaction_proves_it_and_shows_nothing_else(fleet, key, tmp_path):
    bundle = tmp_path / "one.bundle"
    run(fleet, "audit", "export", bundle, "--transaction", fleet.early[0])
    (proved,) = run(None, "audit", "verify", bundle, "--key", key, "--json")["proved"]
    assert (proved["transaction"], proved["edge"], proved["accepted"]) == (fleet.early[0], "door", True)
    head, row = bundle.read_text().splitlines()
    for spoilt in (with_an_accept_turned(row), json.dumps(json.loads(row) | {"position": 0}), ""):
        bundle.write_text(f"{head}\n{spoilt}")
        assert "FAILED" in run(None, "audit", "verify", bundle, "--key", key, expect=1)
    assert "nothing to prove" in run(fleet, "audit", "export", bundle, "--edge", "none", expect=2)


def test_exposure_lists_accepts_at_an_edge_that_had_not_heard(fleet):
    door, gate = fleet.edges
    suspended, erased, resumed = (Badge(fleet, name) for name in ("suspended", "erased", "resumed"))
    fleet.wait_for_sync()
    suspended.passes(door)
    assert run(fleet, "audit", "exposure", "--json") == []
    with cut_off(door):
        erased.passes(door)
        run(fleet, "subject", "suspend", "resumed")
        run(fleet, "subject", "suspend", "suspended")
        run(fleet, "subject", "erase", "erased", "--yes")
        expected = [*suspended.passes(door), *erased.passes(door), *resumed.passes(door)]
        run(fleet, "subject", "resume", "resumed")
        eventually(lambda: resumed.at(gate).accepted)
        assert not suspended.at(gate).accepted
        resumed.passes(door)
    fleet.wait_for_sync()
    found = run(fleet, "audit", "exposure", "--json")
    assert [each["transaction"] for each in found] == expected
    assert [(each["subject"], each["after"], each["edge"], each["certain"]) for each in found] == [
        ("suspended", "suspended", "door", True),
        (None, "erased", "door", True),
        ("resumed", "suspended", "door", True),
    ]


def test_operators_actions_are_logged_under_their_names(fleet, tmp_path):
    for edge in fleet.edges:
        edge.stop()
    profile = tmp_path / "grace.toml"
    run(fleet, "operator", "issue", "grace", "--role", "administrator", "-o", profile)
    with Operator(profile) as grace:
        Signer("ben").enrol(grace)
        threshold = Threshold(matcher="signature", version=grace.matcher("signature").version, threshold=0.9)
        grace.change_policy(PolicyChange(threshold=threshold))
    for action in (
        ["subject", "suspend", "ben"],
        ["subject", "erase", "ben", "--yes"],
        ["edge", "revoke", "gate"],
        ["audit", "export", tmp_path / "log.csv"],
    ):
        run(None, *action, "--profile", profile)
    done = [each["kind"] for each in listed(fleet) if each["operator"] == "grace"]
    assert done == ["enrol", "threshold", "suspend", "erase", "edge_revoked", "export"]


def test_a_log_of_several_pages_is_listed_and_verified_whole(fleet):
    with behind_its_back(fleet) as central:
        add_people(central, map(str, range(PAGE_ROWS + 1)), 1)
    positions = [each["position"] for each in listed(fleet)]
    assert positions == list(range(len(positions))) and len(positions) > PAGE_ROWS
    assert run(fleet, "audit", "verify", "--json")["records"] == len(positions)
