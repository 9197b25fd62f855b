"""The matcher and the corpora that the `face` benchmarks share."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from edgematch.corpus import read_list
from edgematch.errors import UnusableSample
from edgematch.matchers.face import load

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from face_models import dlib_folder, face_model

__all__ = ["CORPORA", "corpus", "dlib_folder", "face_matcher", "face_model", "faces_in"]

CORPORA = {"ORL": "orl", "LFW": "lfw", "Yale B": "yale-b"}


@dataclass
class Corpus:
    """Pictures go by their position in `files`. A trial is a person, a picture and whether it is theirs."""

    files: list[Path]
    owners: np.ndarray
    enrolments: dict[str, list[int]]
    trials: list[tuple[str, int, bool]]


def face_matcher():
    matcher = load(face_model())
    matcher.warm()
    return matcher


def corpus(name):
    folder = Path(os.environ["EDGEMATCH_DATA"]) / "faces" / CORPORA[name]
    enrolled, trials = read_list(folder / "enrol.csv"), read_list(folder / "trials.csv")
    owners = {row.file: row.subject for row in enrolled} | {
        row.file: row.get("true_subject") for row in trials
    }
    place = {path: position for position, path in enumerate(owners)}
    enrolments = {}
    for row in enrolled:
        enrolments.setdefault(row.subject, []).append(place[row.file])
    claims = [(row.subject, place[row.file], row.get("kind") == "genuine") for row in trials]
    return Corpus(list(owners), np.array(list(owners.values())), enrolments, claims)


def faces_in(matcher, files):
    """The features of each file, or None for a failure to acquire."""
    faces = []
    for path in files:
        try:
            faces.append(matcher.extract(path.read_bytes()))
        except UnusableSample:
            faces.append(None)
    return faces
