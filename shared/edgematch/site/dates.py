"""Dates as HR systems and spreadsheets write them.

`01/02/2027` could be either of two days, so the order is settled once, from all the dates of a file.
"""

import re
from collections.abc import Iterable
from datetime import date

from edgematch.errors import BadInput

DAY_FIRST, MONTH_FIRST = "dmy", "mdy"

_NO_DATE = frozenset({"", "-", "--", "–", "—", "n/a", "na", "none", "null", "open", "permanent"})
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_TIME = re.compile(r"(,? +|(?<=\d)t)\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|[+-]\d\d:?\d\d)?$")
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)|(\d{4})(\d\d)(\d\d)", re.ASCII)
_YEAR_LAST = re.compile(r"(\d\d?)[-/. ] ?(\d\d?)[-/. ] ?(\d{4}|\d\d)\.?", re.ASCII)
_DAY, _MONTH = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]{3,9})"
_NAMED = [
    re.compile(rf"{first}[-/. ]*{second}[-/., ]+(?P<year>\d{{4}}|\d\d)", re.ASCII)
    for first, second in ((_DAY, _MONTH), (_MONTH, _DAY))
]
_STATED = {
    DAY_FIRST: re.compile(r"dd\Wmm\Wyy|tt\Wmm\Wjj", re.I),
    MONTH_FIRST: re.compile(r"mm\Wdd\Wyy", re.I),
}
_ASK = f"give --date-order {DAY_FIRST} or {MONTH_FIRST}"


def date_order(titles: Iterable[str], cells: Iterable[tuple[int, str]]) -> str:
    """From the columns' titles and their cells, each with its row. Raises if it matters and is open."""
    shown = {
        order: f"column {title!r}" for title in titles for order in _STATED if _STATED[order].search(title)
    }
    doubtful, seen = None, set()
    for row, cell in cells:
        if cell in seen:
            continue
        seen.add(cell)
        if not (match := _YEAR_LAST.fullmatch(_plain(cell))):
            continue
        first, second, place = int(match[1]), int(match[2]), f"{cell} in row {row}"
        if min(first, second) <= 12 < max(first, second) <= 31:
            shown.setdefault(DAY_FIRST if first > 12 else MONTH_FIRST, place)
        elif first != second and 1 <= first <= 12 and 1 <= second <= 12:
            doubtful = doubtful or place
    if len(shown) > 1:
        raise BadInput(
            f"{shown[DAY_FIRST]} has the day first, but {shown[MONTH_FIRST]} the month;"
            f" correct the dates, or {_ASK}"
        )
    if doubtful and not shown:
        raise BadInput(f"the date {doubtful} is ambiguous, as the day or the month could be first; {_ASK}")
    return next(iter(shown), DAY_FIRST)


def read_date(cell: str, order: str) -> str:
    """The ISO date, or nothing if the cell says that there is none."""
    text = _plain(cell)
    if text in _NO_DATE:
        return ""
    if re.fullmatch(r"\d{5}([.,]\d+)?", text):
        raise BadInput(f"{cell} is a spreadsheet's day number; format the column as dates and save it again")
    try:
        year, month, day = _parts(text, order)
        return date(_full_year(year), int(month), int(day)).isoformat()
    except ValueError:
        how = f" with the {'day' if order == DAY_FIRST else 'month'} first"
        hint = how if _YEAR_LAST.fullmatch(text) else " such as 2027-03-31"
        raise BadInput(f"{cell[:40]!r} is not a date{hint}") from None


def _plain(cell: str) -> str:
    return _TIME.sub("", _WEEKDAY.sub("", " ".join(cell.lower().split())))


def _parts(text: str, order: str) -> tuple[str, str | int, str]:
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day = filter(None, match.groups())
        return year, month, day
    if match := _YEAR_LAST.fullmatch(text):
        return (match[3], match[2], match[1]) if order == DAY_FIRST else (match[3], match[1], match[2])
    for match in filter(None, (pattern.fullmatch(text) for pattern in _NAMED)):
        for number, name in enumerate(_MONTHS, 1):
            if name.startswith(match["month"]):
                return match["year"], number, match["day"]
    raise ValueError(text)


def _full_year(year: str) -> int:
    # As strptime has it: 69 is 1969, and 68 is 2068.
    return int(year) if len(year) == 4 else int(year) + (1900 if int(year) >= 69 else 2000)
