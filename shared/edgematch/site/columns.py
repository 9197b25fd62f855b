"""Which column of an HR file holds what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from edgematch.errors import BadInput
from edgematch.site.spelling import no_such
from edgematch.site.workbook import is_workbook, sheets_as_csv
from edgematch.table import NoHeader, Table, read_table


def _names(text: str) -> tuple[str, ...]:
    return tuple(re.split(r",\s+", text))


_WHO = _names("employee, emp, staff, personnel, worker, person, subject, user, badge, payroll")
_ID = (
    "ID",
    *(f"{who} {what}" for who in _WHO for what in ("id", "number", "no", "nr", "code")),
    *_names("id number, id no, personalnummer, personal nr, pers nr, matricule, subject"),
)
_NAME = _names("name, full name, employee name, staff name, display name, nom, nombre")
_FIRST_NAME = _names("first name, given name, forename, vorname, prénom")
_LAST_NAME = _names("last name, family name, surname, nachname, apellidos")
GROUP_LISTS = _names("groups, group, access groups, access group, gruppen, gruppe, groupes, groupe")
_GROUPS = (*GROUP_LISTS, *_names("department, dept, department name, team, abteilung, département"))
_FROM = _names(
    """valid from, start date, start, starts, starting date, date from, from, first day, contract start,
    contract start date, hire date, date of hire, hired, date joined, joining date, date of joining,
    employment start date, gültig ab, eintritt, eintrittsdatum, date de début"""
)
_UNTIL = _names(
    """valid until, valid to, valid through, end date, end, ends, date to, until, last day, last working day,
    contract end, contract ends, contract end date, end of contract, expiry, expiry date, expires,
    expiration, expiration date, leaving date, leave date, exit date, termination date, employment end date,
    gültig bis, austritt, austrittsdatum, vertragsende, date de fin"""
)
_STATUS = _names("status, employment status, employee status, active, aktiv, statut")


@dataclass(frozen=True)
class Layout:
    """What the user says of the file. None leaves it to be worked out; "" means that no column is read."""

    id: str | None = None
    name: Sequence[str] | None = None
    groups: Sequence[str] | None = None
    valid_from: Sequence[str] | None = None
    valid_until: Sequence[str] | None = None
    status: Sequence[str] | None = None
    date_order: str | None = None
    sheet: str | None = None


class Columns(NamedTuple):
    """Positions. The parts of a name are joined, groups add up, and of several dates the strictest holds."""

    id: list[int]
    name: list[int]
    groups: list[int]
    valid_from: list[int]
    valid_until: list[int]
    status: list[int]


def find_table(data: bytes, layout: Layout) -> Table:
    if not is_workbook(data):
        return _table(data, layout)
    tables, cause = {}, "the workbook has no visible sheet"
    for title, sheet in sheets_as_csv(data, layout.sheet).items():
        try:
            tables[title] = _table(sheet, layout)
        except BadInput as error:
            cause = str(error) if sheet.strip() else cause
    if len(tables) > 1:
        raise BadInput(f"several sheets list people ({', '.join(tables)}); choose one with --sheet")
    if not tables:
        raise BadInput(cause)
    return next(iter(tables.values()))


def _table(data: bytes, layout: Layout) -> Table:
    ids = (layout.id,) if layout.id else _ID
    try:
        # A title may have the word ID in it, so a row that names a second column comes first.
        return read_table(data, ids, (*(layout.name or ()), *_NAME, *_LAST_NAME, *_GROUPS))
    except NoHeader:
        try:
            return read_table(data, ids)
        except NoHeader as error:
            raise BadInput(f"{error}; if the ids are under another title, give it with --id-column") from None


def find_columns(table: Table, layout: Layout) -> Columns:
    def first(names: Sequence[str]) -> list[int]:
        return [] if (position := table.find(*names)) is None else [position]

    def every(names: Sequence[str]) -> list[int]:
        return [at for at, title in enumerate(table.header) if is_called(title, names)]

    def chosen(titles: Sequence[str] | None, usual: list[int]) -> list[int]:
        if titles is None:
            return usual
        if missing := [title for title in titles if title and not first([title])]:
            raise BadInput(no_such("column", missing[0], list(filter(None, table.header))))
        return [position for title in titles if title for position in first([title])]

    given, family, whole = first(_FIRST_NAME), first(_LAST_NAME), first(_NAME)
    if given and whole and not family and any(row[given[0]] not in row[whole[0]] for row in table.rows):
        # Beside a first name, Name can be the surname.
        family, whole = whole, []
    return Columns(
        first([layout.id] if layout.id else _ID),
        chosen(layout.name, whole or given + family),
        chosen(layout.groups, first(_GROUPS)),
        chosen(layout.valid_from, every(_FROM)),
        chosen(layout.valid_until, every(_UNTIL)),
        chosen(layout.status, every(_STATUS)),
    )


def is_called(title: str, names: Sequence[str]) -> bool:
    return Table([title], [], []).find(*names) is not None
