"""The face corpora that the `face-wavelet` benchmarks share."""

import os
from contextlib import suppress
from pathlib import Path

from edgematch.corpus import files_by_subject, read_list
from edgematch.errors import UnusableSample
from edgematch.matchers import open_matcher
from edgematch.matchers.face_wavelet import store

CORPORA = {"ORL": "orl", "Yale B": "yale-b"}


def corpus(name):
    """Each person's enrolment files, and the trials."""
    folder = Path(os.environ["EDGEMATCH_DATA"]) / "faces" / CORPORA[name]
    return files_by_subject(read_list(folder / "enrol.csv")), read_list(folder / "trials.csv")


def probes_of(trials):
    return files_by_subject([trial for trial in trials if trial.get("kind") == "genuine"])


def pictures_of(name):
    """The features of each person's usable pictures, the three to enrol first."""
    people, trials = corpus(name)
    probes = probes_of(trials)
    return {person: list(usable(people[person] + probes[person])) for person in people}


def usable(files):
    matcher = open_matcher("face-wavelet")
    for file in files:
        with suppress(UnusableSample):
            yield matcher.extract(file.read_bytes())


def stored(pictures):
    return store([picture.crop for picture in pictures])


def drawn(random, pictures, count):
    return [pictures[place] for place in random.permutation(len(pictures))[:count]]


def kept_aside(people):
    """Every third person. The settings were chosen on the others."""
    return set(sorted(people)[1::3])
