"""Templates that follow a writer, in the matcher and through real daemons."""

import pytest

from edgematch.audit.chain import Kind
from edgematch.errors import EnrolmentRefused
from edgematch.matchers import open_matcher
from edgematch.matchers.signature.template import MAX_LEARNED, pack
from edgematch.samples import Sample
from edgematch.synthetic.signatures import Writer
from people import Signer, eventually, logged

WRITER = Writer(11)
LATER = 200


@pytest.fixture(scope="module")
def matcher():
    return open_matcher("signature")


@pytest.fixture(scope="module")
def enrolled(matcher):
    return matcher.enrol([matcher.extract(WRITER.sign(attempt)) for attempt in range(5)])


def score(matcher, template, data):
    return matcher.compare(matcher.load(template), matcher.extract(data))


def proposal(matcher, template, data):
    return matcher.propose(matcher.load(template), matcher.extract(data), score(matcher, template, data))


def test_a_template_follows_its_writer_stays_bounded_and_can_be_reverted(matcher, enrolled):
    template = enrolled
    for attempt in range(MAX_LEARNED + 3):
        template = matcher.update(template, proposal(matcher, template, WRITER.sign(attempt, LATER)))
    probe = WRITER.sign(50, LATER)
    assert score(matcher, template, probe) > score(matcher, enrolled, probe) + 1
    assert len(matcher.load(template).learned) == MAX_LEARNED
    assert matcher.revert(template) == enrolled


def test_the_controller_checks_a_proposal_afresh(matcher, enrolled):
    forged, repeated = (pack([], [matcher.extract(data).path]) for data in (WRITER.forged(0), WRITER.sign(0)))
    for wrong, why in (
        (forged, "too far"),
        (repeated, "repeats"),
        (b"junk", "not one"),
        (enrolled, "not one"),
    ):
        with pytest.raises(EnrolmentRefused, match=why):
            matcher.update(enrolled, wrong)


def test_learned_samples_have_no_say_in_what_is_learned_next(matcher, enrolled):
    other = Writer(12)
    learned = [matcher.extract(other.sign(attempt)).path for attempt in range(MAX_LEARNED)]
    poisoned, probe = pack(matcher.load(enrolled).enrolled, learned), matcher.extract(other.sign(9))
    assert matcher.propose(matcher.load(poisoned), probe, score=50) is None
    with pytest.raises(EnrolmentRefused, match="too far"):
        matcher.update(poisoned, pack([], [probe.path]))


def test_an_update_from_one_edge_reaches_another_and_is_undone(fleet, matcher, enrolled):
    front, back = fleet.add_edge("front"), fleet.add_edge("back")
    Signer("ada", WRITER.seed).enrol(fleet.operator)
    fleet.wait_for_sync()
    first, second, third = (WRITER.sign(attempt, LATER) for attempt in range(3))
    updated = matcher.update(enrolled, proposal(matcher, enrolled, first))
    assert score(matcher, updated, second) != pytest.approx(score(matcher, enrolled, second), abs=0.01)

    assert front.sensor.verify("ada", Sample(first)).accepted
    eventually(lambda: logged(fleet.operator, kinds=[Kind.TEMPLATE_UPDATED]))
    fleet.wait_for_sync()
    assert back.sensor.verify("ada", Sample(first)).reason == "replay"
    assert back.sensor.verify("ada", Sample(second)).score == pytest.approx(score(matcher, updated, second))

    fleet.operator.revert("ada")
    fleet.wait_for_sync()
    assert len(logged(fleet.operator, kinds=[Kind.TEMPLATE_REVERTED])) == 1
    assert front.sensor.verify("ada", Sample(third)).score == pytest.approx(score(matcher, enrolled, third))
