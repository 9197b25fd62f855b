import io
import json
import subprocess
import sys

import numpy as np
import pytest
from scipy.stats import multivariate_t

from edgematch.errors import BadInput, EnrolmentRefused, MatcherUnavailable
from edgematch.evaluation import Curve
from edgematch.matchers import make_template, open_matcher
from edgematch.matchers.protocol import Calibrated, Recalls
from edgematch.matchers.vector import space
from edgematch.matchers.vector.matcher import VectorMatcher
from edgematch.matchers.vector.model import VectorModel
from edgematch.matchers.vector.training.choices import CLASSIFIERS, REDUCTIONS, SCALINGS, Pipeline, Wishes
from edgematch.matchers.vector.training.people import People, TrainingTable, read_people
from edgematch.matchers.vector.training.pipelines import Trainer, with_virtual_samples
from edgematch.matchers.vector.training.reductions import Reducer
from edgematch.matchers.vector.training.search import train
from edgematch.models import ModelStore
from edgematch.samples import Sample
from edgematch.samples.vector import write_vector
from edgematch.synthetic.vectors import COLUMNS, Typist, training_table

TABLE = training_table(range(80), samples=6)
PLAIN = Wishes("log", "pca", 20, "gaussian", False)
STRANGERS = [Typist(seed) for seed in range(1000, 1020)]


@pytest.fixture(scope="module")
def trained(tmp_path_factory, edgematch):
    folder = tmp_path_factory.mktemp("vector")
    (folder / "table.csv").write_bytes(TABLE)
    result = edgematch(
        "model", "train", folder / "table.csv", "--json", env={"EDGEMATCH_MODELS": str(folder)}
    )
    return json.loads(result.stdout), ModelStore(folder)


@pytest.fixture(scope="module")
def matcher(trained):
    return open_matcher("vector", models=trained[1])


def enrol(matcher, typist):
    return make_template(matcher, [Sample(typist.sample(n)) for n in range(3)])


def scores_of_strangers(matcher):
    templates = [matcher.load(enrol(matcher, typist)) for typist in STRANGERS]
    probes = [[matcher.extract(typist.sample(n)) for n in range(3, 8)] for typist in STRANGERS]
    scores = np.array([[[matcher.compare(t, probe) for probe in own] for own in probes] for t in templates])
    own = np.eye(len(STRANGERS), dtype=bool)
    return Curve(scores[own], scores[~own])


def people_from(means, noise, samples=6):
    owners = np.repeat(np.arange(len(means)), samples)
    return People.of(
        means[owners] + noise * np.random.default_rng(1).normal(size=means[owners].shape), owners
    )


def test_the_command_tries_every_part_and_installs_the_best(trained, matcher):
    report, candidates = trained[0], trained[0]["candidates"]
    parts = {
        "scaling": SCALINGS,
        "reduction": REDUCTIONS,
        "classifier": CLASSIFIERS,
        "virtual": (False, True),
    }
    assert all({each[part] for each in candidates} == set(options) for part, options in parts.items())
    assert report["chosen"] == min(candidates, key=lambda c: max(c["training_eer"], c["generalisation_eer"]))
    assert (report["version"], report["threshold"]) == (matcher.version, matcher.operating_point.threshold)
    assert (report["people"], report["samples"], report["published"]) == (80, 480, False)


def test_people_outside_the_table_meet_the_stated_error_rates(matcher):
    point = scores_of_strangers(matcher).at(matcher.operating_point.threshold)
    assert point.fmr <= 0.01
    assert point.fnmr <= 0.05


def test_a_dead_or_wild_sensor_is_nobody(matcher):
    random = np.random.default_rng(0)
    junk = [np.full(len(COLUMNS), level) for level in (0, 120, 1e6, -1e29)]
    junk += [random.lognormal(4.8, spread, len(COLUMNS)) for spread in (1, 3) for _ in range(20)]
    probes = [matcher.extract(write_vector(vector)) for vector in junk]
    templates = [matcher.load(enrol(matcher, typist)) for typist in STRANGERS]
    scores = np.array([[matcher.compare(template, probe) for probe in probes] for template in templates])
    assert np.isfinite(scores).all()
    assert scores.max() < matcher.operating_point.threshold


@pytest.mark.parametrize(
    "change",
    [
        {"scaling": "none", "reduction": "lda"},
        {"scaling": "spread", "reduction": "fisher"},
        {"reduction": "ica"},
        {"classifier": "network"},
        {"virtual": True},
    ],
    ids=str,
)
def test_each_part_survives_its_file_and_verifies_new_people(change):
    model = train(read_people(TABLE), PLAIN._replace(**change)).model
    assert scores_of_strangers(VectorMatcher(VectorModel.from_bytes(model.to_bytes()), "")).eer < 0.03


@pytest.mark.parametrize("classifier", ["project-then-cluster", "cluster-then-project"])
def test_mdl_finds_the_clusters_and_they_lower_the_error(classifier):
    random = np.random.default_rng(0)
    groups = np.arange(120) % 3
    means = 12 * np.eye(3, 6)[groups] + random.normal(size=(120, 6))
    # Each group is steady in its own two columns.
    noise = np.where(np.arange(6) // 2 == np.repeat(groups, 6)[:, None], 0.08, 1.2)
    table = TrainingTable(people_from(means, noise), list("abcdef"))
    wishes = Wishes("none", "pca", 6, virtual=False)
    plain, mixed = (
        train(table, wishes._replace(classifier=kind)).chosen for kind in ("gaussian", classifier)
    )
    assert mixed.clusters == 3
    assert mixed.generalisation_eer < 0.6 * plain.generalisation_eer

    uniform = Trainer(people_from(random.normal(size=(120, 6)), 0.3))
    assert len(uniform.fit(Pipeline("none", "pca", 6, classifier, False)).clusters.shares) == 1


@pytest.mark.parametrize(("reduction", "column"), [("pca", 0), ("fisher", 1), ("ica", 2)])
def test_each_reduction_follows_its_own_criterion(reduction, column):
    random = np.random.default_rng(0)
    # The widest column, the steadiest, and one of two humps.
    means = np.column_stack([random.laplace(0, 9, 200), random.normal(size=200), random.choice([-3, 3], 200)])
    reduced = Reducer(people_from(means, [9, 0.01, 0.2])).reduce(reduction, 1)
    assert np.abs(reduced.to_columns(np.ones((1, 1)))).argmax() == column


def test_independent_components_of_a_wide_table_are_uncorrelated():
    people = people_from(np.random.default_rng(0).normal(size=(12, 300)), 0.5)
    components = Reducer(people).reduce("ica", 20).people.vectors
    np.testing.assert_allclose(np.cov(components.T, ddof=0), np.eye(20), atol=1e-6)


def test_virtual_samples_add_chimeras_and_keep_the_variation():
    people = people_from(np.random.default_rng(0).normal(size=(30, 8)), 0.1, samples=3)
    more = with_virtual_samples(people)
    assert np.bincount(more.person).tolist() == [10] * 60
    assert more.residuals.std() == pytest.approx(people.residuals.std(), rel=0.1)


def test_evidence_is_the_posterior_odds_of_the_three_densities():
    random = np.random.default_rng(0)
    between, references, probe = (
        np.array([9.0, 4, 1, 0.5]),
        random.normal(2, 1, (3, 4)),
        random.normal(2, 1, 4),
    )
    trust = 3 * between / (3 * between + 1)
    own = (space.PRIOR_SAMPLES * np.eye(4) + 2 * np.cov(references.T)) / (space.PRIOR_SAMPLES + 2)
    own += np.diag(trust / 3)
    mean = trust * references.mean(axis=0)
    person, stranger, imitator = (
        multivariate_t(centre, shape, space.DEGREES_OF_FREEDOM).pdf(probe)
        for centre, shape in (
            (mean, own),
            (0 * mean, np.diag(1 + between)),
            (mean, space.IMITATOR_VARIANCE * own),
        )
    )
    clusters = space.Clusters(np.ones(1), np.empty((1, 0)), np.empty((1, 0)), between[None])
    expected = np.log(person / (stranger + np.exp(space.IMITATOR_LOG_ODDS) * imitator))
    assert space.Person(clusters, references).evidence(probe) == pytest.approx(expected)


def test_a_constant_column_has_no_say_and_training_repeats_exactly():
    lines = TABLE.splitlines()
    table = read_people(b"\n".join([lines[0] + b",gain", *(line + b",0.1" for line in lines[1:])]))
    model = train(table, PLAIN).model
    assert model.to_bytes() == train(table, PLAIN).model.to_bytes()
    extract, sample = VectorMatcher(model, "").extract, Typist(5).sample(9).strip()
    assert np.array_equal(extract(sample + b",0.1"), extract(sample + b",1000"))


def test_a_wild_value_is_left_out():
    table = read_people(TABLE + b"typist-3,9999999," + Typist(3).sample(9).partition(b",")[2])
    assert table.notes == ["left out 1 row with a value far beyond all others, first on line 482"]
    assert np.array_equal(table.people.vectors, read_people(TABLE).people.vectors)


def test_the_smallest_table_trains_with_every_part():
    lone = training_table([50, 51], samples=1).partition(b"\n")[2]
    table = read_people(training_table(range(8), samples=2) + lone)
    result = train(table, Wishes(scaling="log", dimensions=5))
    assert result.model.calibration.references == 1
    assert result.chosen.generalisation_eer < 0.3


@pytest.mark.parametrize(
    ("table", "wishes", "cause"),
    [
        (read_people(training_table(range(7))), PLAIN, "at least 8 people"),
        (read_people(TABLE), PLAIN._replace(references=6), "with 7 or more"),
        (read_people(TABLE), PLAIN._replace(fmr=1e-6), "cannot show a false match rate of 1e-06"),
        (read_people(TABLE), PLAIN._replace(fmr=1), "a fraction"),
        (TrainingTable(people_from(np.zeros((80, 3)), 1), list("abc")), PLAIN, "do not tell people apart"),
        (TrainingTable(people_from(np.arange(80)[:, None] % [2, 2], 0.1), ["a", "b"]), PLAIN, "be rejected"),
    ],
)
def test_training_refuses_what_it_cannot_do(table, wishes, cause):
    with pytest.raises(BadInput, match=cause):
        train(table, wishes)


def test_enrolment_names_the_sample_at_fault(matcher):
    first, second = (Sample(STRANGERS[0].sample(n)) for n in range(2))
    for odd, cause in ((STRANGERS[1].sample(0), "does not agree"), (b"\n" + first.data, "holds the same")):
        with pytest.raises(EnrolmentRefused, match=f"odd.csv: {cause}"):
            make_template(matcher, [first, second, Sample(odd, name="odd.csv")])


def test_a_template_recalls_its_samples_and_damage_is_refused(matcher):
    assert isinstance(matcher, Recalls)
    assert isinstance(matcher, Calibrated)
    template = enrol(matcher, STRANGERS[0])
    recalled = matcher.recall(matcher.load(template))
    np.testing.assert_allclose(recalled[2], matcher.extract(STRANGERS[0].sample(2)), rtol=1e-6)
    for damaged in (b"", template[:4], template[:-1], template[:-4] + b"\xff" * 4):
        with pytest.raises(BadInput, match="not a template"):
            matcher.load(damaged)


def test_without_a_sound_model_the_matcher_says_what_to_do(tmp_path):
    models, pickled = ModelStore(tmp_path), io.BytesIO()
    with pytest.raises(MatcherUnavailable, match="edgematch model train"):
        open_matcher("vector", models=models)
    np.savez(pickled, about=np.array([{}]))
    for data in (b"junk", pickled.getvalue()):
        models.install("vector", data)
        with pytest.raises(MatcherUnavailable, match="not a vector model"):
            open_matcher("vector", models=models)


def test_an_edge_scores_with_numpy_alone(trained, matcher, monkeypatch):
    program = """
import sys
from edgematch.matchers import open_matcher
from edgematch.synthetic.vectors import Typist
matcher = open_matcher("vector")
matcher.warm()
assert matcher.compare(matcher.load(sys.stdin.buffer.read()), matcher.extract(Typist(1000).sample(9))) > 0
assert not {"sklearn", "scipy", "numba"} & sys.modules.keys()
"""
    monkeypatch.setenv("EDGEMATCH_MODELS", str(trained[1].folder))
    subprocess.run([sys.executable, "-c", program], input=enrol(matcher, STRANGERS[0]), check=True)
