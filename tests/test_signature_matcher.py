"""The default signature matcher: scores, devices, enrolment and templates."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgematch.corpus import files_by_subject, read_list
from edgematch.errors import BadInput, EnrolmentRefused, UnusableSample
from edgematch.matchers import open_matcher
from edgematch.matchers.protocol import Calibrated, DetectsReplay, Recalls, Updates
from edgematch.matchers.signature.model import Fitted
from edgematch.matchers.signature.resample import MAX_FRAMES
from edgematch.samples.signature import MAX_POINTS, Signature, read_signature
from edgematch.synthetic.signatures import Writer


@pytest.fixture(scope="module")
def matcher():
    return open_matcher("signature")


def signed(seed, attempts, day=0):
    return [read_signature(Writer(seed).sign(attempt, day)) for attempt in attempts]


def stored(matcher, signatures):
    return matcher.enrol([matcher.describe(each) for each in signatures])


def score(matcher, references, probe):
    return matcher.compare(matcher.load(stored(matcher, references)), matcher.describe(probe))


def unpressed(signature):
    return signature._replace(pressure=None)


def test_it_has_every_ability_that_the_daemons_look_for(matcher):
    assert all(isinstance(matcher, ability) for ability in (Calibrated, DetectsReplay, Recalls, Updates))


@pytest.mark.parametrize("count", [3, 5, 10])
def test_writers_pass_and_forgers_and_strangers_do_not(matcher, count):
    passed = []
    for seed in range(20):
        writer, template = Writer(seed), matcher.load(stored(matcher, signed(seed, range(count))))
        probes = writer.sign(20), writer.sign(21, day=90), writer.forged(0), Writer(seed + 1).sign(0)
        scores = [matcher.compare(template, matcher.extract(probe)) for probe in probes]
        passed.append(np.array(scores) >= matcher.operating_point.threshold)
    today, later, forged, strangers = np.sum(passed, axis=0)
    assert today == 20 and later >= 18 and forged == strangers == 0


def test_place_size_and_the_start_of_the_clock_do_not_matter(matcher):
    *references, probe = signed(1, range(6))
    moved = probe._replace(x=probe.x / 40 + 1e6, y=probe.y / 40 - 7, time=probe.time + 1000)
    assert score(matcher, references, moved) == pytest.approx(score(matcher, references, probe), abs=0.05)


@pytest.mark.parametrize(
    "clock",
    [
        pytest.param(lambda time: np.floor(time * 64) / 64, id="a coarse tick"),
        pytest.param(lambda time: np.floor(time * 30) / 30, id="batches of three"),
        pytest.param(lambda time: time + np.random.default_rng(0).normal(0, 0.004, len(time)), id="jitter"),
    ],
)
def test_a_poor_clock_is_repaired(matcher, clock):
    for seed in range(5):
        *references, probe = signed(seed, range(6))
        assert score(matcher, references, probe._replace(time=clock(probe.time))) > 2


def test_a_true_clock_with_points_missing_is_believed(matcher):
    for seed in range(5):
        *references, probe = signed(seed, range(6))
        kept = ~probe.pen_down | ~np.isin(np.arange(len(probe.x)) % 7, (1, 4, 5))
        assert score(matcher, references, Signature(*(column[kept] for column in probe))) > 2


@pytest.mark.parametrize("rate", [60, 240, 1000])
def test_another_sampling_rate_verifies(matcher, rate):
    seed = next(seed for seed in range(50) if signed(seed, [0])[0].pen_down[1:].all())
    *references, probe = signed(seed, range(6))
    time = np.arange(0, probe.time[-1], 1 / rate)
    x, y, pressure = (np.interp(time, probe.time, row) for row in (probe.x, probe.y, probe.pressure))
    assert score(matcher, references, Signature(x, y, time, pressure)) > 2


def test_pressure_may_be_missing_on_either_side_but_dropping_it_costs(matcher):
    *references, probe = signed(2, range(6))
    plain = [unpressed(each) for each in references]
    neither = score(matcher, plain, unpressed(probe))
    assert score(matcher, plain, probe) == neither
    dropped, handicap = score(matcher, references, unpressed(probe)), Fitted.read().handicap
    assert handicap > 0 and dropped == pytest.approx(neither - handicap, abs=0.01)
    assert dropped > matcher.operating_point.threshold


def test_pressure_in_other_units_counts_as_none(matcher):
    *references, probe = signed(2, range(6))
    other = score(matcher, references, probe._replace(pressure=probe.pressure / 1023))
    assert other == score(matcher, references, unpressed(probe))


def test_the_right_movement_with_the_wrong_pressure_scores_lower(matcher):
    *references, probe = signed(2, range(6))
    wrong = probe._replace(pressure=probe.pressure[::-1].copy())
    assert score(matcher, references, wrong) < score(matcher, references, probe) - 3


def test_pressure_that_is_only_noise_is_ignored(matcher):
    random = np.random.default_rng(0)
    *references, probe = (s._replace(pressure=random.uniform(1, 2, len(s.x))) for s in signed(3, range(6)))
    plain = score(matcher, [unpressed(each) for each in references], unpressed(probe))
    assert score(matcher, references, probe) == plain


@pytest.mark.parametrize("count", [3, 5])
def test_enrolment_names_a_strangers_sample(matcher, count):
    for position in range(count):
        samples = signed(4, range(count))
        samples[position] = signed(30 + position, [0])[0]
        with pytest.raises(EnrolmentRefused, match="does not agree") as refusal:
            stored(matcher, samples)
        assert refusal.value.sample == position


def test_enrolment_names_one_of_two_samples_by_the_same_stranger(matcher):
    with pytest.raises(EnrolmentRefused, match="does not agree") as refusal:
        stored(matcher, signed(4, range(3)) + signed(30, range(2)))
    assert refusal.value.sample in (3, 4)


def test_enrolment_refuses_five_different_signatures(matcher):
    with pytest.raises(EnrolmentRefused, match="not agree"):
        stored(matcher, [signed(seed, [0])[0] for seed in range(5)])


def test_recalled_samples_make_the_same_template(matcher):
    template = stored(matcher, signed(5, range(5)))
    assert matcher.enrol(matcher.recall(matcher.load(template))) == template
    assert len(template) < 12_000


@given(st.data())
def test_a_damaged_template_is_refused_or_still_gives_a_finite_score(matcher, data):
    *references, probe = signed(6, range(4))
    template = bytearray(stored(matcher, references))
    template[data.draw(st.integers(0, 40))] = data.draw(st.integers(0, 255))
    try:
        loaded = matcher.load(bytes(template))
    except BadInput:
        return
    assert math.isfinite(matcher.compare(loaded, matcher.describe(probe)))


def test_other_bytes_are_not_a_template(matcher):
    template = stored(matcher, signed(6, range(3)))
    for wrong in (b"", b"SIG1\0\0", template[:-1], template + b"\0", b"HMM1" + template[4:]):
        with pytest.raises(BadInput, match="not a template"):
            matcher.load(wrong)


@given(
    st.lists(
        st.tuples(
            *[st.sampled_from([0.0, 1.0, -3.0, 1e-9, 1e29])] * 2,
            st.sampled_from([0.01, 0.01, 0.0, -0.01, 1e-6, 3600.0]),
            st.sampled_from([0.0, 1.0, -1.0, 1e29, 1e-60]),
            st.booleans(),
        ),
        min_size=10,
        max_size=40,
    )
)
def test_any_scribble_is_unusable_or_rejected(matcher, points):
    x, y, steps, pressure, pen_down = map(np.array, zip(*points, strict=True))
    try:
        found = score(matcher, signed(7, range(3)), Signature(x, y, np.cumsum(steps), pressure, pen_down))
    except UnusableSample:
        return
    assert -math.inf < found < matcher.operating_point.threshold


def test_hours_of_points_are_bounded_and_rejected(matcher):
    time = np.linspace(0, 10_000, MAX_POINTS)
    endless = Signature(np.sin(time), np.cos(time / 3), time)
    assert matcher.describe(endless).path.rows.shape[1] == MAX_FRAMES
    assert score(matcher, signed(7, range(3)), endless) < -10


@pytest.mark.parametrize("corpus", ["svc2004-task2", "susig-visual"])
def test_real_writers_at_the_default_threshold(matcher, corpora, corpus):
    """The fit saw these writers, so this catches code and weights drifting apart; it measures nothing."""
    folder, accepted = corpora / "signatures" / corpus, {}
    templates = {
        writer: matcher.load(matcher.enrol([matcher.extract(file.read_bytes()) for file in files]))
        for writer, files in files_by_subject(read_list(folder / "enrol.csv")).items()
    }
    for trial in read_list(folder / "trials.csv"):
        found = matcher.compare(templates[trial.subject], matcher.extract(trial.file.read_bytes()))
        accepted.setdefault(trial.get("kind"), []).append(found >= matcher.operating_point.threshold)
    assert np.mean(accepted["genuine"]) >= 0.95
    assert np.mean(accepted["forgery"]) <= 0.04
    assert np.mean(accepted["impostor"]) <= 0.001
