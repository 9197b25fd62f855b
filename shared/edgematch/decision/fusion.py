"""One decision from one or several biometrics.

A calibrated score becomes a margin: how many log-odds it stands above its own threshold. Different
biometrics err independently, so their margins add, and a sum of 0 or more accepts.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from edgematch.v1.edge_pb2 import Comparison

SLACK, REQUIRED_SLACK = 6.0, 1.0
"""How far one biometric may fall short, in log-odds, however well another one matches.

Without a floor, a good photo would carry any scribble; one that a rule requires gets little help.
"""


class Evidence(NamedTuple):
    kind: str
    comparison: Comparison
    log_odds: float | None = None
    margin: float | None = None
    replay: bool = False


class Fused(NamedTuple):
    matched: bool
    score: float
    threshold: float
    log_odds: float | None


def fuse(evidence: Sequence[Evidence], required: Collection[str] = ()) -> Fused:
    margins = [each.margin for each in evidence if each.margin is not None]
    if len(evidence) == 1 or len(margins) < len(evidence):
        # Scores that share no scale cannot make up for each other: the weakest decides.
        weakest = min(evidence, key=lambda each: each.comparison.score - each.comparison.threshold)
        score, threshold = weakest.comparison.score, weakest.comparison.threshold
        return Fused(score >= threshold, score, threshold, weakest.log_odds)
    slacks = [REQUIRED_SLACK if each.kind in required else SLACK for each in evidence]
    floors = [margin + slack for margin, slack in zip(margins, slacks, strict=True)]
    score = min([sum(margins), *floors])
    return Fused(score >= 0, score, 0.0, sum(each.log_odds or 0.0 for each in evidence))
