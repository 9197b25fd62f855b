"""Pictures of the people: Yager and Dunstone's zoo plot, and the Zoo Graph of Giot and others.

The Zoo Graph here departs from its source twice. An arrow is a false match that really happened,
not a mean score above the threshold. And only the strongest few are drawn, spread over many people,
so it never becomes a hairball; every error still counts in the size of its people.
"""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.colors import to_rgba_array
from matplotlib.patches import Rectangle
from numpy.typing import NDArray

from edgematch.evaluation.curve import Counts, Floats
from edgematch.evaluation.people import ANIMALS, Confusion, Zoo
from edgematch.evaluation.pictures.style import BLUE, GREEN, GREY, INK, ORANGE, VERMILION, canvas, score_name
from edgematch.evaluation.wording import counted, visible

MOST_ARROWS = 30
ARROWS_PER_PERSON = 3
MOST_NAMES = 10
ALL_NAMED_UP_TO = 30
MOST_SHAPES = 3000
"""With more people than this, their dots become one bitmap."""

PERSON_LINK = "#person-"

_SIZE = (9.6, 6.6)
_COLOURS = dict(zip(ANIMALS, (GREEN, ORANGE, BLUE, VERMILION), strict=True))
_CORNERS = dict(zip(ANIMALS, ((1, 0), (1, 1), (0, 0), (0, 1)), strict=True))
_NAME_POINTS = 7.5
_NOWHERE = np.empty((0, 2))
# Where a name may stand: on each side of its dot, touching it or further off with a leader.
_SIDES = np.tile([(0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, 1), (1, -1), (-1, -1)], (3, 1))
_GAPS = np.repeat([0, 12, 28], 8)


def zoo_plot(zoo: Zoo) -> Axes:
    name, sign = score_name(zoo.scores), zoo.scores.shown(1)
    axes = canvas("Zoo plot", f"Mean genuine {name}", f"Mean impostor {name}", _SIZE)
    limits, columns = [], []
    for means, (first, third) in zip((zoo.mean_genuine, zoo.mean_impostor), zoo.quartiles, strict=True):
        # One wild value would squeeze everyone else into a corner.
        near = means[zoo.placed][
            abs(means[zoo.placed] - (first + third) / 2) <= 5 * (third - first or np.inf)
        ]
        margin = np.ptp(near) * 0.09 or max(abs(near[0]), 1)
        limits.append(sign * np.array([near.min() - margin, near.max() + margin]))
        columns.append(sign * means.clip(near.min() - margin / 2, near.max() + margin / 2))
    positions = np.column_stack(columns)
    moved = positions != sign * np.column_stack([zoo.mean_genuine, zoo.mean_impostor])
    if beyond := moved[zoo.placed].any(axis=1).sum():
        note = f"{counted(beyond, 'person', 'people')} far outside, drawn at the edge"
        axes.text(1, 1.012, note, color=GREY, size=8, ha="right", transform=axes.transAxes)
    _corners(axes, zoo, limits, [sign * quartiles for quartiles in zoo.quartiles])
    radii = np.full(len(positions), np.clip(40 / np.sqrt(len(zoo.placed)), 1, 4.5) + 1)
    _dots(axes, zoo, positions, radii)
    troubled = np.concatenate([zoo.animals[animal] for animal in ("worm", "phantom", "chameleon")])
    _names(axes, zoo, positions, radii, troubled[np.argsort(-zoo.errors[troubled], kind="stable")])
    return axes


def zoo_graph(zoo: Zoo) -> Axes:
    axes = canvas(
        "Zoo Graph: who passes as whom",
        "People, from matching themselves worst to best",
        "People, from least to most like others",
        _SIZE,
    )
    positions = np.column_stack([_ranks(zoo, zoo.mean_genuine), _ranks(zoo, zoo.mean_impostor)])
    limits, quartiles = np.array([-0.07, 1.07]), np.array([0.25, 0.75])
    _corners(axes, zoo, [limits, limits], [quartiles, quartiles])
    axes.set(xticks=[], yticks=[])
    axes.xaxis.set_label_coords(0.5, -0.015)
    axes.yaxis.set_label_coords(-0.012, 0.5)
    radii = _radii(zoo)
    crowded = len(zoo.confusions.times) > MOST_ARROWS
    pairs = zoo.most_confused(MOST_ARROWS, ARROWS_PER_PERSON if crowded else None)
    linked = np.isin(np.arange(len(radii)), [(pair.actual, pair.claimed) for pair in pairs])
    _dots(axes, zoo, positions, radii, faded=~linked if crowded else None)
    ends = _arrows(axes, pairs, positions, radii)
    worst = zoo.placed[np.argsort(-zoo.errors[zoo.placed], kind="stable")]
    _names(axes, zoo, positions, radii, worst[zoo.errors[worst] > 0], ends)
    axes.text(0, -0.075, _caption(zoo, len(pairs)), color=GREY, size=8, transform=axes.transAxes)
    return axes


def _radii(zoo: Zoo) -> Floats:
    """In points. The dots together cover no more of the picture when everybody errs."""
    room = 1 / np.sqrt(len(zoo.placed))
    share = zoo.errors / max(zoo.errors[zoo.placed].max(), 1)
    largest = min(np.clip(190 * room, 3, 15), 65 * room / np.sqrt(max(share[zoo.placed].mean(), 0.01)))
    radii: Floats = np.hypot(np.clip(30 * room, 0.5, 3.5), largest * np.sqrt(share))
    return radii


def _caption(zoo: Zoo, drawn: int) -> str:
    confused = len(zoo.confusions.times)
    arrows = "Arrow: passed as" if confused else "No arrows: nobody known passed as another"
    if drawn < confused:
        arrows += f" ({drawn} of {confused:,} pairs: the strongest, at most {ARROWS_PER_PERSON} a person)"
    most = zoo.errors[zoo.placed].max()
    return f"Threshold {zoo.scores.shown(zoo.threshold):.4g}.  Area: errors, up to {most:,.0f}.  {arrows}."


def _ranks(zoo: Zoo, means: Floats) -> Floats:
    """From 0 to 1. Someone who only ever was an impostor has no genuine score, and stands at the left."""
    ranks = np.linspace(-0.046, -0.044, len(means))
    known = np.flatnonzero(np.isfinite(means))
    ranks[known] = np.interp(means[known], np.sort(means[zoo.placed]), np.linspace(0, 1, len(zoo.placed)))
    ranks[zoo.placed[means[zoo.placed].argsort(kind="stable")]] = np.linspace(0, 1, len(zoo.placed))
    return ranks


def _corners(axes: Axes, zoo: Zoo, limits: Sequence[Floats], quartiles: Sequence[Floats]) -> None:
    axes.set(xlim=limits[0], ylim=limits[1])
    axes.grid(False)
    for animal, (right, top) in _CORNERS.items():
        x, y, colour = quartiles[0][right], quartiles[1][top], _COLOURS[animal]
        axes.add_patch(Rectangle((x, y), limits[0][right] - x, limits[1][top] - y, color=colour + "14", lw=0))
        axes.text(
            0.992 if right else 0.008,
            0.99 if top else 0.01,
            counted(len(zoo.animals[animal]), animal),
            color=colour,
            weight="bold",
            ha="right" if right else "left",
            va="top" if top else "bottom",
            transform=axes.transAxes,
        )


def _dots(
    axes: Axes, zoo: Zoo, positions: Floats, radii: Floats, faded: NDArray[np.bool_] | None = None
) -> None:
    colours = np.full(len(positions), "#8795a1")
    for animal, people in zoo.animals.items():
        colours[people] = _COLOURS[animal]
    strength = np.full(len(positions), 0.85) if faded is None else np.where(faded, 0.35, 1)
    order = zoo.placed[np.lexsort((-radii[zoo.placed], strength[zoo.placed]))]
    many = len(order) > MOST_SHAPES
    x, y = positions[order].T
    fills = to_rgba_array(colours[order].tolist(), strength[order])
    dots = axes.scatter(x, y, (2 * radii[order]) ** 2, fills, ec="white", lw=0.5 * (not many), zorder=2)
    if many:
        dots.set_rasterized(True)
    else:
        dots.set_urls([f"{PERSON_LINK}{person}" for person in order])


def _in_points(axes: Axes, positions: Floats) -> Floats:
    pixels: Floats = axes.transData.transform(positions)
    return pixels * 72 / axes.figure.dpi


def _in_data(axes: Axes, points: Floats) -> Floats:
    data: Floats = axes.transData.inverted().transform(points * axes.figure.dpi / 72)
    return data


def _arrows(axes: Axes, pairs: list[Confusion], positions: Floats, radii: Floats) -> Floats:
    """Bent to their left, so that two people who pass as each other show two. Returns their ends."""
    if not pairs:
        return _NOWHERE
    centres = _in_points(axes, positions) @ [1, 1j]
    along = np.linspace(0, 1, 200)
    shafts, heads, widths = [], [], []
    for pair in pairs:
        start, end = centres[pair.actual], centres[pair.claimed]
        path = start + (end - start) * (along + 0.25j * along * (1 - along))
        clear = (abs(path - start) > radii[pair.actual]) & (abs(path - end) > radii[pair.claimed] + 0.5)
        path = path[clear] if clear.sum() > 1 else path
        widths.append(0.7 + 1.6 * (pair.times - 1) / max(pairs[0].times - 1, 2))
        backwards = (path[-2] - path[-1]) / abs(path[-2] - path[-1]) * (5 + 1.5 * widths[-1])
        heads.append(path[-1] + backwards * np.array([0, 1 + 0.36j, 1 - 0.36j]))
        shaft = path[abs(path - path[-1]) > 0.9 * abs(backwards)]
        shafts.append(np.append(shaft[::10], path[-1] + 0.9 * backwards))

    def drawn(shapes: list[Floats]) -> list[Floats]:
        return [_in_data(axes, np.column_stack([shape.real, shape.imag])) for shape in shapes]

    axes.add_collection(LineCollection(drawn(shafts), linewidths=widths, color=INK, alpha=0.45, zorder=3))
    axes.add_collection(PolyCollection(drawn(heads), linewidths=0, color=INK, alpha=0.85, zorder=3))
    if strangers := [person for pair in pairs for person in pair[:2] if positions[person, 0] < 0]:
        x, y = positions[strangers].T
        axes.scatter(x, y, (2 * radii[strangers]) ** 2, "white", ec=GREY, lw=0.8, zorder=2)
        axes.text(
            1, 1.012, "Hollow: no genuine score", color=GREY, size=8, ha="right", transform=axes.transAxes
        )
    ends = np.concatenate([*heads, *(shaft[:1] for shaft in shafts)])
    return np.column_stack([ends.real, ends.imag])


def _names(
    axes: Axes, zoo: Zoo, positions: Floats, radii: Floats, first: Counts, avoid: Floats = _NOWHERE
) -> None:
    """Each name goes where it covers the fewest dots and arrows and no other name, or is left out."""
    few = len(zoo.placed) <= ALL_NAMED_UP_TO
    people = dict.fromkeys([*first, *zoo.placed]) if few else first[:MOST_NAMES]
    centres = _in_points(axes, positions)
    marks, sizes = np.vstack([centres[zoo.placed], avoid]), np.append(radii[zoo.placed], [2] * len(avoid))
    frame = axes.bbox.get_points() * 72 / axes.figure.dpi
    # The corners' titles are there already.
    taken = [(frame[corner, (0, 1)], np.array([85, 14])) for corner in _CORNERS.values()]
    for person in people:
        name = visible(zoo.scores.people[person], 18 if few else 10)
        half = np.array([len(name) * 0.33 * _NAME_POINTS + 1.5, 0.65 * _NAME_POINTS])
        spots = centres[person] + _SIDES * (half + radii[person] + 1 + _GAPS[:, None])
        free = np.all((spots - half > frame[0]) & (spots + half < frame[1]), axis=1)
        for other, size in taken:
            free &= np.any(abs(spots - other) >= half + size, axis=1)
        if not free.any():
            continue
        covered = np.all(abs(marks - spots[:, None]) < half + sizes[:, None], axis=2).sum(axis=1)
        best = np.where(free, covered + _GAPS / 25, np.inf).argmin()
        taken.append((spots[best], half))
        x, y = _in_data(axes, spots[best])
        backing = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 0.8}
        axes.text(x, y, name, size=_NAME_POINTS, ha="center", va="center", bbox=backing, zorder=4)
        if _GAPS[best]:
            edge = _in_data(axes, spots[best] - _SIDES[best] * half)
            axes.plot(*np.column_stack([positions[person], edge]), ":", color=INK, linewidth=0.6, zorder=3)
