"""Error rates of signature-hmm, cross-validated by writer, beside the plain recipe. Two minutes.

    EDGEMATCH_DATA=... python benchmarks/hmm_accuracy.py [--refit]

`--refit` also fits the weights on all writers and writes them into the package.
"""

import json
import sys
from importlib.resources import files

import hmmlearn_recipe
import numpy as np
from hmm_trials import CORPORA, collect, cross_validate, eer_with_interval, fit, joined, lists, scores_of

from edgematch.evaluation import Curve, Scores

# Set in advance, not fitted: odds of e to 1, as letting a forger in is the worse of the two errors.
THRESHOLD = 1.0
REFERENCES = (5, 4, 3)
TARGET = 0.12


def report(label, trials, scores):
    for corpus in CORPORA:
        found = scores_of(trials, scores, corpus)
        forgeries = found.against_forgeries()
        point = forgeries.curve.at(THRESHOLD)
        print(
            f"{corpus:8} {label:32} EER: forgeries {eer_with_interval(forgeries)},"
            f" impostors {found.curve.eer:.1%}; at the threshold: {point.fnmr:.1%} genuine rejected,"
            f" {point.fmr:.1%} forgeries and {found.curve.at(THRESHOLD).fmr:.2%} impostors accepted"
        )


def plain_recipe(corpus):
    enrolment, trials = lists(corpus)
    references = {writer: [file.read_bytes() for file in paths] for writer, paths in enrolment.items()}
    unusable = sum(hmmlearn_recipe.train(samples) is None for samples in references.values())
    models = {writer: hmmlearn_recipe.enrol(samples) for writer, samples in references.items()}
    scores = [hmmlearn_recipe.score(models[trial.subject], trial.file.read_bytes()) for trial in trials]
    found = Scores.of(scores, (trial.get("kind") for trial in trials), (trial.subject for trial in trials))
    print(
        f"{corpus:8} {'the plain recipe':32} EER: forgeries {eer_with_interval(found.against_forgeries())},"
        f" impostors {found.curve.eer:.1%}; {unusable} of {len(models)} first models unusable"
    )


def main():
    print(f"Target: a skilled-forgery EER of {TARGET:.0%} or less on SVC2004")
    weights = []
    for pressure in (False, True):
        parts = [collect(references, pressure) for references in REFERENCES]
        everything = joined(parts)
        weights.append(fit(everything).round(4).tolist())
        scores = np.split(cross_validate(everything), len(parts))
        for references, trials, found in zip(REFERENCES, parts, scores, strict=True):
            report(f"{references} references{'' if pressure else ', no pressure'}", trials, found)

    usual, found = parts[0], scores[0]
    crossed = np.empty(len(found))
    for corpus in CORPORA:
        own = usual.corpus == corpus
        crossed[own] = usual.cues[own] @ fit(everything.where(everything.corpus != corpus))
    report("weights from the other corpus", usual, crossed)
    likelihoods = usual._replace(cues=usual.cues[:, [0, 1, -1]])
    report("the likelihoods alone", usual, cross_validate(likelihoods))

    if "--refit" in sys.argv:
        point = Curve(found[usual.kind == "genuine"], found[usual.kind == "forgery"]).at(THRESHOLD)
        writers = len(set(usual.corpus + usual.writer))
        operating_point = {name: round(value, 4) for name, value in point._asdict().items()}
        operating_point["basis"] = f"skilled forgeries of {writers} writers, cross-validated"
        document = json.dumps({"weights": weights, "operating_point": operating_point}, indent=1)
        files("edgematch.matchers.signature_hmm").joinpath("weights.json").write_text(document + "\n")
    for corpus in CORPORA:
        plain_recipe(corpus)


if __name__ == "__main__":
    main()
