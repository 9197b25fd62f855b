"""Pictures of a system as a whole. Those that take several evaluations overlay them."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from statistics import NormalDist
from typing import Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from edgematch.evaluation.curve import Floats, Points
from edgematch.evaluation.figures import Evaluation
from edgematch.evaluation.pictures.style import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    SYSTEM_COLOURS,
    VERMILION,
    canvas,
    score_name,
)
from edgematch.evaluation.wording import opponents, percent, visible

FMR_LABEL = "False match rate (FMR)"

_MOST_CORNERS = 1000
_DET_TICKS = np.array([1e-6, 1e-5, 1e-4, 0.001, 0.01, 0.05, 0.2, 0.5, 0.8, 0.95])

_Place = Literal["upper center", "upper right", "lower right"]


class _Line(NamedTuple):
    evaluation: Evaluation
    label: str
    colour: str
    style: str


def distributions(evaluation: Evaluation) -> Axes:
    scores = evaluation.scores
    axes = canvas("Score distributions", score_name(scores).capitalize(), "Share of each class")
    fewest = min(len(evaluation.curve.genuine), len(evaluation.curve.impostor))
    edges = np.linspace(*_score_range(evaluation), int(np.clip(3 * math.sqrt(fewest), 20, 100)))
    if np.all(evaluation.curve.genuine % 1 == 0):  # whole scores need whole bins, or they show as a comb
        width = math.ceil(edges[1] - edges[0])
        edges = np.arange(math.floor(edges[0]) - 0.5, edges[-1] + width, width)
    classes = [(evaluation.curve.impostor, opponents(evaluation), VERMILION)]
    if evaluation.forged:
        classes.append((evaluation.forged.curve.impostor, "forgeries", ORANGE))
    for values, name, colour in [(evaluation.curve.genuine, "genuine", BLUE), *classes]:
        # The end bins take in the few scores that lie beyond them.
        shares = np.diff(values.searchsorted(edges[1:-1]), prepend=0, append=len(values)) / len(values)
        label = f"{name.capitalize()} ({len(values):,})"
        axes.stairs(
            shares, _shown(evaluation, edges), fill=True, label=label, fc=colour + "55", ec=colour, lw=1.1
        )
    _mark_threshold(axes, evaluation)
    axes.set_ylim(0, axes.get_ylim()[1] * 1.25)
    _in_percent(axes)
    axes.legend(loc="upper right", ncols=2)
    return axes


def error_rates(evaluation: Evaluation) -> Axes:
    axes = canvas(
        "Errors against the threshold", f"Threshold ({score_name(evaluation.scores)})", "Error rate"
    )
    thresholds, fmr, fnmr = _outline(evaluation)
    lines = [(thresholds, fnmr, "Genuine turned away (FNMR)", BLUE)]
    lines.append((thresholds, fmr, f"{opponents(evaluation).capitalize()} let in (FMR)", VERMILION))
    if evaluation.forged:
        forged = _outline(evaluation.forged)
        lines.append((forged.threshold, forged.fmr, "Forgeries let in", ORANGE))
    floor = _lowest_decade(max(len(evaluation.curve.genuine), len(evaluation.curve.impostor)))
    for steps, rates, label, colour in lines:
        axes.step(_shown(evaluation, steps), _log(rates), where="pre", label=label, color=colour)
    _mark_threshold(axes, evaluation)
    axes.set_xlim(*sorted(_shown(evaluation, np.array(_score_range(evaluation)))))
    axes.set_yticks(range(floor, 1), [percent(10.0**power) for power in range(floor, 1)])
    axes.set_ylim(floor, -0.24 * floor)
    axes.legend(loc="upper center", ncols=2)
    return axes


def roc(evaluations: Sequence[Evaluation]) -> Axes:
    axes = canvas("ROC, with 95% bands", FMR_LABEL, "Genuine accepted (1 − FNMR)")
    lines = list(_lines(evaluations))
    floor = _lowest_decade(max(len(line.evaluation.curve.impostor) for line in lines))
    _trade_off(axes, lines, floor, _log, lambda fnmr: 1 - fnmr)
    axes.set_xticks(range(floor, 1), [percent(10.0**power) for power in range(floor, 1)])
    axes.set_xlim(floor, 0)
    worst = max(line.evaluation.intervals.fnmr_at_fmr(10.0**floor).high for line in lines)
    span = min(1.0, max(0.05, worst * 1.15))
    axes.set_ylim(1 - span, 1 + span / 50)
    _in_percent(axes)
    _legend(axes, lines, "lower right")
    return axes


def det(evaluations: Sequence[Evaluation]) -> Axes:
    axes = canvas("DET, with 95% bands", FMR_LABEL, "False non-match rate (FNMR)")
    lines = list(_lines(evaluations))
    x_floor = _lowest_decade(max(len(line.evaluation.curve.impostor) for line in lines))
    y_floor = _lowest_decade(max(len(line.evaluation.curve.genuine) for line in lines))
    _trade_off(axes, lines, x_floor, _probit, _probit)
    axes.axline((0, 0), slope=1, color=GREY, linewidth=0.7, linestyle=":")
    for line in lines:
        point = line.evaluation.curve.equal_error
        axes.plot(*_probit(np.array([point.fmr, point.fnmr])), "o", color=line.colour, mec="white")
    top = 0.95 if max(line.evaluation.curve.at_fmr(0.01).fnmr for line in lines) > 0.6 else 0.8
    axes.set_yticks(_probit(_DET_TICKS), [*map(percent, _DET_TICKS)])
    # The lowest decades lie too close together to name them all.
    crowded = 1e-5 if x_floor < -5 else None
    axes.set_xticks(_probit(_DET_TICKS), ["" if tick == crowded else percent(tick) for tick in _DET_TICKS])
    axes.tick_params(labelsize=8)
    axes.set_xlim(*_probit(np.array([10.0 ** max(x_floor, -6), top])))
    axes.set_ylim(*_probit(np.array([10.0 ** max(y_floor, -4), top])))
    if all(line.evaluation.curve.eer == 0 for line in lines):
        message = "No errors to draw: one threshold separates the classes."
        axes.text(0.5, 0.5, message, ha="center", transform=axes.transAxes)
    _legend(axes, lines, "upper right")
    return axes


def epc(evaluations: Sequence[Evaluation]) -> Axes:
    axes = canvas(
        "Expected performance (EPC)", "Weight on false matches in development", "HTER in evaluation"
    )
    weights = np.linspace(0, 1, 101)[1:-1]
    lines = [line for line in _lines(evaluations) if line.evaluation.development]
    for line in lines:
        axes.plot(weights, line.evaluation.epc(weights), color=line.colour)
    axes.set_xlim(0, 1)
    axes.set_ylim(0, max(axes.get_ylim()[1] * 1.15, 0.01))
    _in_percent(axes)
    _legend(axes, lines, "upper center", with_eer=False)
    return axes


def cmc(evaluations: Sequence[Evaluation]) -> Axes:
    axes = canvas("Identification (CMC)", "Rank", "Found within that rank")
    lines, longest, lowest = [], 2, 0.97
    for line in _lines(evaluations, forgeries=False):
        if ranks := line.evaluation.ranks:
            positions = np.log10(np.arange(1, len(ranks.within) + 1))
            axes.step(positions, ranks.within, where="post", color=line.colour, marker="o", markevery=[0])
            lines.append(line._replace(label=f"{line.label}: {percent(ranks.within[0])} at rank 1"))
            longest, lowest = max(longest, len(ranks.within)), min(lowest, ranks.within[0])
    steps = (1, 2, 5) if longest < 2000 else (1,)
    ticks = [step * 10**power for power in range(7) for step in steps if step * 10**power <= longest]
    axes.set_xticks(np.log10(ticks), [f"{tick:,}" for tick in ticks])
    axes.set_ylim(max(0, 1 - (1 - lowest) * 1.2), 1 + (1 - lowest) / 25)
    _in_percent(axes)
    _legend(axes, lines, "lower right", with_eer=False)
    return axes


def _lines(evaluations: Sequence[Evaluation], forgeries: bool = True) -> Iterator[_Line]:
    alone = len(evaluations) == 1
    for evaluation, colour in zip(evaluations, cycle(SYSTEM_COLOURS)):
        name = visible(evaluation.source.name, 32)
        if forgeries and evaluation.forged:
            yield _Line(evaluation, "Impostors" if alone else name, colour, "-")
            label = "Forgeries" if alone else f"{name}, forgeries"
            yield _Line(evaluation.forged, label, ORANGE if alone else colour, "--")
        else:
            yield _Line(evaluation, name, colour, "-")


def _trade_off(
    axes: Axes, lines: list[_Line], floor: int, x: Callable[[Floats], Floats], y: Callable[[Floats], Floats]
) -> None:
    fmrs = np.union1d(np.logspace(floor, 0, 250), np.linspace(0.1, 1, 100))
    for line in lines:
        _, fmr, fnmr = _outline(line.evaluation)
        axes.plot(x(fmr), y(fnmr), line.style, color=line.colour)
        low, high = line.evaluation.intervals.band(fmrs)
        axes.fill_between(x(fmrs), y(low), y(high), color=line.colour, alpha=0.16, linewidth=0)
    supported = 3 / max(len(line.evaluation.curve.impostor) for line in lines)
    left, right = x(np.array([10.0**floor, min(supported, 1)]))
    axes.axvspan(left, right, color=GREY, alpha=0.12, linewidth=0)
    axes.text(0.012, 0.02, "too few data", rotation=90, color=GREY, size=8, transform=axes.transAxes)


def _outline(evaluation: Evaluation) -> Points:
    """Real points of the curve, as many as the eye can tell apart, with both sides of each step."""
    genuine = evaluation.curve.genuine
    corners = genuine[:: math.ceil(len(genuine) / _MOST_CORNERS)]
    thresholds = np.concatenate([evaluation.intervals.grid, corners, np.nextafter(corners, np.inf)])
    return evaluation.curve.along(np.unique(thresholds))


def _score_range(evaluation: Evaluation) -> tuple[float, float]:
    """Wide enough for all but wild values, such as the -9999 that some systems give for a failure."""
    curves = [evaluation.curve, *([evaluation.forged.curve] if evaluation.forged else [])]
    classes = [evaluation.curve.genuine, *(curve.impostor for curve in curves)]
    low = min(values[len(values) // 50] for values in classes)
    high = max(values[-1 - len(values) // 50] for values in classes)
    reach = (high - low) / 2 or max(abs(high), 1.0)
    low = min(values[values.searchsorted(low - reach)] for values in classes)
    high = max(values[values.searchsorted(high + reach, side="right") - 1] for values in classes)
    return low - reach / 20, high + reach / 20


def _mark_threshold(axes: Axes, evaluation: Evaluation) -> None:
    at = evaluation.scores.shown(evaluation.threshold)
    axes.axvline(at, ymax=0.82, color=INK, linewidth=1, linestyle="--", label=f"Threshold {at:.4g}")


def _legend(axes: Axes, lines: list[_Line], where: _Place, with_eer: bool = True) -> None:
    # Given outright, as matplotlib would skip a label that starts with an underscore.
    handles = [axes.plot([], [], line.style, color=line.colour)[0] for line in lines]
    labels = [line.label + f": EER {percent(line.evaluation.curve.eer)}" * with_eer for line in lines]
    axes.legend(handles, labels, loc=where)


def _in_percent(axes: Axes) -> None:
    axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(lambda rate, _: f"{100 * rate:.4g}%")


def _shown(evaluation: Evaluation, values: Floats) -> Floats:
    return -values if evaluation.scores.distance else values


def _lowest_decade(comparisons: int) -> int:
    return min(-2, -math.ceil(math.log10(comparisons)))


def _log(rates: Floats) -> Floats:
    return np.log10(np.maximum(rates, 1e-30))


def _probit(rates: Floats) -> Floats:
    return np.array([*map(NormalDist().inv_cdf, rates.clip(1e-15, 1 - 1e-15).tolist())])
