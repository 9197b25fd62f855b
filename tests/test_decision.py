"""The decision alone: no daemon, no disk and no matcher."""

from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgematch.decision.decide import Attempt, History, Now, Standing, decide
from edgematch.decision.fusion import REQUIRED_SLACK, SLACK, Evidence, fuse
from edgematch.errors import MatcherUnavailable, UnusableSample
from edgematch.v1.edge_pb2 import Comparison
from edgematch.v1.state_pb2 import Door, Enrolment, Grant, Policy, Rules, Site, Subject

WEEK = 7 * 86400
POLICY = Policy(
    offline_limit_seconds=WEEK, lockout_failures=5, lockout_seconds=30, rules=Rules(admit_everyone=True)
)
ADA = Subject(
    id="ada",
    name="Ada",
    enrolments=[
        Enrolment(matcher="signature", sample_kind="signature"),
        Enrolment(matcher="face", sample_kind="face"),
    ],
)


def evidence(kind, margin, replay=False):
    return Evidence(kind, Comparison(matcher=kind, score=10 + margin, threshold=10), margin, margin, replay)


def compare(enrolment, data):
    if data == b"blank":
        raise UnusableSample("nothing was written")
    if data == b"no model":
        raise MatcherUnavailable("the model is missing")
    return evidence(enrolment.sample_kind, 3.0 if data == b"copy" else float(data), replay=data == b"copy")


def decided(
    data=b"1", *, kind="signature", age=0.0, suspended=False, subject=ADA, history=None, at=0.0, policy=POLICY
):
    standing = subject and Standing(subject, suspended)
    return decide(
        Attempt("door", {kind: data}, compare, age), standing, policy, history or History(), Now(0, at)
    )


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ({}, "matched"),
        ({"data": b"0"}, "matched"),
        ({"data": b"-0.001"}, "no_match"),
        ({"subject": None}, "unknown_subject"),
        ({"suspended": True}, "suspended"),
        ({"kind": "vector"}, "not_enrolled"),
        ({"kind": "pin"}, "not_enrolled"),
        ({"data": b"blank"}, "unusable_sample"),
        ({"data": b"no model"}, "matcher_unavailable"),
        ({"data": b"copy"}, "replay"),
        ({"history": History(5, 0.0), "at": 29.9}, "locked_out"),
        ({"history": History(5, 0.0), "at": 30.0}, "matched"),
        ({"history": History(4, 0.0)}, "matched"),
        ({"age": WEEK}, "matched"),
        ({"age": WEEK + 1}, "cache_too_old"),
        ({"age": None}, "cache_too_old"),
        ({"policy": Policy(offline_limit_seconds=WEEK)}, "not_permitted"),
    ],
)
def test_each_reason(case, reason):
    answer = decided(**case).answer
    assert (answer.reason, answer.accepted) == (reason, reason == "matched")
    assert answer.name == ("Ada" if answer.accepted else "")


def test_only_a_real_comparison_changes_the_count_of_failures():
    before = History(2, 5.0)
    assert decided(b"-1", history=before, at=9).history == History(3, 9)
    assert decided(b"copy", history=before, at=9).history == History(3, 9)
    assert decided(b"blank", history=before, at=9).history == before
    assert decided(b"1", history=before, at=9).history == History()


def test_an_unlock_forgives_only_earlier_failures():
    unlocked = Subject(enrolments=ADA.enrolments, unlock_time=7)
    assert decided(subject=unlocked, history=History(5, 0.0, unlock_time=6)).answer.accepted
    assert decided(subject=unlocked, history=History(5, 0.0, unlock_time=7)).answer.reason == "locked_out"


@given(st.lists(st.floats(0, 40), min_size=6, max_size=60))
def test_a_forger_gets_five_tries_and_then_one_per_thirty_seconds(pauses):
    history, at, tries = History(), 0.0, []
    for pause in pauses:
        at += pause
        answer, history = decided(b"-1", history=history, at=at)
        if answer.reason == "no_match":
            tries.append(at)
        else:
            assert answer.reason == "locked_out" and len(tries) >= 5 and at < tries[-1] + 30
    assert all(later >= earlier + 30 - 1e-9 for earlier, later in pairwise(tries[4:]))


def test_margins_of_two_biometrics_add():
    fused = fuse([evidence("face", 5.0), evidence("signature", -4.0)])
    assert (fused.matched, fused.score, fused.threshold) == (True, 1.0, 0.0)
    assert not fuse([evidence("face", 3.0), evidence("signature", -4.0)]).matched


def test_a_perfect_photo_does_not_carry_a_scribble():
    assert not fuse([evidence("face", 99.0), evidence("signature", -SLACK - 0.1)]).matched
    both = ("face", "signature")
    assert not fuse([evidence("face", 99.0), evidence("signature", -REQUIRED_SLACK - 0.1)], both).matched
    assert fuse([evidence("face", 99.0), evidence("signature", -REQUIRED_SLACK + 0.1)], both).matched


def test_an_uncalibrated_score_cannot_be_made_up_for():
    plain = Evidence("iris", Comparison(score=0.4, threshold=0.5))
    assert not fuse([evidence("face", 99.0), plain]).matched


def test_a_door_that_requires_two_biometrics_names_the_missing_one():
    rules = Rules(
        sites=[Site(name="hq", time_zone="UTC", doors=[Door(edge="door", require=["face", "signature"])])],
        grants=[Grant(groups=["*"], edges=["door"])],
    )
    policy = Policy(offline_limit_seconds=WEEK, rules=rules)
    answer = decided(policy=policy).answer
    assert (answer.reason, answer.detail) == ("more_samples_needed", "this edge also needs: face")
    attempt = Attempt("door", {"face": b"2", "signature": b"-0.5"}, compare)
    answer = decide(attempt, Standing(ADA, False), policy, History(), Now(0, 0)).answer
    assert answer.accepted and [each.matcher for each in answer.comparisons] == ["face", "signature"]
