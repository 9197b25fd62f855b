"""Error rates of a biometric system, who causes them, and the threshold that follows.

Figures need numpy alone. Pictures and the report need the `evaluate` extra.
"""

from edgematch.evaluation.curve import Curve, Point, Points
from edgematch.evaluation.intervals import Interval, Intervals
from edgematch.evaluation.scores import Scores, Trials

__all__ = ["Curve", "Interval", "Intervals", "Point", "Points", "Scores", "Trials"]
