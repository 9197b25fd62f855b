"""Error rates of a biometric system, who causes them, and the threshold that follows.

Figures need numpy alone. Pictures and the report need the `evaluate` extra, which also speeds up
the reading of large files.
"""

from edgematch.evaluation.calibration import Calibration, calibrate, calibrate_enrolled
from edgematch.evaluation.curve import Curve, Point, Points
from edgematch.evaluation.figures import Evaluation, Setting
from edgematch.evaluation.intervals import Interval, Intervals
from edgematch.evaluation.reading import read_classes, read_scores
from edgematch.evaluation.scores import Scores, Trials

__all__ = [
    "Calibration",
    "Curve",
    "Evaluation",
    "Interval",
    "Intervals",
    "Point",
    "Points",
    "Scores",
    "Setting",
    "Trials",
    "calibrate",
    "calibrate_enrolled",
    "read_classes",
    "read_scores",
]
