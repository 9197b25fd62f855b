import json
import math
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from edgematch import times
from edgematch.audit.activity import activity
from edgematch.audit.records import Logged
from edgematch.errors import BadInput
from edgematch.evaluation import Scores, Trials, calibrate, calibrate_enrolled, calibration
from edgematch.matchers import open_matcher
from edgematch.samples import Sample
from edgematch.v1.log_pb2 import Entry, Record
from people import Signer, logged


class Nearness:
    """A matcher of plain numbers, whose true error rates can be worked out."""

    name, min_samples = "nearness", 1

    def __init__(self):
        self.loads = self.comparisons = 0

    def enrol(self, samples):
        return np.array(samples).tobytes()

    def load(self, template):
        self.loads += 1
        return np.frombuffer(template).tolist()

    def recall(self, template):
        return template

    def compare(self, template, probe):
        self.comparisons += 1
        return -abs(sum(template) / len(template) - probe)


def templates(people, samples):
    random = np.random.default_rng(0)
    return (row.tobytes() for row in random.random((people, 1)) + random.normal(0, 0.001, (people, samples)))


def test_the_threshold_is_the_most_lenient_that_keeps_the_rate():
    scores = Scores(Trials(np.arange(990.0, 1010)), Trials(np.arange(1000.0)), Trials(np.array([0.0, 999])))
    found = calibrate(scores, 0.005)
    assert (found.threshold, found.fmr, found.fnmr, found.forgeries_accepted) == (994.5, 0.005, 0.25, 0.5)
    assert 0.009 <= found.fmr_interval.high <= 0.013  # the exact binomial bound is 0.0116
    with pytest.raises(BadInput, match="it takes 3,000 comparisons, and there are 1,000"):
        calibrate(scores, 0.001)


def test_it_can_be_the_forgeries_that_are_kept_to_the_rate():
    scores = Scores(Trials(np.array([900.0])), Trials(np.arange(100.0)), Trials(np.arange(500.0, 600)))
    assert calibrate(scores, 0.05, forgeries=True).threshold == 594.5


@pytest.mark.parametrize("fmr", [0, 1, -0.1, 5, float("nan")])
def test_a_rate_must_be_a_fraction(fmr):
    with pytest.raises(BadInput, match="a fraction between 0 and 1"):
        calibrate(Scores(Trials(np.ones(9)), Trials(np.zeros(9))), fmr)


def test_a_large_site_is_sampled_and_the_threshold_holds_for_everyone():
    matcher = Nearness()
    found = calibrate_enrolled(matcher, templates(100_000, 2), 0.004)
    assert found.people == calibration.MOST_PEOPLE
    assert matcher.loads < 5000 and matcher.comparisons < 60_000
    # Two people spread evenly from 0 to 1 lie within d of each other 2d of the time.
    assert found.fmr_interval.low < -2 * found.threshold < found.fmr_interval.high < 0.006
    # Two samples of one person differ with a deviation of 0.001 times the root of 2.
    assert found.fnmr == pytest.approx(math.erfc(-found.threshold / 0.002), abs=0.02)


def test_false_rejections_are_unknown_with_one_sample_each():
    found = calibrate_enrolled(Nearness(), templates(30, 1), 0.01)
    assert (found.impostor, found.fnmr, found.fnmr_interval) == (30 * 29, None, None)


@pytest.mark.parametrize(("people", "cause"), [(0, "300 comparisons"), (10, "100 different pairs of people")])
def test_a_small_site_is_refused_before_any_work(people, cause):
    matcher = Nearness()
    with pytest.raises(BadInput, match=cause):
        calibrate_enrolled(matcher, templates(people, 10), 0.01)
    assert matcher.comparisons == 0


def test_running_out_of_time_is_a_refusal_not_a_guess():
    with pytest.raises(BadInput, match="after the limit of 0 s"):
        calibrate_enrolled(Nearness(), templates(100, 2), 0.01, seconds=0)


def test_another_matchers_scores_are_refused(edgematch, tmp_path):
    own = open_matcher("signature").operating_point.threshold
    rows = f"a,genuine,{own + 9},matched\n" + f"a,impostor,{own + 1},no_match\n" * 50
    (tmp_path / "s.csv").write_text(f"subject,kind,score,reason\n{rows}")
    result = edgematch("calibrate", tmp_path / "s.csv", "--matcher", "signature", "--fmr", 0.1, expect=2)
    assert "not scored by this version of signature" in result.stderr


@pytest.fixture(scope="module")
def site(shared_fleet):
    edge = shared_fleet.add_edge("door")
    people = [Signer(f"person {number}").enrol(shared_fleet.operator) for number in range(6)]
    shared_fleet.wait_for_sync()
    return edge, people


def test_a_calibrated_threshold_reaches_the_edge_and_the_log(edgematch, shared_fleet, site, tmp_path):
    edge, (person, *_) = site
    operator, command = (
        shared_fleet.operator,
        ["calibrate", "--profile", shared_fleet.profile, "--matcher", "signature"],
    )

    def threshold_used():
        shared_fleet.wait_for_sync()
        edge.sensor.verify(person.id, person.signature())
        shared_fleet.wait_for_sync()
        return logged(operator, kinds=["decision"])[-1].record.threshold

    refusal = edgematch(*command, "--fmr", 0.0001, "--apply", expect=2)
    assert "6 enrolled: too few data" in refusal.stderr
    assert "add --apply" in edgematch(*command, "--fmr", 0.1).stdout
    assert not operator.policy().thresholds

    found = json.loads(edgematch(*command, "--fmr", 0.1, "--apply", "--json").stdout)
    assert (found["impostor"], found["fmr"], found["people"]) == (6 * 5 * 5, 0.1, 6)
    assert threshold_used() == found["threshold"] != found["default"]
    (change,) = logged(operator, kinds=["threshold"])
    assert (
        change.record.operator and change.record.details["basis"] == "150 comparisons among 6 enrolled people"
    )

    (tmp_path / "s").write_text("1 5\n" + "".join(f"-1 {-score}\n" for score in range(100)))
    edgematch(*command, tmp_path / "s", "--fmr", 0.05, "--apply")
    assert threshold_used() == -4.5
    edgematch(*command, "--reset", "--apply")
    assert operator.policy().thresholds[0].threshold == found["default"]


def test_audit_report_names_who_struggles_and_claims_no_error_rate(edgematch, shared_fleet, site):
    edge, (_, easy, struggling, *_) = site
    since = times.iso(times.now())
    edge.sensor.verify(easy.id, easy.signature())
    edge.sensor.verify("nobody", easy.signature())
    for sample in (easy.signature(), easy.signature(), Sample(b"x,y,time\n1,1,0\n"), struggling.signature()):
        edge.sensor.verify(struggling.id, sample)
    shared_fleet.wait_for_sync()
    command = ["audit", "report", "--profile", shared_fleet.profile, "--since", since]
    found = json.loads(edgematch(*command, "--json").stdout)
    (door,) = found["by_edge"]
    assert [door[key] for key in ("attempts", "accepted", "rejected", "failures_to_acquire")] == [6, 2, 3, 1]
    assert [person["subject"] for person in found["struggling"]] == [struggling.id]
    printed = edgematch(*command).stdout
    assert "6 attempts: 2 accepted, 3 rejected, 1 failed to acquire" in printed and struggling.id in printed
    assert "FMR" not in printed and "FNMR" not in printed


def test_activity_by_local_day_leaves_out_what_is_no_struggle():
    def decision(subject, hour, reason, edge="door", **entry):
        moment = times.from_datetime(datetime(2027, 3, 1, hour, tzinfo=UTC))
        record = Record(kind="decision", time=moment, reason=reason, accepted=reason == "matched")
        return Logged(0, subject, Entry(edge=edge, received_time=moment, **entry), record)

    records = [
        *[decision("suspended", 9, "suspended")] * 5,
        *[decision("busy", 9, "matched")] * 20,
        *[decision("busy", 23, "no_match", "gate")] * 3,
        *[decision(None, 23, "no_match")] * 3,
        decision("busy", 9, "matched", quarantine="bad signature"),
    ]
    found = activity(records, ZoneInfo("Europe/Paris")).document()
    assert [(each["day"], each["attempts"]) for each in found["by_day"]] == [
        ("2027-03-01", 25),
        ("2027-03-02", 6),
    ]
    assert [(each["edge"], each["rejected"]) for each in found["by_edge"]] == [("door", 8), ("gate", 3)]
    assert found["struggling"] == []
