"""What the signature-hmm benchmarks share: the corpora's trials as cues, and folds of writers."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.linear_model import LogisticRegression

from edgematch.corpus import files_by_subject, read_list
from edgematch.evaluation import Intervals, Scores
from edgematch.matchers.signature_hmm.cues import MIXTURES, STATES, fit_writer
from edgematch.matchers.signature_hmm.matcher import describe
from edgematch.samples.signature import read_signature

CORPORA = {"SVC2004": "svc2004-task2", "SUSIG": "susig-visual"}
FOLDS = 5


class Trials(NamedTuple):
    corpus: np.ndarray
    writer: np.ndarray
    owner: np.ndarray
    fold: np.ndarray
    kind: np.ndarray
    cues: np.ndarray

    def where(self, chosen):
        return Trials(*(column[chosen] for column in self))


def lists(corpus):
    """Each writer's enrolment files, and the trials."""
    folder = Path(os.environ["EDGEMATCH_DATA"]) / "signatures" / CORPORA[corpus]
    return files_by_subject(read_list(folder / "enrol.csv")), read_list(folder / "trials.csv")


@cache
def features(file, pressure=True):
    signature = read_signature(file.read_bytes())
    return describe(signature if pressure else signature._replace(pressure=None))


def collect(references=5, pressure=True, states=STATES, mixtures=MIXTURES):
    rows = []
    for corpus in CORPORA:
        enrolment, trials = lists(corpus)
        for number, (writer, files) in enumerate(enrolment.items()):
            model, _ = fit_writer([features(file, pressure) for file in files[:references]], states, mixtures)
            for trial in (trial for trial in trials if trial.subject == writer):
                _, cues = model.cues(features(trial.file, pressure))
                kind = trial.get("kind")
                owner = trial.get("true_subject") if kind == "impostor" else writer
                rows.append((corpus, writer, owner, number % FOLDS, kind, cues))
    return Trials(*map(np.array, zip(*rows, strict=True)))


def joined(parts):
    return Trials(*map(np.concatenate, zip(*parts, strict=True)))


def fit(trials):
    """Weights that tell genuine from forged, each class of each corpus counting equally."""
    trials = trials.where(trials.kind != "impostor")
    _, group, sizes = np.unique(trials.corpus + trials.kind, return_inverse=True, return_counts=True)
    regression = LogisticRegression(C=10, solver="newton-cholesky")
    regression.fit(trials.cues[:, :-1], trials.kind == "genuine", sizes.mean() / sizes[group])
    return np.append(regression.coef_, regression.intercept_)


def cross_validate(trials):
    """Each trial's score, by weights that were fitted without its fold of writers."""
    scores = np.empty(len(trials.kind))
    for fold in np.unique(trials.fold):
        held = trials.fold == fold
        scores[held] = trials.cues[held] @ fit(trials.where(~held))
    return scores


def scores_of(trials, scores, corpus):
    chosen = trials.corpus == corpus
    return Scores.of(scores[chosen], trials.kind[chosen], trials.writer[chosen], trials.owner[chosen])


def eer_with_interval(scores):
    low, high = Intervals(scores).eer
    return f"{scores.curve.eer:.1%} ({low:.1%} to {high:.1%})"
