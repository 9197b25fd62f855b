"""Tells from the first rows of a score file what its columns mean."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import dropwhile, islice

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
_WITHOUT_HEADER: dict[int, list[tuple[str, ...]]] = {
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
    elif sum(len(row) > 1 for _, row in splits["\t"]) * 2 < len(splits["\t"]):
        splits["\t"] = splits.pop("\t")  # last, since these few tabs probably just align the columns
    readers = (_named, _matrix, _by_position) if labelled else (_named_score, _last_column)
    found = (read(rows, separator) for read in readers for separator, rows in splits.items())
    if layout := next(filter(None, found), None):
        return layout
    if not labelled:
        raise BadInput("found no scores in the last column")
    if any(_named_score(rows, separator) for separator, rows in splits.items()):
        raise BadInput(
            "nothing says which scores are genuine: add a column kind (genuine, impostor or forgery),"
            " or the columns subject and true_subject"
        )
    raise BadInput(
        "not a score file: expected `label score`, `claimed true probe score`, a header with kind and"
        " score, or a matrix with the same ids on both axes; for a file per class, use --genuine and"
        " --impostor"
    )


def _headers(rows: NumberedRows) -> Iterator[tuple[int, Table, int]]:
    """Each row that names a score column: its line, the table below it, and that column."""
    names = _COLUMN_NAMES["score"].split()
    for index, (line, header) in enumerate(rows[:HEADER_SEARCH_ROWS]):
        if not any(map(is_number, header)) and Table(header, [], []).find(*names) is not None:
            table = Table(header, [row + [""] * (len(header) - len(row)) for _, row in rows[index + 1 :]], [])
            yield line, table, table.find(*names) or 0


def _named(rows: NumberedRows, separator: str) -> Layout | None:
    for line, table, score in _headers(rows):
        columns = {role: table.find(*names.split()) for role, names in _COLUMN_NAMES.items()}
        texts = {role: at for role, at in columns.items() if at is not None and role != "score"}
        has_ids = {"claimed", "actual"} <= texts.keys()
        labels = {row[texts["kind"]] for row in table.rows} if "kind" in texts else set()
        unlabelled = bool(labels) and all(kind_of(label) is None for label in labels)
        if separator == " " and not has_ids and (unlabelled or _usual_width(rows) != len(table.header)):
            continue  # a title such as "Genuine score list"
        if unlabelled and has_ids:
            del texts["kind"]  # some other sort of type or class
        if has_ids or "kind" in texts:
            return Layout(separator, line + 1, len(table.header), [score], texts, table.header)
    return None


def _named_score(rows: NumberedRows, separator: str) -> Layout | None:
    for line, table, score in _headers(rows):
        if _usual_width(rows) <= len(table.header) and _mostly(
            is_number, [row[score] for row in table.rows], 10
        ):
            return Layout(separator, line + 1, len(table.header), [score], {}, table.header)
    return None


def _matrix(rows: NumberedRows, separator: str) -> Layout | None:
    width = _usual_width(rows)
    full = list(dropwhile(lambda numbered: _width(numbered[1]) < width, rows))
    if len(full) < 2:
        return None
    (line, header), body = full[0], [row for _, row in full[1:] if len(row) >= width]
    ids = next(position for position, cell in enumerate(full[1][1]) if cell)
    columns = [position for position in range(ids + 1, len(header)) if header[position]]
    across, down = {header[at] for at in columns}, {row[ids] for row in body if ids < width}
    if len(columns) < 2 or len(across) < len(columns) or header[ids] in across | down:
        return None
    # A first row of `claimed true probe score` could pass for ids.
    doubtful = len(columns) + 1 in _WITHOUT_HEADER and header[ids] and _is_score(header[columns[-1]])
    shared = down == across if doubtful else not down.isdisjoint(across)
    if not shared or not _mostly(_is_score, [cell for row in body[:5] for cell in row[ids + 1 : width]]):
        return None
    return Layout(separator, line + 1, len(header), columns, {"actual": ids}, header, is_matrix=True)


def _by_position(rows: NumberedRows, separator: str) -> Layout | None:
    width = _usual_width(rows)
    full = [row for _, row in rows if _width(row) == width]
    used = [position for position in range(width) if any(row[position] for row in full)]
    for roles in _WITHOUT_HEADER.get(len(used), ()):
        columns = dict(zip(roles, used, strict=True))
        score = columns.pop("score")
        columns.pop("model", None)
        whole = [row for row in full if _is_score(row[score])]
        if "kind" in columns:
            whole = [row for row in whole if kind_of(row[columns["kind"]]) is not None]
        if len(whole) * 2 > len(full):
            # A first row with a fault in it must not pass for a title, so its start is enough.
            starts = {row[used[0]] for row in whole}
            first = next(
                line for line, row in rows if next(filter(None, row)) in starts or _ends_as_data(row)
            )
            return Layout(separator, first, width, [score], columns)
    return None


def _last_column(rows: NumberedRows, separator: str) -> Layout | None:
    width = _usual_width(rows)
    cells = [row[width - 1] for _, row in rows if _width(row) == width]
    counting = [cell.split(",")[0] for cell in cells[1:5] if "," in cell] in (list("1234"), list("2345"))
    if not _mostly(_is_score, cells) or (width == 1 and counting):
        return None  # `1,57` then `2,31` are numbered rows of whole scores, not decimal commas

    def is_data(row: list[str]) -> bool:
        last = row[_width(row) - 1]
        # A name with a space in it makes a row wider, but a title seldom ends in a decimal.
        fits = _width(row) == width or (separator == " " and "." in last)
        return _ends_as_data(row) or (fits and _is_score(last))

    first = next(line for line, row in rows if is_data(row))
    return Layout(separator, first, width, [width - 1])


def is_spreadsheet_error(cell: str) -> bool:
    return re.fullmatch(r"#[A-Z/0]+[!?]", cell) is not None


def _ends_as_data(row: list[str]) -> bool:
    """Ends as a row of data does and a title does not: in a long decimal, or a formula's failure."""
    last = row[_width(row) - 1]
    return is_spreadsheet_error(last) or (is_number(last) and re.search(r"[.,]\d{3}", last) is not None)


def _is_score(cell: str) -> bool:
    return is_number(cell) or to_number(cell) is not None


def _mostly(test: Callable[[str], bool], cells: list[str], one_in: int = 2) -> bool:
    return sum(map(test, cells)) * one_in >= len(cells) > 0


def _width(row: list[str]) -> int:
    return max(position for position, cell in enumerate(row) if cell) + 1


def _usual_width(rows: NumberedRows) -> int:
    """Of the rows with a number in them, which leaves out titles and remarks."""
    widths = Counter(_width(row) for _, row in rows if any(map(is_number, row)))
    return max(widths, key=lambda width: (widths[width], width), default=0)
