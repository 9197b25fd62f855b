"""Fits the fusion weights and thresholds of `face`, and tries that on people kept aside. Two minutes.

    EDGEMATCH_DATA=... python benchmarks/face_calibration.py

It prints the constants for edgematch/matchers/face/scoring.py, fitted on everyone. Then, ten times, it
fits on half of each corpus's people and runs the listed trials among the other half.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
from face_corpora import CORPORA, corpus, face_matcher, faces_in
from scipy.optimize import minimize

from edgematch.evaluation import Curve
from edgematch.matchers.face.scoring import DEFAULT_FMR, WEIGHTS, Evidence, Weights, fuse, gather
from edgematch.matchers.face.template import Template, pack_template

ENROLMENTS = {"ORL": 6, "LFW": 12, "Yale B": 3}
RATES = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5)
# The fit attends both to equal errors and to where strangers are rarely admitted.
PRIOR_LOG_ODDS = (0, -5.8)
# Of the many strangers who are nothing like the template, a sample stands for all.
UNLIKE, SAMPLED = 0.91, 0.03
# Yale B alone would have tight crops never match without the filters, but not all crops line up as its do.
# Ten people can also be told apart without error, which would send the weight of texture to infinity.
LARGEST = {"crop_penalty": 4, "harsh_crop_penalty": 5, "texture": 200}
# Only twenty people show how the filters treat strangers, so their word counts for this much less.
CAUTION = 3.5
NO_FACE = Evidence(-9, 0, 0, 0, 0)


class Pairs(NamedTuple):
    evidence: np.ndarray
    weight: np.ndarray
    genuine: np.ndarray
    claimed: np.ndarray
    actual: np.ndarray

    def among(self, people):
        chosen = np.isin(self.claimed, people) & np.isin(self.actual, people)
        return Pairs(*(column[..., chosen] for column in self))


def pairs_of(rows):
    evidence, weight, claimed, actual = map(np.array, zip(*rows, strict=True))
    return Pairs(evidence.T, weight, claimed == actual, claimed, actual)


def every_pair(data, faces, enrolments, random):
    """Each person, enrolled several times with three of their better lit pictures, against all pictures."""
    usable = np.flatnonzero([face is not None for face in faces])
    embeddings, rows = np.array([faces[i].embedding for i in usable]), []
    for person in list(data.enrolments) * enrolments:
        own = [i for i in usable[data.owners[usable] == person] if faces[i].harshness < 0.8]
        chosen = random.choice(own if len(own) >= 3 else data.enrolments[person], 3, replace=False)
        template = Template(pack_template([faces[i] for i in chosen]))
        chance = np.where(
            (embeddings @ template.embedding > UNLIKE) | (data.owners[usable] == person), 1, SAMPLED
        )
        drawn = (random.random(len(usable)) < chance) & ~np.isin(usable, chosen)
        for i, share in zip(usable[drawn], chance[drawn], strict=True):
            rows.append((gather(template, faces[i]), 1 / share, person, data.owners[i]))
    return pairs_of(rows)


def listed_pairs(data, faces):
    templates = {
        person: Template(pack_template([faces[i] for i in files]))
        for person, files in data.enrolments.items()
    }
    return pairs_of(
        (gather(templates[person], faces[i]) if faces[i] else NO_FACE, 1, person, data.owners[i])
        for person, i, _ in data.trials
    )


def fit(corpora):
    def loss(values):
        total = 0
        for pairs, prior in product(corpora, PRIOR_LOG_ODDS):
            odds = fuse(pairs.evidence, Weights(*values)) + prior
            total += np.logaddexp(0, -odds[pairs.genuine]).mean()
            strangers = np.average(
                np.logaddexp(0, odds[~pairs.genuine]), weights=pairs.weight[~pairs.genuine]
            )
            total += strangers / np.exp(prior)
        return total

    bounds = [(0, LARGEST.get(name)) for name in Weights._fields]
    best = Weights(*minimize(loss, WEIGHTS, method="SLSQP", bounds=bounds, tol=1e-9).x.tolist())
    return best._replace(
        together_even=best.together_even + CAUTION / best.together,
        coarse_penalty=best.coarse_penalty + CAUTION / 2,
    )


def reached_by_strangers(pairs, weights, rate):
    scores = fuse(pairs.evidence[:, ~pairs.genuine], weights)
    return float(np.quantile(scores, 1 - rate, weights=pairs.weight[~pairs.genuine], method="inverted_cdf"))


def threshold(corpora, weights, rate):
    return max(reached_by_strangers(pairs, weights, rate) for pairs in corpora)


def cross_validate(training, listed, random):
    results = {name: [] for name in CORPORA}
    for _ in range(5):
        halves = {name: halves_of(pairs, random) for name, pairs in listed.items()}
        for seen in (0, 1):
            known = [training[name].among(halves[name][seen]) for name in CORPORA]
            weights = fit(known)
            limit = threshold(known, weights, DEFAULT_FMR)
            for name in CORPORA:
                aside = listed[name].among(halves[name][1 - seen])
                scores = fuse(aside.evidence, weights)
                curve = Curve(scores[aside.genuine], scores[~aside.genuine])
                results[name].append((curve.eer, *curve.at(limit)[1:]))
    for name, rows in results.items():
        eer, fmr, fnmr = np.mean(rows, axis=0)
        print(f"{name:7} kept aside: EER {eer:.2%}, FMR {fmr:.1e}, genuine accepted {1 - fnmr:.1%}")


def halves_of(pairs, random):
    enrolled = np.unique(pairs.claimed)
    people = np.concatenate(
        [random.permutation(enrolled), random.permutation(np.setdiff1d(pairs.actual, enrolled))]
    )
    return people[::2], people[1::2]


def main():
    matcher, random, training, listed = face_matcher(), np.random.default_rng(0), {}, {}
    for name in CORPORA:
        data = corpus(name)
        faces = faces_in(matcher, data.files)
        training[name], listed[name] = (
            every_pair(data, faces, ENROLMENTS[name], random),
            listed_pairs(data, faces),
        )
    weights = fit(training.values())
    print(Weights(*np.round(weights, 3).tolist()))
    for name, pairs in training.items():
        reached = ", ".join(f"{rate:g}: {reached_by_strangers(pairs, weights, rate):.2f}" for rate in RATES)
        print(f"{name:7} {pairs.weight[~pairs.genuine].sum():9,.0f} strangers' trials reach {reached}")
    cross_validate(training, listed, random)


if __name__ == "__main__":
    main()
