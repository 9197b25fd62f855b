"""Records of the log, printed as they arrive so that a long log needs no memory."""

import json
import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING

import click

from edgematch_cli.documents import local_time
from edgematch_cli.output import printable

if TYPE_CHECKING:
    from edgematch.audit.records import Logged

_LINE = "{:<19}  {:<16}  {:<14}  {:<14}  {}"
_UNSHOWN_DETAILS = ("certificate",)


def print_records(records: Iterable["Logged"], *, live: bool = False) -> None:
    click.secho(_LINE.format("time", "kind", "by", "subject", "what"), bold=True)
    for logged in records:
        print(printable(_line(logged)), flush=live)


def _line(logged: "Logged") -> str:
    entry, record = logged.entry, logged.record
    what = [
        f"{name}={value}" for name, value in sorted(record.details.items()) if name not in _UNSHOWN_DETAILS
    ]
    if record.reason:
        matchers = "+".join(each.matcher for each in record.comparisons)
        score = f" ({matchers or 'best'} {record.score:.3g})" if record.HasField("score") else ""
        what.insert(0, ("accepted" if record.accepted else f"rejected: {record.reason}") + score)
    if record.clock_suspect:
        what.append("[the edge's clock was wrong]")
    if entry.quarantine:
        what.append(f"[{entry.quarantine}]")
    subject = logged.subject or (f"(key {record.subject[:4].hex()})" if record.subject else "")
    return _LINE.format(
        local_time(logged.time), logged.kind, entry.edge or record.operator, subject, " ".join(what)
    ).rstrip()


def print_json_array(documents: Iterable[object]) -> None:
    separator = "["
    for each in documents:
        sys.stdout.write(separator + json.dumps(each, ensure_ascii=False))
        separator = ",\n"
    print("[]" if separator == "[" else "]")
