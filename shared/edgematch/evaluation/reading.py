"""Score files to `Scores`: which comparisons are genuine, whose they are, and which failed."""

import gzip
import math
import os
import zlib
from collections.abc import Callable, Iterator
from dataclasses import fields
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from edgematch.errors import BadInput
from edgematch.evaluation.blocks import Block, ScoreFile, Text
from edgematch.evaluation.layout import Layout, kind_of
from edgematch.evaluation.scores import FORGERY, GENUINE, IMPOSTOR, KINDS, Numbers, Scores, Trials
from edgematch.reasons import Reason
from edgematch.spreadsheet import from_cell

FilePath = str | os.PathLike[str]

_NO_ATTACK = {"", "none", "null", "nan", "na", "n/a", "bonafide", "bona fide", "bona-fide"}


def read_scores(path: FilePath, *, distance: bool = False) -> Scores:
    """A file that says of each score whether it is genuine. With `distance`, lower is more alike."""
    sorter = _Sorter()
    for layout, block in _blocks(path, labelled=True):
        if distance:
            np.negative(block.scores, out=block.scores)
        sorter.add(layout, block)
    return _checked(sorter.scores(Path(path).name, distance))


def read_classes(
    genuine: FilePath, impostor: FilePath, forgery: FilePath | None = None, *, distance: bool = False
) -> Scores:
    """A file for each class, with the score in its last column."""
    classes = []
    for path in filter(None, (genuine, impostor, forgery)):
        scores = np.concatenate([block.scores[:, 0] for _, block in _blocks(path, labelled=False)])
        classes.append(Trials(np.negative(scores, out=scores) if distance else scores))
    forgeries = classes[2] if forgery else Trials()
    return _checked(Scores(classes[0], classes[1], forgeries, name=Path(genuine).name, distance=distance))


def _blocks(path: FilePath, labelled: bool) -> Iterator[tuple[Layout, Block]]:
    try:
        with gzip.open(path) if Path(path).suffix == ".gz" else Path(path).open("rb") as file:
            score_file = ScoreFile(file, labelled)
            for block in score_file:
                yield score_file.layout, block
    except (OSError, EOFError, zlib.error, BadInput) as error:
        raise BadInput(f"{path}: {getattr(error, 'strerror', None) or error}") from error


class _Sorter:
    """Sorts the rows of block after block into the three kinds."""

    def __init__(self) -> None:
        self._people: dict[str, int] = {}
        self._kinds = [_Growing() for _ in KINDS]
        self._not_enrolled: set[int] | None = None
        self._lowest_match = math.inf
        self._rows = 0
        self._number = cache(self._new_number)

    def add(self, layout: Layout, block: Block) -> None:
        trials, kinds = self._matrix(layout, block) if layout.is_matrix else self._listed(block)
        self._rows += len(block.scores)
        for kind, growing in enumerate(self._kinds):
            growing.add(trials.where(kinds == kind))

    def scores(self, name: str, distance: bool) -> Scores:
        genuine, impostor, forgery = (growing.trials() for growing in self._kinds)
        people = list(self._people)
        failed = None if self._not_enrolled is None else [people[at] for at in sorted(self._not_enrolled)]
        threshold = self._lowest_match if math.isfinite(self._lowest_match) else None
        return Scores(genuine, impostor, forgery, people, name, distance, failed, threshold)

    def _matrix(self, layout: Layout, block: Block) -> tuple[Trials, NDArray[np.int8]]:
        """A row is a probe, and a column someone's template."""
        rows, columns = block.scores.shape
        gallery = np.array([self._number(layout.header[at]) for at in layout.scores], np.int32)
        claimed = np.tile(gallery, rows)
        actual = _mapped(block.texts["actual"], self._number, np.int32).repeat(columns)
        probe = np.arange(self._rows, self._rows + rows, dtype=np.int32).repeat(columns)
        return Trials(block.scores.ravel(), claimed, actual, probe), _by_identity(claimed, actual)

    def _listed(self, block: Block) -> tuple[Trials, NDArray[np.int8]]:
        texts, score = block.texts, block.scores[:, 0]
        trials = Trials(score)
        if "claimed" in texts:
            claimed = _mapped(texts["claimed"], self._number, np.int32)
            actual = _mapped(texts["actual"], self._number, np.int32) if "actual" in texts else claimed
            probe = _probe_numbers(texts["probe"]) if "probe" in texts else None
            kinds = _by_identity(claimed, actual)
            trials = Trials(score, claimed, np.where(actual < 0, claimed, actual), probe)
        if "kind" in texts:
            kinds = _mapped(texts["kind"], kind_of, np.int8)
            if trials.actual is not None:
                np.copyto(trials.actual, claimed, where=kinds == GENUINE)
        if "attack" in texts:
            kinds[_mapped(texts["attack"], lambda attack: attack.lower() not in _NO_ATTACK, bool)] = FORGERY
        if "reason" in texts and trials.claimed is not None:
            kinds[self._note_reasons(texts["reason"], trials.score, trials.claimed)] = -1
        return trials, kinds

    def _note_reasons(self, reasons: Text, score: NDArray[np.float64], claimed: Numbers) -> NDArray[np.bool_]:
        """Which rows had no template to compare with: no failure to acquire, but perhaps one to enrol."""

        def rows(reason: Reason) -> NDArray[np.bool_]:
            return _mapped(reasons, lambda text: text.lower().replace(" ", "_") == reason, bool)

        refused = rows(Reason.NOT_ENROLLED)
        self._not_enrolled = {*(self._not_enrolled or ()), *np.unique(claimed[refused]).tolist()}
        self._lowest_match = float(np.fmin.reduce(score[rows(Reason.MATCHED)], initial=self._lowest_match))
        return refused | rows(Reason.UNKNOWN_SUBJECT)

    def _new_number(self, person: str) -> int:
        return self._people.setdefault(from_cell(person), len(self._people)) if person else -1


def _mapped(text: Text, meaning: Callable[[str], object], dtype: DTypeLike) -> NDArray[Any]:
    return np.array([*map(meaning, text.values)], dtype).take(text.codes)


def _probe_numbers(names: Text) -> Numbers:
    # A sample needs telling apart only from the same person's others, so a checksum does.
    checksums = np.fromiter(map(zlib.crc32, map(str.encode, names.values)), np.uint32)
    return (checksums >> 1).astype(np.int32).take(names.codes)


def _by_identity(claimed: Numbers, actual: Numbers) -> NDArray[np.int8]:
    return np.where(claimed == actual, np.int8(GENUINE), np.int8(IMPOSTOR))


class _Growing:
    """Trials that grow where they lie, as joining blocks at the end would need the memory twice."""

    def __init__(self) -> None:
        self._columns: dict[str, tuple[bytearray, np.dtype[Any]]] = {}

    def add(self, trials: Trials) -> None:
        for name in (field.name for field in fields(trials)):
            if (column := getattr(trials, name)) is not None:
                self._columns.setdefault(name, (bytearray(), column.dtype))[0].extend(column.data)

    def trials(self) -> Trials:
        return Trials(**{name: np.frombuffer(*column) for name, column in self._columns.items()})


def _checked(scores: Scores) -> Scores:
    classes = [scores.genuine, scores.impostor, scores.forgery]
    _make_finite(classes)
    for trials in classes if not scores.people else ():
        trials.score.sort()  # their order says nothing, and the curve can then share them
        trials.score.flags.writeable = False
    try:
        curve = scores.principal.curve
    except BadInput as error:
        raise BadInput(f"{scores.name}: {error}") from error
    # A matcher that is merely useless falls a little short of one half as often as not.
    doubt = min(0.1, math.sqrt(1 / len(curve.genuine) + 1 / len(curve.impostor)))
    if curve.auc < 0.5 - doubt:
        advice = (
            "similarities; leave out --distance"
            if scores.distance
            else "distances; evaluate them with --distance"
        )
        side = "above" if scores.distance else "below"
        raise BadInput(f"{scores.name}: genuine scores lie {side} the others, so these look like {advice}")
    return scores


def _make_finite(classes: list[Trials]) -> None:
    """The log of zero is a real score. Put just beyond all the others, it keeps every rate."""
    if not any(np.isinf(trials.score).any() for trials in classes):
        return
    finite = np.concatenate([trials.score[np.isfinite(trials.score)] for trials in classes] + [[0.0]])
    margin = float(np.ptp(finite)) / 10 + 1
    for trials in classes:
        trials.score.clip(finite.min() - margin, finite.max() + margin, out=trials.score)
