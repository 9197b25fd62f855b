"""One HTML file that needs nothing else: no script, no font, no request. Needs the `evaluate` extra."""

from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files

from edgematch.evaluation import wording
from edgematch.evaluation.figures import PAIRS_LISTED, Evaluation
from edgematch.evaluation.people import ANIMALS, Zoo
from edgematch.evaluation.pictures import Picture, overlaid_pictures, people_pictures, score_pictures
from edgematch.evaluation.wording import TextTable, counted, percent, visible

ROWS_OPEN = 10
NAMES_PER_ANIMAL = 8

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_TERMS = [
    "FMR and FNMR are the shares of impostors let in and of genuine attempts turned away, among those that"
    " gave a score. FAR and FRR also count attempts that gave none. HTER is the mean of FMR and FNMR.",
    "A score at the threshold accepts. Every figure is counted on the exact curve, never interpolated.",
    "Cllr takes the scores for natural log likelihood ratios; its minimum holds for scores of any scale.",
]


def html_report(evaluations: Sequence[Evaluation]) -> str:
    alone = len(evaluations) == 1
    title = f"Evaluation of {visible(evaluations[0].source.name) if alone else f'{len(evaluations)} systems'}"
    parts = [_text("h1", title)]
    if not alone:
        parts.append(_wrap("div", [_text("p", _verdict(evaluations))], "answer"))
    for evaluation in evaluations:
        heading = [] if alone else [_text("h3", visible(evaluation.source.name))]
        sentences = wording.answer(evaluation) + _who(evaluation)
        parts.append(_wrap("div", heading + [_text("p", sentence) for sentence in sentences], "answer"))
    overlaid = overlaid_pictures(evaluations)
    figures = _table(wording.figures_table(evaluations))
    parts.append(_text("h2", "Error rates"))
    if alone:
        parts.append(_wrap("div", [figures, _figure(overlaid[0])], "columns"))
        parts += _system(evaluations[0], "", overlaid[1:])
    else:
        parts += [figures, _wrap("div", map(_figure, overlaid), "columns")]
        for evaluation in evaluations:
            parts += _system(evaluation, f": {visible(evaluation.source.name)}", [])
    parts += [_text("h2", "Terms"), _wrap("ul", (_text("li", term) for term in _TERMS), "notes")]
    style = files(__package__).joinpath("report.css").read_text()
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"{_text('title', title)}<style>{style}</style></head>{_wrap('body', parts)}</html>\n"
    )


def _verdict(evaluations: Sequence[Evaluation]) -> str:
    best, second = sorted(evaluations, key=lambda evaluation: evaluation.curve.eer)[:2]
    names = visible(best.source.name), visible(second.source.name)
    if best.curve.eer == second.curve.eer:
        return f"{names[0]} and {names[1]} share the lowest equal error rate, {percent(best.curve.eer)}."
    overlap = "overlap" if best.intervals.eer.high >= second.intervals.eer.low else "do not overlap"
    return (
        f"{names[0]} has the lowest equal error rate, {percent(best.curve.eer)}. Next is {names[1]}"
        f" with {percent(second.curve.eer)}; their intervals {overlap}."
    )


def _who(evaluation: Evaluation) -> list[str]:
    people = [row[0] for row in wording.reenrol_table(evaluation).rows]
    if not people:
        return []
    return [f"{counted(len(people), 'person', 'people')} should be enrolled again: {_listed(people, 3)}."]


def _system(evaluation: Evaluation, suffix: str, more: list[Picture]) -> list[str]:
    parts = [
        _text("h2", f"Choosing a threshold{suffix}"),
        _table(wording.settings_table(evaluation)),
        _wrap("ul", (_text("li", note) for note in wording.cautions(evaluation)), "notes"),
        _wrap("div", map(_figure, score_pictures(evaluation) + more), "columns"),
        _text("h2", f"Who causes the errors{suffix}"),
    ]
    reenrol, zoo = wording.reenrol_table(evaluation), evaluation.zoo
    lists = [_long_table("People to re-enrol", reenrol, "Nobody stands out.")]
    if zoo is None:
        return [*parts, *lists * bool(reenrol.rows), _text("p", "The scores name too few people to compare.")]
    pairs, confused = wording.confusions_table(zoo, PAIRS_LISTED), len(zoo.confusions.times)
    heading = "Pairs that get confused" + f" (the worst of {confused:,})" * (confused > PAIRS_LISTED)
    lists.append(_long_table(heading, pairs, "No known person passed as another."))
    parts.append(
        _text("p", f"At the threshold {zoo.scores.shown(zoo.threshold):.6g}. Point at a dot for a name.")
    )
    return [*parts, _wrap("div", lists, "columns"), *map(_figure, people_pictures(evaluation)), _animals(zoo)]


def _animals(zoo: Zoo) -> str:
    rows = []
    for animal, people in zoo.animals.items():
        names = [
            visible(zoo.scores.people[person]) for person in sorted(people, key=lambda p: -zoo.errors[p])
        ]
        rows.append([counted(len(people), animal), ANIMALS[animal], _listed(names, NAMES_PER_ANIMAL)])
    return _wrap("section", [_table(TextTable(["Corner", "They", "Who"], rows))], "names")


def _listed(names: list[str], limit: int) -> str:
    return ", ".join(names[:limit]) + f" and {len(names) - limit:,} more" * (len(names) > limit)


def _long_table(heading: str, table: TextTable, if_empty: str) -> str:
    first, rest = table.rows[:ROWS_OPEN], table.rows[ROWS_OPEN:]
    parts = [_text("h3", heading), _table(table._replace(rows=first)) if first else _text("p", if_empty)]
    if rest:
        parts.append(
            _wrap("details", [_text("summary", f"{len(rest):,} more"), _table(table._replace(rows=rest))])
        )
    return _wrap("section", parts, "names")


def _table(table: TextTable) -> str:
    header = _wrap("tr", (_text("th", cell) for cell in table.header))
    rows = (_wrap("tr", (_text("td", cell) for cell in row)) for row in table.rows)
    return _wrap("div", [_wrap("table", [header, *rows])], "table")


def _figure(picture: Picture) -> str:
    svg = picture.render("svg").decode()
    return _wrap("figure", [svg[svg.index("<svg") :], _text("figcaption", picture.caption)], picture.name)


def _text(tag: str, text: str) -> str:
    """The only way that words enter the page."""
    return f"<{tag}>{escape(text)}</{tag}>"


def _wrap(tag: str, children: Iterable[str], style: str = "") -> str:
    return "\n".join([f'<{tag} class="{style}">' if style else f"<{tag}>", *children, f"</{tag}>"])
