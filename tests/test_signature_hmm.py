import subprocess
import sys

import numpy as np
import pytest
from hmmlearn.hmm import GMMHMM
from hypothesis import given
from hypothesis import strategies as st

from edgematch.corpus import files_by_subject, read_list
from edgematch.errors import BadInput, EnrolmentRefused
from edgematch.evaluation import Curve
from edgematch.matchers import make_template, open_matcher
from edgematch.matchers.protocol import Calibrated, DetectsReplay
from edgematch.matchers.signature_hmm.forward import Hmm, Scorer
from edgematch.matchers.signature_hmm.observations import CHANNELS
from edgematch.matchers.signature_hmm.training import to_hmmlearn, train
from edgematch.samples import Sample
from edgematch.samples.signature import read_signature, write_signature
from edgematch.scoring import Gallery
from edgematch.synthetic.signatures import Writer

WRITER = Writer(1)


@pytest.fixture(scope="module")
def matcher():
    return open_matcher("signature-hmm")


@pytest.fixture(scope="module")
def template(matcher):
    return make_template(matcher, [Sample(WRITER.sign(n)) for n in range(5)])


@pytest.fixture(scope="module")
def accepts(matcher, template):
    loaded = matcher.load(template)
    return lambda data: matcher.compare(loaded, matcher.extract(data)) >= matcher.operating_point.threshold


def changed(data, **changes):
    signature = read_signature(data)
    return write_signature(signature._replace(**{k: f(getattr(signature, k)) for k, f in changes.items()}))


def random_hmm(random, states, mixtures):
    shape = states, mixtures, CHANNELS
    stay = np.append(random.uniform(0.05, 0.95, states - 1), 1)
    weights = random.dirichlet(np.ones(mixtures), states)
    return Hmm(stay, weights, random.normal(size=shape), random.uniform(0.02, 2, shape))


@given(st.integers(1, 12), st.integers(1, 8), st.integers(1, 150), st.sampled_from([0.1, 1, 30]))
def test_the_forward_pass_equals_hmmlearns(states, mixtures, frames, spread):
    random = np.random.default_rng([states, mixtures, frames])
    hmm = random_hmm(random, states, mixtures)
    observed = random.normal(0, spread, (CHANNELS, frames)).astype(np.float32)
    expected = to_hmmlearn(hmm).score(observed.T.astype(float))
    assert Scorer(hmm).log_likelihood(observed) == pytest.approx(expected, rel=2e-6)


def test_an_enrolled_model_scores_as_in_hmmlearn(matcher, template):
    hmm = matcher.load(template).writer.hmm
    for data in (WRITER.sign(9), WRITER.forged(0), Writer(2).sign(0)):
        observed = matcher.extract(data).observed
        expected = to_hmmlearn(hmm).score(observed.T.astype(float))
        assert Scorer(hmm).log_likelihood(observed) == pytest.approx(expected, abs=1e-2)


def test_ignoring_channels_equals_a_model_without_them():
    random = np.random.default_rng(0)
    hmm, observed = random_hmm(random, 5, 2), random.normal(size=(CHANNELS, 40)).astype(np.float32)
    smaller = to_hmmlearn(hmm._replace(means=hmm.means[..., 2:], variances=hmm.variances[..., 2:]))
    assert Scorer(hmm, 2).log_likelihood(observed) == pytest.approx(smaller.score(observed[2:].T), rel=2e-6)


def test_training_equals_unmodified_hmmlearns(matcher):
    samples = [matcher.extract(WRITER.sign(n)).observed for n in range(3)]
    for ours, theirs in zip(train(samples, 6, 2), train(samples, 6, 2, GMMHMM), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-4)


@pytest.mark.parametrize("frames", [6, 100])
@pytest.mark.parametrize("spread", [0, 1])
def test_training_gives_a_usable_model_even_from_degenerate_samples(frames, spread, caplog):
    samples = list(np.random.default_rng(0).normal(0, spread, (2, CHANNELS, frames)).astype(np.float32))
    hmm = train(samples, 32, 4)
    assert not caplog.records
    assert hmm.variances.min() > 1e-3
    assert np.isfinite(to_hmmlearn(hmm).score(samples[0].T))


def test_the_writer_passes_and_nobody_else(accepts):
    assert all(accepts(WRITER.sign(n)) for n in range(5, 25))
    assert not any(accepts(WRITER.forged(n)) or accepts(Writer(100 + n).sign(0)) for n in range(20))


@pytest.mark.parametrize("pressure", [lambda levels: None, lambda levels: levels / 1023])
def test_a_device_with_no_pressure_or_another_scale_still_verifies(accepts, pressure):
    assert accepts(changed(WRITER.sign(7), pressure=pressure, x=lambda x: x / 9, y=lambda y: y / 9))
    assert not accepts(changed(WRITER.forged(7), pressure=pressure))


def test_enrolment_needs_no_pressure(matcher):
    samples = [Sample(changed(WRITER.sign(n), pressure=lambda levels: None)) for n in range(3)]
    loaded = matcher.load(make_template(matcher, samples))
    genuine, forged = (
        matcher.compare(loaded, matcher.extract(d)) for d in (WRITER.sign(7), WRITER.forged(7))
    )
    assert genuine > matcher.operating_point.threshold > forged


def test_replays_are_noticed(matcher, template):
    assert isinstance(matcher, DetectsReplay)
    loaded, fresh = matcher.load(template), matcher.extract(WRITER.sign(8))
    assert matcher.is_replay(loaded, matcher.extract(changed(WRITER.sign(2), x=lambda x: x + 50)), b"")
    assert not matcher.is_replay(loaded, fresh, b"")
    assert matcher.is_replay(loaded, fresh, matcher.trace(fresh))
    assert isinstance(matcher, Calibrated)


@pytest.mark.parametrize(
    ("third", "cause"),
    [(Writer(2).sign(0), "does not agree"), (changed(WRITER.sign(0), x=lambda x: x + 50), "a copy")],
    ids=["stranger", "copy"],
)
def test_enrolment_names_the_sample_at_fault(matcher, third, cause):
    with pytest.raises(EnrolmentRefused, match=f"odd.csv: {cause}"):
        make_template(
            matcher, [Sample(WRITER.sign(0)), Sample(WRITER.sign(1)), Sample(third, name="odd.csv")]
        )


def test_a_damaged_template_is_refused(matcher, template):
    for damaged in (
        b"",
        template[:-1],
        template[:900],
        b"X" + template[1:],
        template[:4].ljust(len(template), b"\0"),
    ):
        with pytest.raises(BadInput, match="not a template"):
            matcher.load(damaged)


def test_scoring_imports_neither_hmmlearn_nor_sklearn(template):
    program = """
import sys
from edgematch.matchers import open_matcher
from edgematch.synthetic.signatures import Writer
matcher = open_matcher("signature-hmm")
matcher.warm()
assert matcher.compare(matcher.load(sys.stdin.buffer.read()), matcher.extract(Writer(1).sign(9))) > 1
assert not {"hmmlearn", "sklearn"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], input=template, check=True)


def test_real_forgeries_are_told_from_real_signatures(corpora, matcher):
    folder, gallery = corpora / "signatures/svc2004-task2", Gallery(matcher)
    gallery.enrol(files_by_subject(read_list(folder / "enrol.csv")))
    trials = read_list(folder / "trials.csv")
    scores = np.array([outcome.score for outcome in gallery.score_list(trials)], float)
    kinds = np.array([trial.get("kind") for trial in trials])
    assert not np.isnan(scores).any()
    assert Curve(scores[kinds == "genuine"], scores[kinds == "forgery"]).eer <= 0.12
    assert scores[kinds == "impostor"].max() < matcher.operating_point.threshold
