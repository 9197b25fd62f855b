"""An edge that holds no templates, beside one that does."""

import json
import sqlite3
from contextlib import closing

import pytest

from edgematch.samples import Sample
from edgematch.v1.admin_pb2 import PolicyChange
from edgematch.v1.state_pb2 import Policy
from people import Signer, eventually, logged


@pytest.fixture(scope="module")
def doors(shared_fleet):
    # An update between the two edges' turns would change the scores.
    shared_fleet.operator.change_policy(PolicyChange(template_update=Policy.OFF))
    local = shared_fleet.add_edge("local", start=False)
    thin = shared_fleet.add_edge("thin", central_matching=True, start=False)
    shared_fleet.start_edges()
    return local, thin


def people_held(edge):
    with closing(sqlite3.connect(edge.folder / "cache.db")) as cache:
        return cache.execute("SELECT count(*) FROM subjects").fetchone()[0]


def test_both_kinds_give_the_same_answers_and_records(shared_fleet, doors):
    operator = shared_fleet.operator
    signer, suspended = Signer("same").enrol(operator), Signer("suspended").enrol(operator)
    operator.suspend("suspended")
    shared_fleet.wait_for_sync()
    genuine = signer.signature()
    attempts = [
        ("same", genuine),
        ("same", Sample(b"")),
        ("nobody", genuine),
        ("suspended", suspended.signature()),
    ]
    attempts += [
        ("same", genuine),
        *(("same", signer.forgery()) for _ in range(4)),
        ("same", signer.signature()),
    ]
    local, thin = (
        [(a.reason, a.score) for a in (door.sensor.verify(*each) for each in attempts)] for door in doors
    )
    assert local == thin
    assert [reason for reason, _ in thin] == [
        *("matched", "unusable_sample", "unknown_subject", "suspended", "replay"),
        *["no_match"] * 4,
        "locked_out",
    ]
    shared_fleet.wait_for_sync()
    local, thin = (
        [(r.subject, r.record.reason, list(r.record.comparisons)) for r in logged(operator, edge=d.name)]
        for d in doors
    )
    assert local == thin and len(thin) == len(attempts)
    assert [people_held(door) for door in doors] == [2, 0]


def test_with_the_link_down_it_rejects_says_why_and_journals_it(shared_fleet, doors):
    (local, thin), signer = doors, Signer("outage").enrol(shared_fleet.operator)
    shared_fleet.wait_for_sync()
    for door in doors:
        door.link.cut()
    answer = thin.sensor.verify("outage", signer.signature())
    assert (answer.accepted, answer.reason) == (
        False,
        "controller_unreachable",
    ) and "centrally" in answer.detail
    assert local.sensor.verify("outage", signer.signature()).accepted
    for door in doors:
        door.link.restore()
    shared_fleet.wait_for_sync()
    assert [each.record.reason for each in logged(shared_fleet.operator, transaction=answer.transaction)] == [
        answer.reason
    ]


def test_switching_an_edge_takes_its_templates_away_and_back(edgematch, shared_fleet, doors):
    local, signer = doors[0], Signer("switched").enrol(shared_fleet.operator)
    for matching in ("central", "local"):
        edgematch("edge", "set", "local", "--matching", matching, "--profile", shared_fleet.profile)
        shared_fleet.wait_for_sync()
        assert people_held(local) == (0 if matching == "central" else len(shared_fleet.operator.people()))
        assert local.sensor.verify("switched", signer.signature()).accepted
    assert eventually(lambda: local.events("scrubbed"))


def test_simulate_measures_the_trade_off(edgematch, tmp_path):
    options = ["--edges", 1, "--people", 2, "--duration", "1s", "--outage", "0.5s", "--delay-ms", 30]
    result = json.loads(edgematch("simulate", *options, "--plot", tmp_path / "plot.svg", "--json").stdout)
    distributed, centralized = result["distributed"], result["centralized"]
    assert (distributed["served_in_outage"], centralized["served_in_outage"]) == (1, 0)
    assert 0 < distributed["bytes_per_decision"] < centralized["bytes_per_decision"]
    assert distributed["bytes_to_set_up"] > centralized["bytes_to_set_up"]
    # It cannot be answered before the sample has crossed the link and the verdict has come back.
    assert centralized["latency_median_ms"] >= 60
    assert all(each["decisions"] == each["logged"] == 15 for each in (distributed, centralized))
    assert b"<svg" in (tmp_path / "plot.svg").read_bytes()
