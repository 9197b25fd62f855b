"""Tells from the first rows of a score file what its columns mean."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import islice

from edgematch.errors import BadInput
from edgematch.evaluation.scores import FORGERY, GENUINE, IMPOSTOR
from edgematch.numerals import is_number, to_number
from edgematch.table import HEADER_SEARCH_ROWS, Table, split_rows

# The comma comes last, as it may be a decimal mark.
_SEPARATORS = ";\t| ,"
_ROWS_EXAMINED = 400

_COLUMN_NAMES = {
    "score": "score scores similarity distance match_score comparison_score llr",
    "kind": "kind label class is_genuine genuine mated target ground_truth truth y_true type",
    "claimed": "subject bio_ref_subject_id bio_ref_reference_id claimed claimed_id claimed_subject subject_id"
    " reference_id reference",
    "actual": "true_subject probe_subject_id probe_reference_id true true_id real_id actual actual_id",
    "probe": "file probe_key probe_template_id probe probe_id test_label filename path sample",
    "attack": "probe_attack_type attack_type",
    "reason": "reason",
}
_WITHOUT_HEADER = {
    2: [("kind", "score"), ("score", "kind")],
    4: [("claimed", "actual", "probe", "score")],
    5: [("claimed", "model", "actual", "probe", "score")],
}
_KIND_WORDS = {
    GENUINE: "genuine g target mated match same client positive true yes",
    IMPOSTOR: "impostor imposter i nontarget nonmated nonmatch different negative false no"
    " random randomforgery zeroeffort",
    FORGERY: "forgery forged skilled skilledforgery attack spoof",
}
_KIND_OF: dict[str | float | None, int] = {1: GENUINE, 0: IMPOSTOR, -1: IMPOSTOR} | {
    word: kind for kind, words in _KIND_WORDS.items() for word in words.split()
}

NumberedRows = Sequence[tuple[int, list[str]]]


@dataclass(frozen=True)
class Layout:
    separator: str
    first_line: int
    """Whatever stands above this line is a title or the header."""
    width: int
    scores: list[int]
    """The columns that hold scores: one, or a matrix's many."""
    texts: dict[str, int] = field(default_factory=dict)
    """The column of each role in `_COLUMN_NAMES` that the file has."""
    header: list[str] = field(default_factory=list)
    is_matrix: bool = False


def kind_of(label: str) -> int | None:
    number = to_number(label.replace(",", "."))
    return _KIND_OF.get("".join(filter(str.isalpha, label.lower())) if number is None else number)


def rows_of(text: str, separator: str) -> NumberedRows:
    return list(split_rows(text.replace("\t", " ") if separator == " " else text, separator))


def find_layout(text: str, labelled: bool) -> Layout:
    """`labelled` is false for a file of one class, which needs nothing but scores."""
    head = "".join(islice(text.splitlines(keepends=True), 4 * _ROWS_EXAMINED))
    splits = {separator: rows_of(head, separator)[:_ROWS_EXAMINED] for separator in _SEPARATORS}
    if not any(splits.values()):
        raise BadInput("the file is empty")
    if sum(row[0].endswith(",") for _, row in splits[" "]) * 2 > len(splits[" "]):
        del splits[" "]  # a space after each comma
    readers = (_named, _matrix, _by_position) if labelled else (_named, _last_column)
    found = (read(rows, separator) for read in readers for separator, rows in splits.items())
    layout = next(filter(None, found), None)
    if layout is None and not labelled:
        raise BadInput("found no scores in the last column")
    if layout is None:
        raise BadInput(
            "not a score file: expected `label score`, `claimed true probe score`, a header with kind"
            " and score, or a matrix with ids; for one class in a file, use --genuine and --impostor"
        )
    if labelled and not layout.is_matrix and not _has_truth(layout):
        raise BadInput(
            "nothing says which scores are genuine: add a column kind (genuine, impostor or forgery),"
            " or the columns subject and true_subject"
        )
    return layout


def _has_truth(layout: Layout) -> bool:
    return "kind" in layout.texts or {"claimed", "actual"} <= layout.texts.keys()


def _named(rows: NumberedRows, separator: str) -> Layout | None:
    for index, (line, header) in enumerate(rows[:HEADER_SEARCH_ROWS]):
        body = [row + [""] * (len(header) - len(row)) for _, row in rows[index + 1 :]]
        table = Table(header, body, [])
        score = table.find(*_COLUMN_NAMES["score"].split())
        if score is None or not _mostly_scores([row[score] for row in body]):
            continue
        # Split at a separator that the file does not use, a title can pass for a header.
        if _usual_width(rows[index + 1 :]) > len(header) or not _same_columns(header, body):
            continue
        columns = {role: table.find(*names.split()) for role, names in _COLUMN_NAMES.items()}
        texts = {role: at for role, at in columns.items() if at is not None and role != "score"}
        if "kind" in texts and {"claimed", "actual"} <= texts.keys():
            labels = {row[texts["kind"]] for row in body}
            if all(kind_of(label) is None for label in labels):
                del texts["kind"]  # some other sort of type or label
        return Layout(separator, line + 1, len(header), [score], texts, header)
    return None


def _same_columns(header: list[str], body: list[list[str]]) -> bool:
    """A header is neither a sentence about the scores nor a trial of someone called Score."""
    return (
        not any(is_number(cell) for cell in header)
        and sum(map(bool, header)) <= 2 + max((sum(map(bool, row)) for row in body), default=0) * 2
    )


def _matrix(rows: NumberedRows, separator: str) -> Layout | None:
    for index, (line, header) in enumerate(rows[:HEADER_SEARCH_ROWS]):
        body = [row for _, row in rows[index + 1 :]]
        if not body or len(header) < 3:
            continue
        ids = next(position for position, cell in enumerate(body[0]) if cell)
        columns = [position for position in range(ids + 1, len(header)) if header[position]]
        across, down = {header[at] for at in columns}, {row[ids] for row in body if len(row) > ids}
        if len(across) < len(columns) or len(across & down) < min(2, len(body)) or header[ids] in down:
            continue
        cells = [cell for row in body[:5] for cell in row[ids + 1 : columns[-1] + 1]]
        if len(columns) > 1 and header[ids] not in across and all(map(_is_score, cells)):
            return Layout(separator, line + 1, len(header), columns, {"actual": ids}, header, True)
    return None


def _by_position(rows: NumberedRows, separator: str) -> Layout | None:
    width = _usual_width(rows)
    full = [(line, row) for line, row in rows if _width(row) == width]
    used = [position for position in range(width) if any(row[position] for _, row in full)]
    for roles in _WITHOUT_HEADER.get(len(used), ()):
        columns = dict(zip(roles, used, strict=True))
        score = columns.pop("score")
        columns.pop("model", None)
        trials = [
            line
            for line, row in full
            if _is_score(row[score]) and ("kind" not in columns or kind_of(row[columns["kind"]]) is not None)
        ]
        if len(trials) * 2 > len(full):
            # A first trial that failed to acquire has no score, so it is not among the full rows.
            blank = (
                line
                for line, row in rows
                if _width(row) == score and all(row[at] for at in columns.values() if at < score)
                if separator != " " and ("kind" not in columns or kind_of(row[score - 1]) is not None)
            )
            return Layout(separator, min(trials[0], next(blank, trials[0])), width, [score], columns)
    return None


def _last_column(rows: NumberedRows, separator: str) -> Layout | None:
    width = _usual_width(rows)
    full = [(line, row[width - 1]) for line, row in rows if _width(row) == width]
    if not _mostly_scores([cell for _, cell in full]):
        return None
    counting = [cell.split(",")[0] for _, cell in full[1:5] if "," in cell] in (list("1234"), list("2345"))
    if width == 1 and counting:
        return None  # numbered rows of whole scores, not decimal commas
    return Layout(separator, next(line for line, cell in full if _is_score(cell)), width, [width - 1])


def _is_score(cell: str) -> bool:
    return is_number(cell) or to_number(cell) is not None


def _mostly_scores(cells: list[str]) -> bool:
    return sum(map(_is_score, cells)) * 2 >= len(cells) > 0


def _width(row: list[str]) -> int:
    return max(position for position, cell in enumerate(row) if cell) + 1


def _usual_width(rows: NumberedRows) -> int:
    """Of the rows with a number in them, which leaves out titles and remarks."""
    widths = Counter(_width(row) for _, row in rows if any(map(is_number, row)))
    return max(widths, key=lambda width: (widths[width], width), default=0)
