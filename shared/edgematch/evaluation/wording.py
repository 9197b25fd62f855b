"""An evaluation in plain words and tables of text, the same in the terminal and in the report."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from edgematch.evaluation.figures import RANKS, Evaluation, Setting
from edgematch.evaluation.intervals import Interval
from edgematch.evaluation.people import Zoo
from edgematch.names import spelled_out

FEW_ERRORS = 30
"""Doddington's rule: with this many errors, a rate is within about 30% of the truth."""

_OPENINGS = {
    "given": "At the given threshold ({:.6g})",
    "development EER": "At the development set's threshold ({:.6g})",
    "as decided": "As the matcher decided",
    "EER": "At the threshold where the two errors are nearest ({:.6g})",
}


class TextTable(NamedTuple):
    header: list[str]
    rows: list[list[str]]


def percent(rate: float) -> str:
    """Three significant digits, and never a rounded 0% or 100% for a rate that is neither."""
    if rate in (0, 1):
        return f"{rate:.0%}"
    decimals = max(2 - math.floor(math.log10(100 * rate)), -math.floor(math.log10(100 * (1 - rate))))
    return f"{100 * rate:.{decimals}f}".rstrip("0").rstrip(".") + "%"


def with_interval(rate: float, interval: Interval) -> str:
    if rate == 0:
        return f"0% (at most {percent(interval.high)})"
    return f"{percent(rate)} ({percent(interval.low)} to {percent(interval.high)})"


def counted(count: float, noun: str, plural: str = "") -> str:
    return f"{count:,.0f} {noun if count == 1 else plural or noun + 's'}"


def visible(name: str, longest: int | None = None) -> str:
    """A name with its control characters spelled out, cut short if need be."""
    text = spelled_out(name)
    return text if longest is None or len(text) <= longest else text[: longest - 1] + "…"


def opponents(evaluation: Evaluation) -> str:
    return "forgeries" if evaluation.source.only_forgeries else "impostors"


def answer(evaluation: Evaluation) -> list[str]:
    """What someone who reads nothing else should know."""
    setting, curve = evaluation.settings[0], evaluation.curve
    others = opponents(evaluation)
    sentences = [
        f"{_OPENINGS[setting.name].format(setting.threshold)}, {percent(setting.fnmr)} of genuine attempts"
        f" are turned away and {percent(setting.fmr)} of {others} get in."
    ]
    equal = f"The equal error rate is {with_interval(curve.eer, evaluation.intervals.eer)}"
    if forgeries := evaluation.forged:
        sentences[0] += f" Of forgeries, {percent(setting.forgeries_accepted or 0)} get in."
        equal += f", and against forgeries {with_interval(forgeries.curve.eer, forgeries.intervals.eer)}"
    sentences.append(f"{equal}.")
    if supported := [fmr for fmr in evaluation.fmrs if fmr not in evaluation.unsupported]:
        strictest = evaluation.settings[-1]
        cost = f"turning away {percent(strictest.fnmr)} of genuine attempts"
        if evaluation.forged:
            cost += f", while {percent(strictest.forgeries_accepted or 0)} of forgeries get in"
        sentences.append(f"Letting in no more than 1 in {1 / supported[-1]:,.0f} {others} means {cost}.")
    if evaluation.fta:
        sentences.append(f"Besides, {percent(evaluation.fta)} of attempts gave no score at all.")
    return sentences


def cautions(evaluation: Evaluation) -> list[str]:
    notes = [
        f"Too few data for an FMR of {percent(fmr)}: {why}." for fmr, why in evaluation.unsupported.items()
    ]
    setting = evaluation.settings[0]
    if min(setting.false_matches, setting.false_non_matches) < FEW_ERRORS:
        notes.append(
            f"The first threshold made {counted(setting.false_matches, 'false match', 'false matches')} and"
            f" {counted(setting.false_non_matches, 'false non-match', 'false non-matches')};"
            f" a rate from fewer than {FEW_ERRORS} errors is rough."
        )
    if evaluation.intervals.by_people:
        return [*notes, "Ranges are 95% intervals, from resampling people in both roles."]
    cause = "too few people" if evaluation.scores.people else "nobody"
    return [
        *notes,
        f"Ranges are 95% intervals, from resampling scores, as the file names {cause}."
        " They are too narrow if the same people recur.",
    ]


def figures_table(evaluations: Sequence[Evaluation]) -> TextTable:
    """A column for each system, and one more for its forgeries."""
    columns: list[tuple[str, dict[str, str]]] = []
    for evaluation in evaluations:
        name = evaluation.source.name if len(evaluations) > 1 else ""
        columns.append(
            (name or opponents(evaluation).capitalize(), _rates(evaluation) | _other_figures(evaluation))
        )
        if evaluation.forged:
            columns.append((f"{name}, forgeries" if name else "Forgeries", _rates(evaluation.forged)))
    labels = dict.fromkeys(label for _, figures in columns for label in figures)
    rows = [[label, *(figures.get(label, "") for _, figures in columns)] for label in labels]
    return TextTable(["Figure", *(visible(name) for name, _ in columns)], rows)


def settings_table(evaluation: Evaluation) -> TextTable:
    forged = evaluation.forged is not None

    def row(setting: Setting) -> list[str]:
        rates = [setting.far, setting.frr, setting.hter, setting.sensitivity, setting.specificity]
        return [
            setting.name,
            f"{setting.threshold:.6g}",
            with_interval(setting.fmr, setting.fmr_interval),
            with_interval(setting.fnmr, setting.fnmr_interval),
            *map(percent, rates + [setting.forgeries_accepted or 0] * forged),
        ]

    header = ["Setting", "Threshold", "FMR", "FNMR", "FAR", "FRR", "HTER", "Sensitivity", "Specificity"]
    return TextTable(header + ["Forgeries in"] * forged, [*map(row, evaluation.settings)])


def reenrol_table(evaluation: Evaluation) -> TextTable:
    """The people whose template is worth making again, the worst first."""
    causes = {person: ["could not be enrolled"] for person in evaluation.source.not_enrolled or ()}
    if zoo := evaluation.zoo:
        for person in zoo.often_rejected:
            cause = f"turned away in {zoo.rejected[person]:,.0f} of {zoo.attempts[person]:,.0f} attempts"
            causes.setdefault(zoo.scores.people[person], []).append(cause)
        for person in zoo.often_impersonated:
            share = f"{zoo.impersonated[person]:,.0f} of {zoo.challenged[person]:,.0f}"
            cause = f"let in {share} {opponents(evaluation)}"
            causes.setdefault(zoo.scores.people[person], []).append(cause)
    return TextTable(["Re-enrol", "Why"], [[visible(name), "; ".join(why)] for name, why in causes.items()])


def confusions_table(zoo: Zoo, limit: int) -> TextTable:
    names, best = zoo.scores.people, "Least distance" if zoo.scores.distance else "Best score"
    rows = [
        [visible(names[actual]), visible(names[claimed]), f"{times:,}", f"{zoo.scores.shown(score):.6g}"]
        for actual, claimed, times, score in zoo.most_confused(limit)
    ]
    return TextTable(["Person", "Passed as", "Times", best], rows)


def _rates(evaluation: Evaluation) -> dict[str, str]:
    curve, intervals = evaluation.curve, evaluation.intervals
    figures = {
        "Comparisons": f"{len(curve.impostor):,}",
        "Genuine comparisons": f"{len(curve.genuine):,}",
        "EER": with_interval(curve.eer, intervals.eer),
        "AUC": f"{curve.auc:.4f} ({intervals.auc.low:.4f} to {intervals.auc.high:.4f})",
    }
    for fmr in evaluation.fmrs:
        fnmr = curve.at_fmr(fmr).fnmr
        figures[f"FNMR at FMR {percent(fmr)}"] = (
            f"{percent(fnmr)} (too few data)"
            if fmr in evaluation.unsupported
            else with_interval(fnmr, intervals.fnmr_at_fmr(fmr))
        )
    return figures | {"Cllr (minimum)": f"{curve.cllr:.3g} ({curve.min_cllr:.3g})"}


def _other_figures(evaluation: Evaluation) -> dict[str, str]:
    figures = {"Failure to acquire": percent(evaluation.fta)}
    if evaluation.fte is not None:
        figures["Failure to enrol"] = percent(evaluation.fte)
    if evaluation.source.people:
        figures["People"] = f"{len(evaluation.source.people):,}"
    if ranks := evaluation.ranks:
        figures["Searches"] = f"{ranks.probes:,} among {len(ranks.within):,}"
        figures |= {f"Rank {n}": percent(ranks.within[n - 1]) for n in RANKS[:3] if n < len(ranks.within)}
    return figures
