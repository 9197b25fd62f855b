import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.isotonic import IsotonicRegression
from sklearn.metrics import roc_auc_score, roc_curve

from edgematch.errors import BadInput
from edgematch.evaluation import Curve, Evaluation, Intervals, Scores, Trials
from edgematch.evaluation.wording import percent

tied_scores = st.lists(st.integers(-4, 6).map(lambda n: n / 2), min_size=1, max_size=25)


def anonymous(genuine, impostor):
    return Scores(Trials(np.array(genuine, float)), Trials(np.array(impostor, float)))


def population(seed, people=40, attempts=4, separation=3.0):
    """All against all, among people who differ in how well they match themselves and others."""
    random = np.random.default_rng(seed)
    skill, likeness = random.normal(0, 0.7, people), random.normal(0, 0.5, people)
    claimed, actual, _ = np.indices((people, people, attempts)).reshape(3, -1)
    same = claimed == actual
    score = np.where(same, separation + skill[claimed], likeness[claimed] + likeness[actual])
    score += random.normal(0, math.sqrt(0.5), len(score))
    return Scores.of(score, np.where(same, "genuine", "impostor"), claimed, actual)


@pytest.mark.parametrize(
    ("genuine", "impostor", "eer"),
    [
        ([1, 1, 1, 1], [0, 0, 0, 1], 0.125),
        ([0.3, 0.6, 0.9], [0.1, 0.2, 0.4, 0.5], 7 / 24),
        ([0.9, 0.8, math.nan, 0.3], [0.1, 0.2, 0.4], 1 / 3),
        ([1], [1], 0.5),
        ([math.nextafter(1, 2)], [1], 0),
    ],
)
def test_eer_is_the_mean_where_the_rates_are_nearest(genuine, impostor, eer):
    assert Curve(genuine, impostor).eer == pytest.approx(eer)


def test_ties_count_half_in_the_auc():
    assert Curve([1, 1, 1, 1], [0, 0, 0, 1]).auc == 0.875


def test_fnmr_at_fmr_is_never_interpolated():
    assert Curve([0.5, 0.5, 0.9, 0.9], [0.1] * 8 + [0.5] * 2).at_fmr(0.1)[1:] == (0, 0.5)


def test_an_fmr_that_is_met_exactly_is_allowed():
    assert Curve([200], range(100)).at_fmr(0.29).fmr == 0.29


@given(tied_scores, tied_scores)
def test_the_curve_is_scikit_learns(genuine, impostor):
    labels, scores = [1] * len(genuine) + [0] * len(impostor), genuine + impostor
    fmr, accepted, _ = roc_curve(labels, scores, drop_intermediate=False)
    curve = Curve(genuine, impostor)
    assert curve.points().fmr == pytest.approx(fmr[::-1])
    assert curve.points().fnmr == pytest.approx(1 - accepted[::-1])
    assert curve.auc == pytest.approx(roc_auc_score(labels, scores))


def test_a_long_curve_has_no_seams():
    random = np.random.default_rng(0)
    impostor = np.concatenate([random.normal(size=150_000).round(5), np.zeros(140_000)])
    curve = Curve(random.normal(1, size=50_000).round(5), impostor)
    distinct = np.unique(np.concatenate([curve.genuine, impostor, [curve.reject_all]]))
    np.testing.assert_array_equal(curve.points(), curve.along(distinct))


@given(tied_scores, tied_scores, st.sampled_from([0, 0.1, 0.25, 0.5, 0.9, 1]))
def test_chosen_points_are_the_best_of_all_thresholds(genuine, impostor, level):
    curve = Curve(genuine, impostor)
    _, fmr, fnmr = curve.points()
    equal, limited, cheapest = curve.equal_error, curve.at_fmr(level), curve.at_least_cost(level)
    assert abs(equal.fmr - equal.fnmr) == pytest.approx(abs(fmr - fnmr).min())
    assert limited.fmr <= level and limited.fnmr == fnmr[fmr <= level].min()
    cost = level * cheapest.fmr + (1 - level) * cheapest.fnmr
    assert cost == pytest.approx((level * fmr + (1 - level) * fnmr).min())
    assert equal.fmr == np.mean(np.array(impostor) >= equal.threshold)


@given(tied_scores, tied_scores)
def test_cllr_and_its_minimum_follow_their_definitions(genuine, impostor):
    def cllr(genuine_posterior, impostor_posterior):
        return -(np.log2(genuine_posterior).mean() + np.log2(1 - impostor_posterior).mean()) / 2

    scores, split = np.array(genuine + impostor), [len(genuine)]
    weights = [1 / len(genuine)] * len(genuine) + [1 / len(impostor)] * len(impostor)
    best = IsotonicRegression().fit_transform(scores, np.arange(len(scores)) < split, sample_weight=weights)
    curve = Curve(genuine, impostor)
    assert curve.cllr == pytest.approx(cllr(*np.split(1 / (1 + np.exp(-scores)), split)))
    assert curve.min_cllr == pytest.approx(cllr(*np.split(best, split)), abs=1e-9)


def test_a_class_without_scores_is_refused():
    with pytest.raises(BadInput, match="no usable genuine"):
        Curve([math.nan], [1])


def test_failures_to_acquire_count_in_far_and_frr_only():
    evaluation = Evaluation(anonymous([0.9, 0.8, math.nan, 0.3], [0.1, 0.2, 0.4]), threshold=0.4)
    setting = evaluation.settings[0]
    assert evaluation.fta == pytest.approx(1 / 7)
    assert (setting.fmr, setting.fnmr, setting.hter) == pytest.approx((1 / 3, 1 / 3, 1 / 3))
    assert (setting.far, setting.frr) == pytest.approx((2 / 7, 3 / 7))
    assert (setting.sensitivity, setting.specificity) == pytest.approx((2 / 3, 2 / 3))


def test_forgeries_never_count_as_impostors():
    scores = Scores.of([5, 6, 1, 2, 5.5, 3], ["genuine"] * 2 + ["impostor"] * 2 + ["forgery"] * 2)
    document = Evaluation(scores).to_json()
    assert (document["impostor"], document["eer"]) == (2, 0)
    assert (document["forgery"]["count"], document["forgery"]["eer"]) == (2, 0.5)


def test_forgeries_alone_still_give_their_figures():
    document = Evaluation(Scores.of([5, 6, 5.5, 3], ["genuine"] * 2 + ["forgery"] * 2)).to_json()
    assert (document["impostor"], document["eer"], document["forgery"]["eer"]) == (0, None, 0.5)


def test_intervals_cover_the_truth_only_when_people_are_resampled():
    truth = 0.5 * math.erfc(1.5 / math.sqrt(2))  # both classes have a deviation of 1, and lie 3 apart
    by_people = by_scores = 0
    for seed in range(40):
        scores = population(seed, people=30, attempts=8)
        low, high = Intervals(scores, fmrs=()).eer
        by_people += low <= truth <= high
        low, high = Intervals(anonymous(scores.genuine.score, scores.impostor.score), fmrs=()).eer
        by_scores += low <= truth <= high
    assert by_people >= 35 and by_scores <= 32


def test_intervals_agree_with_those_of_literally_drawing_people():
    scores, random, rates = population(1, people=25, attempts=1), np.random.default_rng(5), []
    matrix = np.empty((25, 25))
    for trials in (scores.genuine, scores.impostor):
        matrix[trials.claimed, trials.actual] = trials.score
    for drawn in random.integers(25, size=(3000, 25)):
        rates.append(np.mean(matrix[np.ix_(drawn, drawn)][drawn[:, None] != drawn] >= 0.5))
    low, high = Intervals(scores, thresholds=[0.5]).fmr(0.5)
    assert np.quantile(rates, 0.005) < low < np.quantile(rates, 0.06)
    assert np.quantile(rates, 0.97) < high < np.quantile(rates, 0.999)


def test_no_errors_give_a_bound_that_counts_people_not_scores():
    scores = population(0, people=20, separation=30)
    assert Intervals(scores).fnmr(15) == (0, pytest.approx(1 - 0.05 ** (1 / 20)))
    assert Intervals(scores).fmr(15) == (0, pytest.approx(1 - 0.05 ** (1 / 190)))
    assert Intervals(anonymous([2] * 300, [1] * 300)).eer == (0, pytest.approx(0.01, rel=0.01))


def test_placeholder_ids_do_not_shrink_the_interval_to_nothing():
    score = np.random.default_rng(0).normal(size=400) + np.repeat([2, 0], 200)
    scores = Scores.of(score, ["genuine"] * 200 + ["impostor"] * 200, ["x"] * 400, ["x"] * 200 + ["y"] * 200)
    low, high = Intervals(scores).eer
    assert 0.04 < high - low < 0.1


def test_rates_beyond_the_data_are_marked():
    unsupported = Evaluation(population(0, people=40)).unsupported
    assert list(unsupported) == [0.001, 0.0001]
    assert "1,000 different pairs of people, and there are 780" in unsupported[0.001]
    assert "30,000 comparisons, and there are 6,240" in unsupported[0.0001]


@pytest.mark.parametrize(
    ("rate", "text"),
    [(0.1, "10%"), (0.04448, "4.45%"), (1e-7, "0.00001%"), (0.99999, "99.999%"), (1, "100%")],
)
def test_a_rate_is_never_rounded_to_none_or_all(rate, text):
    assert percent(rate) == text
