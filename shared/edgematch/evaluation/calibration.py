"""Chooses the threshold for a false match rate, from a file's scores or a site's own templates."""

import math
import random
import time
from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edgematch.errors import BadInput
from edgematch.evaluation.curve import Curve
from edgematch.evaluation.figures import check_fmr, shortfall, shortfall_of_counts
from edgematch.evaluation.intervals import Interval, share_accepted
from edgematch.evaluation.scores import Scores, Trials
from edgematch.matchers.protocol import Matcher, Recalls

MOST_PEOPLE = 1500
MOST_COMPARISONS = 2_000_000
MOST_SECONDS = 120.0

_ERRORS_SOUGHT = 100
_FEWEST_COMPARISONS = 50_000
_MOST_GENUINE = 3000


@dataclass(frozen=True)
class Calibration:
    """A threshold with what was measured at it. Rates that nothing could measure are None."""

    target_fmr: float
    threshold: float
    fmr: float
    fmr_interval: Interval
    fnmr: float | None
    fnmr_interval: Interval | None
    forgeries_accepted: float | None
    impostor: int
    genuine: int
    people: int
    basis: str


def calibrate(scores: Scores, fmr: float, *, forgeries: bool = False) -> Calibration:
    """The most lenient threshold that keeps the FMR, or `BadInput` if the scores are too few to tell.

    With `forgeries`, it is their share that is kept to `fmr`.
    """
    check_fmr(fmr)
    if forgeries:
        scores = scores.against_forgeries()
    genuine, impostor, forgery = scores.genuine.usable, scores.impostor.usable, scores.forgery.usable
    _refuse(fmr, shortfall(impostor, fmr))
    # Genuine scores only narrow the gap that the threshold is placed in.
    threshold = Curve(genuine.score if len(genuine) else impostor.score, impostor.score).at_fmr(fmr).threshold
    people = len(scores.people)
    measured, interval = share_accepted(impostor, people, threshold)
    fnmr = fnmr_interval = None
    if len(genuine):
        _, accepted = share_accepted(genuine, people, threshold)
        fnmr = float(np.mean(genuine.score < threshold))
        fnmr_interval = Interval(1 - accepted.high, 1 - accepted.low)
        if fnmr == 1:
            raise BadInput(f"the threshold for an FMR of {fmr:g} would turn away every genuine attempt")
    return Calibration(
        target_fmr=fmr,
        threshold=scores.shown(threshold),
        fmr=measured,
        fmr_interval=interval,
        fnmr=fnmr,
        fnmr_interval=fnmr_interval,
        forgeries_accepted=float(np.mean(forgery.score >= threshold)) if len(forgery) else None,
        impostor=len(impostor),
        genuine=len(genuine),
        people=people,
        basis=f"{len(impostor):,} {'forgeries' if forgeries else 'impostor comparisons'} in {scores.name}",
    )


def check_made_by(scores: Scores, matcher: Matcher[Any, Any]) -> None:
    """Another matcher's scores are on another scale. It shows where the file says what was accepted."""
    own = matcher.operating_point.threshold
    if scores.threshold is None:
        return
    turned_away = np.concatenate(
        [kind.score[kind.score < scores.threshold] for kind in (scores.genuine, scores.impostor)]
    )
    if scores.threshold < own or np.any(turned_away >= own):
        raise BadInput(
            f"{scores.name} was not scored by this version of {matcher.name}:"
            f" its decisions disagree with that matcher's threshold of {own:g}"
        )


def calibrate_enrolled(
    matcher: Matcher[Any, Any], templates: Iterable[bytes], fmr: float, seconds: float = MOST_SECONDS
) -> Calibration:
    """Calibrate by comparing enrolled people, one template each, with each other.

    However many there are, this draws `MOST_PEOPLE` of them and stops after `seconds`, on one core.
    """
    check_fmr(fmr)
    if not isinstance(matcher, Recalls):
        raise BadInput(
            f"{matcher.name} cannot compare templates with each other; calibrate from a score file"
        )
    if 3 / fmr > MOST_COMPARISONS:
        raise BadInput(f"an FMR as low as {fmr:g} can be calibrated only from a score file")
    loaded = [matcher.load(template) for template in _drawn(templates)]
    samples = [matcher.recall(template) for template in loaded]
    people = len(loaded)
    possible = sum(map(len, samples)) * max(people - 1, 0)
    _refuse(fmr, shortfall_of_counts(possible, math.comb(people, 2), fmr), f"{people:,} enrolled: ")
    started = time.monotonic()
    genuine = _collected(_left_out(matcher, samples), _MOST_GENUINE, started + seconds / 4)
    wanted = min(MOST_COMPARISONS, max(_FEWEST_COMPARISONS, math.ceil(_ERRORS_SOUGHT / fmr)))
    impostor = _collected(_crossed(matcher, loaded, samples), wanted, started + seconds)
    _refuse(fmr, shortfall(impostor, fmr), f"after the limit of {seconds:g} s: ")
    result = calibrate(Scores(genuine, impostor, people=[*map(str, range(people))]), fmr)
    return replace(result, basis=f"{result.impostor:,} comparisons among {people:,} enrolled people")


def _refuse(fmr: float, why: str | None, when: str = "") -> None:
    if why:
        raise BadInput(f"{when}too few data to support an FMR of {fmr:g}: {why}")


def _drawn(templates: Iterable[bytes]) -> list[bytes]:
    """An even sample in one pass, since a large site's templates may not fit in memory."""
    chance, kept = random.Random(0), list[bytes]()
    for seen, template in enumerate(templates):
        if seen < MOST_PEOPLE:
            kept.append(template)
        elif (place := chance.randrange(seen + 1)) < MOST_PEOPLE:
            kept[place] = template
    chance.shuffle(kept)
    return kept


Comparison = tuple[float, int, int]
Samples = Sequence[Sequence[Any]]


def _left_out(matcher: Matcher[Any, Any], samples: Samples) -> Iterator[Comparison]:
    """Each sample against a template of the person's other ones; everyone's first before any second."""
    for turn in range(max(map(len, samples))):
        for person, own in enumerate(samples):
            if turn < len(own) > matcher.min_samples:
                try:
                    template = matcher.load(matcher.enrol([*own[:turn], *own[turn + 1 :]]))
                except BadInput:
                    continue  # the rest agree too little without this one
                yield matcher.compare(template, own[turn]), person, person


def _crossed(matcher: Matcher[Any, Any], loaded: Sequence[Any], samples: Samples) -> Iterator[Comparison]:
    """Every sample against every other template, in an order that is fair wherever it is cut off.

    Each round takes everyone once in each role, and no pair returns until all pairs have met.
    """
    people = len(loaded)
    for turn in range(max(map(len, samples))):
        for shift in range(1, people):
            for person, own in enumerate(samples):
                if turn < len(own):
                    other = (person + shift) % people
                    yield matcher.compare(loaded[other], own[(turn + shift) % len(own)]), other, person


def _collected(comparisons: Iterator[Comparison], most: int, deadline: float) -> Trials:
    values = array("d")
    for comparison in comparisons:
        values.extend(comparison)
        if len(values) == 3 * most or time.monotonic() > deadline:
            break
    score, claimed, actual = np.array(values).reshape(-1, 3).T
    return Trials(score.copy(), claimed.astype(np.int32), actual.astype(np.int32))
