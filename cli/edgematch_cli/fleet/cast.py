"""The people whom a demo or a simulation plays: simulated ones, or those of a corpus."""

import random
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from edgematch.corpus import Row, files_by_subject, read_list
from edgematch.models import ModelStore
from edgematch.samples import FACE, SIGNATURE, Sample, read_sample
from edgematch.synthetic.faces import Person
from edgematch.synthetic.signatures import Writer

GENUINE, FORGERY, IMPOSTOR = "genuine", "forgery", "impostor"

_NAMES = ("Amara", "Björn", "Chen", "Dalia", "Emeka", "Farah", "Goran", "Zoë")

Draw = Callable[[], Sample]
T = TypeVar("T")


class Trial(NamedTuple):
    subject: str
    truth: str
    """Genuine, forgery or impostor; empty if the corpus does not say."""
    sample: Draw


class Cast(NamedTuple):
    description: str
    matcher: str
    enrolments: dict[str, list[Draw]]
    trials: list[Trial]
    simulated: bool


def _name(number: int) -> str:
    return _NAMES[number] if number < len(_NAMES) else f"person {number + 1}"


def _drawn(make: Callable[[int], bytes], attempt: int) -> Draw:
    return lambda: Sample(make(attempt))


def simulated_writers(people: int, genuine: int, forged: int) -> Cast:
    """With that many trials of each kind per person."""
    writers = {_name(number): Writer(number) for number in range(people)}
    trials = [
        Trial(name, GENUINE, _drawn(w.sign, 5 + n)) for name, w in writers.items() for n in range(genuine)
    ]
    trials += [
        Trial(name, FORGERY, _drawn(w.forged, n)) for name, w in writers.items() for n in range(forged)
    ]
    enrolments = {name: [_drawn(writer.sign, n) for n in range(5)] for name, writer in writers.items()}
    return Cast("simulated writers", "signature", enrolments, _shuffled(trials), simulated=True)


def simulated_faces(people: int, genuine: int, impostors: int) -> Cast:
    faces, trials = {_name(number): Person(number) for number in range(people)}, []
    for number, (name, face) in enumerate(faces.items()):
        trials += [Trial(name, GENUINE, _drawn(face.photo, 3 + n)) for n in range(genuine)]
        trials += [Trial(name, IMPOSTOR, _drawn(Person(people + n).photo, number)) for n in range(impostors)]
    enrolments = {name: [_drawn(face.photo, n) for n in range(3)] for name, face in faces.items()}
    return Cast("simulated faces", "face-wavelet", enrolments, _shuffled(trials), simulated=True)


def from_corpus(folder: Path, kind: str, most_of_each_truth: int) -> Cast:
    """From enrol.csv and trials.csv. Of a very long trial list, a seeded sample is played."""
    enrolled, by_truth = files_by_subject(read_list(folder / "enrol.csv")), dict[str, list[Row]]()
    for row in _shuffled(read_list(folder / "trials.csv")):
        by_truth.setdefault(row.get("kind").casefold(), []).append(row)
    trials = [
        Trial(row.subject, truth, partial(read_sample, row.file, kind))
        for truth, rows in by_truth.items()
        for row in rows[:most_of_each_truth]
    ]
    matcher = SIGNATURE if kind == SIGNATURE else FACE if ModelStore().find(FACE) else "face-wavelet"
    enrolments: dict[str, list[Draw]] = {
        subject: [partial(read_sample, file) for file in files] for subject, files in enrolled.items()
    }
    return Cast(
        f"people from {folder.resolve().name}", matcher, enrolments, _shuffled(trials), simulated=False
    )


def _shuffled(items: list[T]) -> list[T]:
    return random.Random(0).sample(items, len(items))
