"""Runs a matcher over samples on disk, with no service: the code that an edge runs, trial by trial."""

import os
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from statistics import median_low
from typing import Any, NamedTuple, TypeVar

from edgematch.corpus import Row
from edgematch.errors import BadInput
from edgematch.matchers import AnyMatcher, make_template
from edgematch.matchers.protocol import DetectsReplay
from edgematch.reasons import Reason
from edgematch.samples import read_sample

USUAL_GALLERY = 5

_ALONE_SECONDS = 0.1
_BATCH_SECONDS = 0.02

Job = TypeVar("Job")
Result = TypeVar("Result")
Progress = Callable[[int], None]


class Outcome(NamedTuple):
    score: float | None
    reason: Reason

    @property
    def accepted(self) -> bool:
        return self.reason is Reason.MATCHED


class Gallery:
    """People enrolled in memory. `refused` and `unusable` collect what went wrong, and why."""

    def __init__(self, matcher: AnyMatcher) -> None:
        self.matcher = matcher
        self.templates: dict[str, Any] = {}
        self.refused: dict[str, str] = {}
        self.unusable: dict[Path, str] = {}
        self._replays = matcher if isinstance(matcher, DetectsReplay) else None

    def enrol(self, people: Mapping[str, Sequence[Path]], progress: Progress = lambda done: None) -> None:
        for subject, result in zip(people, on_every_core(self._template, people.values()), strict=True):
            if isinstance(result, BadInput):
                self.refused[subject] = str(result)
            else:
                self.templates[subject] = result
            progress(1)

    def score_list(self, trials: Sequence[Row], progress: Progress = lambda done: None) -> list[Outcome]:
        """One outcome per row. A file is read once, however many rows name it."""
        claims: dict[Path, list[str]] = {}
        for trial in trials:
            claims.setdefault(trial.file, []).append(trial.subject)
        outcomes = {}
        for file, results in zip(claims, self.score_files(claims.items()), strict=True):
            outcomes[file] = iter(results)
            progress(len(results))
        return [next(outcomes[trial.file]) for trial in trials]

    def score_files(self, claims: Iterable[tuple[Path, Sequence[str]]]) -> Iterator[list[Outcome]]:
        """For each file in turn, its outcome against each of the subjects given with it."""
        return on_every_core(lambda claim: self._score(*claim), claims)

    def _template(self, files: Sequence[Path]) -> Any:
        try:
            return self.matcher.load(make_template(self.matcher, [read_sample(file) for file in files]))
        except BadInput as error:
            return error

    def _score(self, file: Path, subjects: Sequence[str]) -> list[Outcome]:
        probe = self._extract(file) if any(subject in self.templates for subject in subjects) else None
        return [self._outcome(subject, probe) for subject in subjects]

    def _extract(self, file: Path) -> Any:
        try:
            return self.matcher.extract(read_sample(file).data)
        except BadInput as error:
            self.unusable[file] = str(error).removeprefix(f"{file}: ")
            return None

    def _outcome(self, subject: str, probe: Any) -> Outcome:
        template = self.templates.get(subject)
        if template is None:
            return Outcome(None, Reason.NOT_ENROLLED if subject in self.refused else Reason.UNKNOWN_SUBJECT)
        if probe is None:
            return Outcome(None, Reason.UNUSABLE_SAMPLE)
        score = float(self.matcher.compare(template, probe))
        if self._replays is not None and self._replays.is_replay(template, probe, b""):
            return Outcome(score, Reason.REPLAY)
        accepted = score >= self.matcher.operating_point.threshold
        return Outcome(score, Reason.MATCHED if accepted else Reason.NO_MATCH)


def split_people(
    people: Mapping[str, Sequence[Path]], matcher: AnyMatcher, size: int | None = None
) -> tuple[dict[str, Sequence[Path]], list[tuple[str, Path]]]:
    """Each person's first files for the gallery, and the rest as probes with their owner.

    Someone with too few files to enrol still serves as an impostor.
    """
    if size is None:
        half = median_low(map(len, people.values())) // 2
        size = max(matcher.min_samples, min(half, USUAL_GALLERY, matcher.max_samples))
    if not matcher.min_samples <= size <= matcher.max_samples:
        raise BadInput(
            f"{matcher.name} enrols from {matcher.min_samples} to {matcher.max_samples} samples, not {size}"
        )
    if all(len(files) <= size for files in people.values()):
        raise BadInput(f"nobody has more than {size} files, so none is left to verify after enrolling")
    gallery = {person: files[:size] for person, files in people.items() if len(files) >= size}
    probes = [
        (person, file) for person, files in people.items() for file in files[len(gallery.get(person, ())) :]
    ]
    return gallery, probes


def on_every_core(work: Callable[[Job], Result], jobs: Iterable[Job]) -> Iterator[Result]:
    """`map`, in order. It starts alone, so that a small task never pays for threads."""
    waiting, cores = iter(jobs), _cores()
    # The first job loads kernels and models, which says nothing of what the others cost.
    yield from map(work, islice(waiting, 1))
    started, done = time.perf_counter(), 0
    for job in waiting:
        yield work(job)
        done += 1
        if cores > 1 and time.perf_counter() - started > _ALONE_SECONDS:
            break
    else:
        return
    size = max(1, round(done * _BATCH_SECONDS / _ALONE_SECONDS))
    running: deque[Future[list[Result]]] = deque()
    with ThreadPoolExecutor(cores) as pool:
        while batch := list(islice(waiting, size)):
            running.append(pool.submit(list, map(work, batch)))
            if len(running) > 4 * cores:
                yield from running.popleft().result()
        for future in running:
            yield from future.result()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
