"""Trying a model on people as a door would, and setting its threshold from what happened."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from edgematch.errors import BadInput
from edgematch.evaluation import Intervals, Scores, Trials
from edgematch.matchers.protocol import OperatingPoint
from edgematch.matchers.vector.model import Calibration
from edgematch.matchers.vector.space import Person, Space
from edgematch.matchers.vector.training.choices import DEFAULT_FMR
from edgematch.matchers.vector.training.people import People

# Shares of the wanted false match rate to aim at, until its whole interval is within that rate.
MARGINS = (1.0, 0.7, 0.5)
# Imitators come closer than the table's strangers do, so a good sensor spends this much on them.
AFFORDABLE_FNMR = 0.01
USELESS_FNMR = 0.8
# Odds of 400 to 1 against a sample being the same person's.
DISAGREEMENT = -6.0

Attempts = tuple[Trials, Trials]
"""The genuine ones and the impostors'."""


def attempts(space: Space, scaled: NDArray[np.float32], people: People, references: int) -> Attempts:
    """Each person's first rows enrol them; their later rows and everyone else's are then tried."""
    points = space.project(scaled)
    enrolled = [rows[:references] for rows in people.rows]
    evidence = np.array([Person(space.clusters, points[rows]).evidence(points) for rows in enrolled])
    own = np.equal.outer(np.arange(len(people)), people.person)
    later = own.copy()
    later[:, np.concatenate(enrolled)] = False
    labels = people.labels.astype(np.int32)

    def trials(chosen: NDArray[np.bool_]) -> Trials:
        claimed, row = chosen.nonzero()
        return Trials(evidence[chosen], labels[claimed], labels[people.person[row]])

    return trials(later), trials(~own)


def pooled(folds: Sequence[Attempts], people: int) -> Scores:
    def joined(parts: Sequence[Trials]) -> Trials:
        columns = ("score", "claimed", "actual")
        return Trials(*(np.concatenate([getattr(part, name) for part in parts]) for name in columns))

    genuine, impostor = map(joined, zip(*folds, strict=True))
    return Scores(genuine, impostor, people=[*map(str, range(people))])


def calibrate(scores: Scores, fmr: float, references: int) -> tuple[Calibration, OperatingPoint]:
    curve = scores.curve
    if fmr < DEFAULT_FMR and fmr * len(curve.impostor) < 3:
        raise BadInput(
            f"{len(curve.impostor):,} impostor comparisons cannot show a false match rate of {fmr:g};"
            " add people to the table, or ask for a higher rate"
        )
    evidence = np.append(curve.genuine, curve.impostor)
    regression = LogisticRegression(class_weight="balanced")
    regression.fit(evidence[:, None], np.arange(len(evidence)) < len(curve.genuine))
    slope, offset = float(regression.coef_[0, 0]), float(regression.intercept_[0])

    affordable = float(np.quantile(curve.genuine, AFFORDABLE_FNMR))
    thresholds = [max(curve.at_fmr(fmr * margin).threshold, affordable) for margin in MARGINS]
    intervals = Intervals(scores, fmrs=(), thresholds=thresholds)
    point = curve.at(next((each for each in thresholds if intervals.fmr(each).high <= fmr), thresholds[-1]))
    if point.fnmr > USELESS_FNMR or slope <= 0:
        raise BadInput(
            f"at a false match rate of {fmr:g}, {point.fnmr:.0%} of genuine attempts would be rejected;"
            " this needs better measurements, more --references or a higher --fmr"
        )
    basis = (
        f"{len(scores.people)} people of the training table, cross-validated, with {references} to enrol;"
        f" the FMR may be up to {intervals.fmr(point.threshold).high:.2%}"
    )
    # Twice as far out as the worst genuine attempt, since turning an honest enrolment away is costly.
    disagreement = min(DISAGREEMENT, 2 * (slope * float(curve.genuine[0]) + offset))
    return (
        Calibration(slope, offset, references, disagreement),
        OperatingPoint(slope * point.threshold + offset, point.fmr, point.fnmr, basis),
    )
