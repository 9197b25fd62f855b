"""Whether a set of samples can be one person's signature."""

from collections.abc import Sequence

from edgematch.errors import EnrolmentRefused


def refuse_disagreement(scores: Sequence[float], floor: float) -> None:
    """`scores` holds each sample's score against the others."""
    worst = min(range(len(scores)), key=scores.__getitem__)
    if scores[worst] < floor:
        raise EnrolmentRefused("does not agree with the other samples; sign it again", worst)
