"""Choosing a pipeline, and its threshold, on people whom it was not trained on.

A model will enrol people who are not in the table. So each candidate is fitted to some of the
people and tried on the rest, as at a door: a person's first rows enrol them, their later rows are
genuine attempts, and everyone else's rows are impostors'.
"""

import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, product
from typing import NamedTuple, TypeVar

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from edgematch.errors import BadInput
from edgematch.matchers.vector.model import VectorModel
from edgematch.matchers.vector.training.calibration import Attempts, attempts, calibrate, pooled
from edgematch.matchers.vector.training.choices import CLASSIFIERS, REDUCTIONS, SCALINGS, Pipeline, Wishes
from edgematch.matchers.vector.training.people import People, TrainingTable
from edgematch.matchers.vector.training.pipelines import VIRTUAL_SAMPLES, Trainer

FEWEST_PEOPLE = 8
FOLDS = 4
USUAL_REFERENCES = 3
USUAL_DIMENSIONS = (20, 60, 180)
# The people are dealt into folds afresh until this many have been held out.
HELD_OUT = 80
# The search sees no more than this. Calibration and the final model see the whole table.
SEARCH_ROWS, SAMPLES_TRIED = 2000, 20
PEOPLE_TRIED = 300
USELESS_EER = 0.4

Choice = TypeVar("Choice")


class Result(NamedTuple):
    pipeline: Pipeline
    clusters: int
    """The most that MDL found in any fold."""
    training_eer: float
    generalisation_eer: float
    separation: float
    """The d' of unseen people's scores, which decides between pipelines of equal EER."""


@dataclass(frozen=True)
class Trained:
    model: VectorModel
    chosen: Result
    results: list[Result]
    """Of every pipeline that was tried, the best first."""


def train(
    table: TrainingTable, wishes: Wishes, progress: Callable[[int], None] = lambda done: None
) -> Trained:
    if not 0 < wishes.fmr < 0.5:
        raise BadInput(
            f"the false match rate is a fraction between 0 and 0.5, such as 0.001, not {wishes.fmr:g}"
        )
    people = table.people
    references = _references(people, wishes.references)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        results = _search(people, wishes, references, progress)
        chosen = results[0]
        if chosen.generalisation_eer > USELESS_EER:
            raise BadInput(
                f"these columns do not tell people apart (equal error rate {chosen.generalisation_eer:.0%});"
                " check that the right column names the person"
            )
        # Other folds than the search used, so that the winner's luck there does not set the threshold.
        tried = []
        for known, unseen in _folds(people, references, seed=1):
            space = Trainer(known).fit(chosen.pipeline)
            tried.append(attempts(space, space.scaling(unseen.vectors), unseen, references))
        space = Trainer(people).fit(chosen.pipeline)
    calibration, point = calibrate(pooled(tried, len(people)), wishes.fmr, references)
    return Trained(VectorModel(table.columns, space, calibration, point), chosen, results)


def _references(people: People, wanted: int | None) -> int:
    counts = np.bincount(people.person)
    # Most of the people, and enough of them, should leave a row over to verify with.
    most = max(FEWEST_PEOPLE, int(np.count_nonzero(counts > 1)) // 2)
    fitting = (size for size in range(USUAL_REFERENCES, 1, -1) if np.count_nonzero(counts > size) >= most)
    references = wanted or next(fitting, 1)
    if (enough := np.count_nonzero(counts > references)) < FEWEST_PEOPLE:
        raise BadInput(
            f"training needs at least {FEWEST_PEOPLE} people with {references + 1} or more different"
            f" rows each, and the table has {enough}"
        )
    return references


def _search(people: People, wishes: Wishes, references: int, progress: Callable[[int], None]) -> list[Result]:
    """First the scaling, reduction and dimensions; then, for the best, the classifier and virtual samples."""
    few = np.median(np.bincount(people.person)) < VIRTUAL_SAMPLES or len(people) < HELD_OUT
    classifiers = _options(wishes.classifier, CLASSIFIERS)
    virtuals = _options(wishes.virtual, (False, True) if few else (False,))
    people = _subset(people, references)
    fronts = product(
        _options(wishes.scaling, SCALINGS),
        _options(wishes.reduction, REDUCTIONS),
        _dimensions(people, wishes.dimensions),
    )
    first = [Pipeline(*front, classifiers[0], virtuals[0]) for front in fronts]
    results = _try(first, people, references, progress)
    best = min(results, key=_rank).pipeline
    second = [Pipeline(*best[:3], *back) for back in product(classifiers, virtuals)][1:]
    return sorted(results + _try(second, people, references, progress), key=_rank)


def _rank(result: Result) -> tuple[float, float]:
    """By the worse of the two errors, since people who are in the table may well enrol too."""
    return max(result.generalisation_eer, result.training_eer), -result.separation


def _options(wish: Choice | None, options: Sequence[Choice]) -> Sequence[Choice]:
    return options if wish is None else [wish]


def _dimensions(people: People, wanted: int | None) -> list[int]:
    rows, columns = len(people.person), int(people.measured.sum())
    if wanted:
        return [min(wanted, columns)]
    most = min(columns, rows // 3)
    sizes = {size if size < 0.8 * most else most for size in USUAL_DIMENSIONS}
    return sorted(sizes if len(sizes) > 1 else {most, math.ceil(most / 2)})


def _subset(people: People, references: int) -> People:
    counts = np.bincount(people.person)
    order = np.random.default_rng(0).permutation(len(people))
    order = order[np.argsort(counts[order] <= references, kind="stable")]
    most = references + SAMPLES_TRIED
    return people.only(order[np.minimum(counts[order], most).cumsum() <= SEARCH_ROWS], most)


def _try(
    pipelines: Sequence[Pipeline], people: People, references: int, progress: Callable[[int], None]
) -> list[Result]:
    on_known, on_unseen = (
        defaultdict[Pipeline, list[Attempts]](list),
        defaultdict[Pipeline, list[Attempts]](list),
    )
    clusters = dict.fromkeys(pipelines, 1)
    for known, unseen in _folds(people, references, seed=0):
        trainer = Trainer(known)
        # As many of the training people as were held out, so that the two errors are alike in kind.
        able = np.flatnonzero(np.bincount(known.person) > references)
        seen = known.only(np.random.default_rng(0).permutation(able)[: len(unseen)])
        for _, alike in groupby(pipelines, key=lambda pipeline: pipeline.scaling):
            spaces = {pipeline: trainer.fit(pipeline) for pipeline in alike}
            clusters |= {p: max(clusters[p], len(space.clusters.shares)) for p, space in spaces.items()}
            for tried, group in ((on_known, seen), (on_unseen, unseen)):
                scaled = next(iter(spaces.values())).scaling(group.vectors)
                for pipeline, space in spaces.items():
                    tried[pipeline].append(attempts(space, scaled, group, references))
        progress(1)
    results = []
    for pipeline in pipelines:
        training, general = (pooled(tried[pipeline], len(people)).curve for tried in (on_known, on_unseen))
        gap = general.genuine.mean() - general.impostor.mean()
        spread = math.sqrt((general.genuine.var() + general.impostor.var()) / 2)
        results.append(
            Result(pipeline, clusters[pipeline], training.eer, general.eer, gap / (spread + 1e-12))
        )
    return results


def _folds(people: People, references: int, seed: int) -> Iterator[tuple[People, People]]:
    """People to train on, and people to try. Those with too few rows to be tried always train."""
    able = np.flatnonzero(np.bincount(people.person) > references)
    random = np.random.default_rng(seed)
    for _ in range(math.ceil(HELD_OUT / len(able))):
        for held in np.array_split(random.permutation(able), FOLDS):
            known = people.only(np.setdiff1d(np.arange(len(people)), held))
            yield known, people.only(held[:PEOPLE_TRIED], references + SAMPLES_TRIED)
