"""Error rates of `vector` on people whom neither training nor the choice of pipeline saw. Ten minutes.

    EDGEMATCH_DATA=... python benchmarks/vector_accuracy.py

A quarter of the people are kept aside. The whole of `edgematch model train` runs on the rest; those
kept aside then enrol and verify through the matcher. Every quarter takes its turn, four times over.
"""

from collections import Counter, defaultdict
from contextlib import suppress
from functools import cache

import numpy as np
from sklearn.decomposition import PCA
from vector_tables import load, pixels, statistics

from edgematch.errors import EnrolmentRefused
from edgematch.evaluation import Intervals, Scores
from edgematch.matchers.vector.matcher import VectorMatcher
from edgematch.matchers.vector.model import VectorModel
from edgematch.matchers.vector.training.choices import Wishes
from edgematch.matchers.vector.training.people import People, TrainingTable
from edgematch.matchers.vector.training.search import train
from edgematch.samples.vector import write_vector

FOLDS, REPEATS = 4, 4


def splits(corpus):
    """The training rows, and for each person kept aside: who, their enrolment rows and the probes."""
    random = np.random.default_rng(2)
    for _ in range(REPEATS):
        for held in np.array_split(random.permutation(corpus.person.max() + 1), FOLDS):
            aside, claims = np.isin(corpus.person, held), []
            for person in held:
                own = corpus.person == person
                enrolment = np.flatnonzero(own)[: corpus.references]
                probes = np.flatnonzero(own | (aside & ~corpus.forged))
                claims.append((person, enrolment, np.setdiff1d(probes, enrolment)))
            yield ~aside & ~corpus.forged, claims


def measure(label, corpus, system):
    """`system(training rows)` gives a scorer of (enrolment rows, probe rows), with 0 as its threshold."""
    rows, refused = [], 0
    for training, claims in splits(corpus):
        scorer = system(training)
        for person, enrolment, probes in claims:
            refused += 1
            with suppress(EnrolmentRefused):
                for probe, score in zip(probes, scorer(enrolment, probes), strict=True):
                    owner = corpus.person[probe]
                    kind = "forgery" if corpus.forged[probe] else "genuine" if owner == person else "impostor"
                    rows.append((score, kind, person, owner))
                refused -= 1
    scores = Scores.of(*zip(*rows, strict=True))
    low, high = Intervals(scores).eer
    line = f"{label:46} EER {scores.curve.eer:.1%} ({low:.1%} to {high:.1%})"
    print(line + (f", forgeries {scores.against_forgeries().curve.eer:.1%}" if corpus.forged.any() else ""))
    return scores, refused


def measure_vector(label, corpus, only=None, **wishes):
    """With `only`, one model is trained on those rows for everyone."""
    columns, chosen = [f"v{n}" for n in range(corpus.vectors.shape[1])], Counter()
    files, promised = list(map(write_vector, corpus.vectors)), defaultdict(list)

    def fit(rows, **more):
        people = People.of(corpus.vectors[rows], corpus.person[rows])
        return train(TrainingTable(people, columns), Wishes(**wishes, **more))

    fixed = None if only is None else fit(only)

    def system(training):
        trained = fixed or fit(training, references=corpus.references)
        chosen[" ".join(map(str, trained.chosen.pipeline))] += 1
        matcher = VectorMatcher(VectorModel.from_bytes(trained.model.to_bytes()), "")
        point = matcher.operating_point
        promised["fmr"].append(point.fmr)
        promised["fnmr"].append(point.fnmr)

        features = cache(lambda row: matcher.extract(files[row]))

        def scorer(enrolment, probes):
            template = matcher.load(matcher.enrol([*map(features, enrolment)]))
            return [matcher.compare(template, features(row)) - point.threshold for row in probes]

        return scorer

    scores, refused = measure(label, corpus, system)
    point = scores.curve.at(0)
    print(
        f"    at the model's threshold: FMR {point.fmr:.2%} (it stated {np.mean(promised['fmr']):.2%}),"
        f" FNMR {point.fnmr:.1%} ({np.mean(promised['fnmr']):.1%}); {refused} enrolments refused"
    )
    if corpus.forged.any():
        print(f"    forgeries accepted: {scores.against_forgeries().curve.at(0).fmr:.1%}")
    print(f"    chosen: {chosen.most_common(3)}")


def nearness(points):
    return lambda enrolment, probes: -np.linalg.norm(points[probes] - points[enrolment].mean(axis=0), axis=1)


def main():
    orl = load("faces/orl", pixels)

    def eigenfaces(rows):
        return nearness(PCA(20, svd_solver="full").fit(orl.vectors[rows]).transform(orl.vectors))

    print("Target on ORL: clearly below eigenfaces")
    measure("ORL, 20 eigenfaces", orl, eigenfaces)
    measure_vector("ORL, vector --dimensions 20", orl, dimensions=20)
    # The usual eigenfaces experiment, which is easier: it learns from the pictures that are enrolled.
    enrolled = np.arange(20 * orl.references)
    known = eigenfaces(enrolled)
    measure("ORL, known people, 20 eigenfaces", orl, lambda training: known)
    measure_vector("ORL, known people, vector --dimensions 20", orl, enrolled, dimensions=20)

    svc = load("signatures/svc2004-task2", statistics)
    measure(
        "SVC2004, standardised distance",
        svc,
        lambda rows: nearness(svc.vectors / svc.vectors[rows].std(axis=0)),
    )
    measure_vector("SVC2004, vector", svc)
    measure_vector("ORL, vector", orl)


if __name__ == "__main__":
    main()
