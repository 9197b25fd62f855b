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
_HEADER = _LINE.format("time", "kind", "by", "subject", "what")
_UNSHOWN_DETAILS = ("certificate",)


def print_records(records: Iterable["Logged"]) -> None:
    click.secho(_HEADER, bold=True)
    for logged in records:
        print(printable(_line(logged)))


def print_live(records: Iterable["Logged"], as_json: bool) -> None:
    """A line for each record the moment it comes, and at Ctrl-C the way to go on from there."""
    if not as_json:
        click.secho(_HEADER, bold=True)
    cursor = None
    try:
        for logged in records:
            line = json.dumps(logged.document(), ensure_ascii=False) if as_json else printable(_line(logged))
            print(line)
            cursor = logged.cursor
            sys.stdout.flush()
    except KeyboardInterrupt:
        if cursor:
            click.echo(f"\nTo go on from here, add: --after {cursor}", err=True, nl=False)
        raise


def _line(logged: "Logged") -> str:
    entry, record = logged.entry, logged.record
    what = [
        f"{name}={value}" for name, value in sorted(record.details.items()) if name not in _UNSHOWN_DETAILS
    ]
    if record.reason:
        matchers = "+".join(each.matcher for each in record.comparisons)
        score = f" ({matchers or 'best'} {record.score:.3g})" if record.HasField("score") else ""
        what.insert(0, ("accepted" if record.accepted else f"rejected: {record.reason}") + score)
    if logged.clock_suspect:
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
