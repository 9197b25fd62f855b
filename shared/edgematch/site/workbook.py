"""Excel workbooks. A sheet becomes the CSV of what it shows, which the one table reader then reads."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterable, Sequence
from datetime import date
from functools import cache
from typing import IO, Any

from edgematch.errors import BadInput, require_extra
from edgematch.site.spelling import no_such
from edgematch.spreadsheet import write_csv

MAX_UNPACKED_BYTES = 2**30

_ZIP, _OLD_OR_LOCKED = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_FORMAT_PART = re.compile(r'"([^"]*)"|\\(.)|([-/ ])|([0#])|(.)')
# A line break that keeps a row on one line, so that messages give the sheet's own row numbers.
_SOFT_BREAK = "\u2028"


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _OLD_OR_LOCKED))


def sheets_as_csv(data: bytes, only: str | None = None) -> dict[str, bytes]:
    """Each visible sheet, or the one with that name."""
    if data.startswith(_OLD_OR_LOCKED):
        raise BadInput("this is an old .xls workbook, or one with a password; save it as plain .xlsx or CSV")
    require_extra("site", "openpyxl")
    from openpyxl import load_workbook

    try:
        if sum(each.file_size for each in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_UNPACKED_BYTES:
            raise BadInput(f"the workbook unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MiB")
        # openpyxl warns of styles and extensions that it would lose on saving.
        with warnings.catch_warnings(action="ignore"):
            book = load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            return {sheet.title: _as_csv(sheet) for sheet in _chosen(book.worksheets, only)}
    except BadInput:
        raise
    except Exception as error:  # openpyxl lets through whatever zipfile, zlib and the XML parser raise
        raise BadInput(f"this is not an .xlsx workbook that can be read ({error})") from None


def _chosen(sheets: list[Any], only: str | None) -> list[Any]:
    if only is None:
        return [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    if named := [sheet for sheet in sheets if sheet.title.casefold() == only.casefold()]:
        return named
    raise BadInput(no_such("sheet", only, [sheet.title for sheet in sheets]))


def _as_csv(sheet: Any) -> bytes:
    # The size that a sheet states is often wrong, and rows beyond it would be lost.
    sheet.reset_dimensions()
    rows = [[_shown(cell) for cell in row] for row in sheet.iter_rows()] or [[]]
    # A remark beside the table is a column without a title, not a row that is too long.
    width, output = max(map(len, rows)), io.BytesIO()
    padded = (row + [""] * (width - len(row)) if any(row) else [] for row in rows)
    write_csv(output, next(padded), padded)
    return output.getvalue()


def _shown(cell: Any) -> str:
    value = cell.value
    if isinstance(value, str):
        return value.replace("_x000D_", "").replace("\r", "").replace("\n", _SOFT_BREAK)
    if isinstance(value, date):
        return value.isoformat()[:10]
    if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < 1e15 and not value % 1:
        return _formatted(str(int(value)), cell.number_format)
    return "" if value is None else str(value)


def _formatted(digits: str, number_format: str) -> str:
    """7 is `007` under the format `000`, and `E-0007` under `"E-"0000`."""
    parts = _format_parts(number_format)
    places = [position for position, (_, is_digit) in enumerate(parts) if is_digit]
    if not places:
        return digits
    shown = ["" if is_digit and text == "#" else text for text, is_digit in parts]
    for position in reversed(places):
        if digits:
            taken = len(digits) if position == places[0] else 1
            shown[position], digits = digits[-taken:], digits[:-taken]
    return "".join(shown).strip()


@cache
def _format_parts(number_format: str) -> list[tuple[str, bool]]:
    """Each with whether it stands for a digit. Nothing for formats of amounts, which are no part of an id."""
    found = _FORMAT_PART.findall(re.sub(r"_.|\[[^\]]*\]", "", number_format.split(";")[0]))
    return [] if any(other for *_, other in found) else [("".join(part), bool(part[3])) for part in found]


def write_workbook(file: IO[bytes], header: Sequence[str], rows: Iterable[Iterable[str]]) -> None:
    """Every cell is text, so that `007` keeps its zeros and `=1` is no formula."""
    require_extra("site", "openpyxl")
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def cell_of(text: str) -> Any:
        if not text.startswith(("=", "#")):
            return text or None
        cell = WriteOnlyCell(sheet, text)
        cell.data_type = "s"
        return cell

    for letter, _ in zip("ABCDEFGHIJKLMNOPQRSTUVWXYZ", header, strict=False):
        sheet.column_dimensions[letter].width = 24
    sheet.append(list(header))
    for row in rows:
        sheet.append([cell_of(text) for text in row])
    book.save(file)
