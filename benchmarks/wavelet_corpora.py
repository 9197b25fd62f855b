"""The face corpora that the `face-wavelet` benchmarks share."""

import os
from pathlib import Path

from edgematch.corpus import files_by_subject, read_list

CORPORA = {"ORL": "orl", "Yale B": "yale-b"}


def corpus(name):
    """Each person's enrolment files, and the trials."""
    folder = Path(os.environ["EDGEMATCH_DATA"]) / "faces" / CORPORA[name]
    return files_by_subject(read_list(folder / "enrol.csv")), read_list(folder / "trials.csv")


def probes_of(trials):
    return files_by_subject([trial for trial in trials if trial.get("kind") == "genuine"])


def kept_aside(people):
    """Every third person. The settings were chosen on the others."""
    return set(sorted(people)[1::3])
