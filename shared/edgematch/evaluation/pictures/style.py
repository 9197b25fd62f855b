"""What the pictures have in common."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edgematch.evaluation.scores import Scores

# Okabe and Ito's colours, which stay apart for colour-blind readers.
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY = "#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"
INK, GREY, FAINT = "#1f2933", "#7b8794", "#e4e7eb"
SYSTEM_COLOURS = (BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, INK, GREY)

_SETTINGS = {
    "font.size": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "text.color": INK,
    "text.parse_math": False,  # a name may hold a dollar sign
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "legend.fontsize": 8.5,
    "legend.framealpha": 0.85,
    "legend.edgecolor": "none",
    "lines.linewidth": 1.7,
    "svg.fonttype": "none",
    "svg.hashsalt": "edgematch",
    "pdf.fonttype": 42,
    "savefig.dpi": 160,
}


@contextmanager
def house_style() -> Iterator[None]:
    """Figures must be both made and saved inside this."""
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        # An SVG leaves names as text, for the viewer's own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def canvas(title: str, x_label: str, y_label: str, size: tuple[float, float] = (5.8, 4.3)) -> Axes:
    """Margins are fixed, since fitting them draws everything twice."""
    width, height = size
    figure = Figure(size)
    axes = figure.add_axes((0.78 / width, 0.55 / height, 1 - 1.05 / width, 1 - 0.95 / height))
    figure.text(0.78 / width, 1 - 0.25 / height, title, size=10.5, weight="bold")
    axes.set_xlabel(x_label)
    axes.set_ylabel(y_label)
    axes.xaxis.set_label_coords(0.5, -0.32 / (height - 0.95))
    axes.yaxis.set_label_coords(-0.56 / (width - 1.05), 0.5)
    return axes


def score_name(scores: Scores) -> str:
    return "distance" if scores.distance else "score"
