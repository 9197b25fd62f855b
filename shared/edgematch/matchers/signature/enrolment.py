"""Whether a set of samples can be one person's signature, and whether its pressure means anything."""

import itertools
from collections.abc import Sequence

import numpy as np

from edgematch.errors import EnrolmentRefused
from edgematch.matchers.signature.channels import STRIDE
from edgematch.matchers.signature.cues import References, View
from edgematch.matchers.signature.model import Regression
from edgematch.matchers.signature.resample import CONTACT, PRESSURE, Path
from edgematch.matchers.signature.warp import side_by_side, warp

# The log-odds of the writer against a stranger below which a sample is refused.
STRANGE = -4.0
# The same, below which not even the most typical sample makes a set worth keeping.
UNRELATED = 1.0
# The correlation of pressure between aligned references.
REPEATABLE = 0.25


def refuse_disagreement(scores: Sequence[float], floor: float) -> None:
    """`scores` holds each sample's score against the others."""
    worst = min(range(len(scores)), key=scores.__getitem__)
    if scores[worst] < floor:
        raise EnrolmentRefused("does not agree with the other samples; sign it again", worst)


def refuse_strangers(views: Sequence[View], stranger: Regression) -> None:
    def odds(sample: int, *absent: int) -> float:
        others = [view for at, view in enumerate(views) if at != sample and at not in absent]
        references = References(others, len(others))
        return stranger.log_odds(references.cues(views[sample]), references.own)

    scores = [odds(sample) for sample in range(len(views))]
    if max(scores) < UNRELATED:
        raise EnrolmentRefused("the samples do not agree with each other; all must be the same signature")
    # Two samples by one stranger would vouch for each other.
    if len(views) > 3:
        one, other = sorted(range(len(views)), key=scores.__getitem__)[:2]
        scores[one] = min(scores[one], max(odds(one, other), odds(other, one)))
    refuse_disagreement(scores, STRANGE)


def pressure_agreement(paths: Sequence[Path], views: Sequence[View]) -> float:
    """How well pressure repeats from sample to sample. Many touch screens report mere noise."""
    columns, starts = side_by_side([view.embedded for view in views])
    rows = np.hstack([path.rows[:, ::STRIDE] for path in paths])
    correlations = []
    for one, other in itertools.combinations(range(len(paths)), 2):
        pairs = warp(views[one].embedded, columns, starts[other], starts[other + 1])[1] + (starts[one], 0)
        pressed = rows[PRESSURE, pairs[(rows[CONTACT, pairs] > 0.99).all(axis=1)]]
        a, b = (pressed - pressed.sum(axis=0) / max(len(pressed), 1)).T
        correlations.append(a @ b / np.sqrt((a @ a) * (b @ b) + 1e-9))
    return float(np.mean(correlations))
