"""Collections of samples on disk: lists of `subject,file`, and folders with a subfolder per person."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from edgematch.errors import BadInput
from edgematch.spreadsheet import from_cell
from edgematch.table import Table, read_table

SUBJECT = ("subject", "subject_id", "claimed", "claimed_id", "person", "user", "id")
FILE = ("file", "filename", "path", "file_path", "sample")

_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx"}


class Row(NamedTuple):
    subject: str
    file: Path
    header: list[str]
    cells: list[str]
    """The whole row as it was written, in the order of `header`."""

    def get(self, column: str, default: str = "") -> str:
        position = Table(self.header, [], []).find(column)
        return default if position is None else self.cells[position]


def read_list(path: Path) -> list[Row]:
    """The rows of a list, in order, with each file found relative to the list."""
    try:
        table = read_table(path.read_bytes(), SUBJECT, FILE)
    except OSError as error:
        raise BadInput(f"{path}: {error.strerror}") from error
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from error
    if not table.rows:
        raise BadInput(f"{path}: there are no rows below the header")
    for cells in table.rows:
        if "'" in "".join(cells):
            cells[:] = map(from_cell, cells)
    subjects, names = table.column(*SUBJECT), table.column(*FILE)
    for column, values in (("subject", subjects), ("file", names)):
        if "" in values:
            raise BadInput(f"{path}: line {table.lines[values.index('')]} has no {column}")
    files = {name: _locate(path.parent, name) for name in set(names)}
    return [
        Row(subject, files[name], table.header, cells)
        for subject, name, cells in zip(subjects, names, table.rows, strict=True)
    ]


def files_by_subject(rows: list[Row]) -> dict[str, list[Path]]:
    files: dict[str, list[Path]] = {}
    for row in rows:
        files.setdefault(row.subject, []).append(row.file)
    return files


def read_folder(folder: Path) -> dict[str, list[Path]]:
    """Each subfolder's name with the files under it, both in natural order: 2 comes before 10."""
    people = {person.name: _files(person) for person in _entries(folder) if person.is_dir()}
    if not any(people.values()):
        raise BadInput(f"{folder}: there is no subfolder with samples; give each person one")
    return {person: files for person, files in people.items() if files}


def _files(folder: Path) -> list[Path]:
    return [file for entry in _entries(folder) for file in (_files(entry) if entry.is_dir() else [entry])]


def _entries(folder: Path) -> list[Path]:
    wanted = (e for e in folder.iterdir() if not e.name.startswith(".") and e.name.lower() not in _CLUTTER)
    return sorted(wanted, key=lambda entry: (re.sub(r"\d+", lambda n: n[0].zfill(20), entry.name), entry))


def _locate(folder: Path, name: str) -> Path:
    if "\\" in name and not os.path.exists(folder / name):  # noqa: PTH110 (never raises)
        name = name.replace("\\", "/")  # a list made on Windows
    return folder / name
