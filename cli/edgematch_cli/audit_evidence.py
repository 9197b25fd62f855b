"""The `audit` commands that prove the log and take it elsewhere: verify, export, checkpoint and key."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import IO, TYPE_CHECKING

import click

from edgematch.errors import BadInput
from edgematch_cli.audit_filters import with_query
from edgematch_cli.connect import FILE, profile_option, with_operator
from edgematch_cli.documents import report
from edgematch_cli.log_lines import print_records
from edgematch_cli.outfile import open_output
from edgematch_cli.output import json_option, print_json, progress

if TYPE_CHECKING:
    from edgematch.audit.bundle import Bundle
    from edgematch.audit.checker import Findings
    from edgematch.operator_client import Operator
    from edgematch.signing import PublicKey
    from edgematch.v1.admin_pb2 import LogHead, LogQuery, LogRow

_FORMATS = {".csv": "csv", ".jsonl": "jsonl", ".ndjson": "jsonl", ".bundle": "bundle"}
_CSV_COLUMNS = (
    *("position", "transaction", "time", "kind", "edge", "operator", "subject", "subject_key", "accepted"),
    *("reason", "score", "threshold", "matchers", "clock_suspect", "received_time", "details"),
)


@click.command("verify")
@click.argument("file", metavar="[BUNDLE]", type=FILE, required=False)
@click.option(
    "--key", type=FILE, help="The controller's public key, from `audit key`; by default the profile's."
)
@click.option(
    "--witness", "witnesses", type=FILE, multiple=True, help="A checkpoint or a bundle kept elsewhere."
)
@click.option(
    "--accept-restore", "restores", metavar="NAME", multiple=True, help="A restore that you know was real."
)
@profile_option
@json_option
def verify_log(
    file: Path | None,
    key: Path | None,
    witnesses: tuple[Path, ...],
    restores: tuple[str, ...],
    profile: str | None,
    as_json: bool,
) -> None:
    """Check the controller's log, or a bundle without it. Exits 1 naming the first bad record."""
    from edgematch.audit.bundle import read_bundle
    from edgematch.audit.checker import Tampered, check_inclusion, check_log
    from edgematch.audit.records import Logged

    authority, proved = _authority(key, profile), []
    with ExitStack() as opened:
        bundle = _open_bundle(file, opened) if file else _live_bundle(profile, opened)
        if bundle.contents == "checkpoints" or (witnesses and bundle.contents == "selection"):
            raise BadInput(
                "checkpoints can only be compared with a whole log: audit verify [BUNDLE] --witness FILE"
            )
        for path in witnesses:
            bundle.head.witnesses.extend(
                read_bundle(opened.enter_context(path.open("rb"))).as_witnesses(str(path))
            )
        try:
            if bundle.contents == "selection":
                rows = list(bundle.rows)
                findings, proved = (
                    check_inclusion(authority, bundle.head, rows),
                    [Logged.of(row) for row in rows],
                )
            else:
                findings = check_log(authority, bundle.head, bundle.rows, restores)
        except Tampered as failure:
            opened.close()
            fields = {
                "ok": False,
                "cause": str(failure),
                "position": failure.position,
                "transaction": failure.transaction,
            }
            report(as_json, fields, f"FAILED: {failure}")
            sys.exit(1)
    if as_json:
        print_json({"ok": True, **asdict(findings), "proved": [each.document() for each in proved]})
    elif bundle.contents == "selection":
        print_records(proved)
        click.echo(f"Each of these {len(proved)} records is in the log that the controller signed.")
    else:
        click.echo(_summary(findings))


def _summary(findings: Findings) -> str:
    notes = {
        "in quarantine (audit list --kind quarantined)": findings.quarantined,
        "lost at an edge before they were uploaded": findings.missing,
        "accepted restores": len(findings.restores),
        "witnessed checkpoints that those restores cut off": findings.witnesses_lost_in_restores,
    }
    lines = [f"The log is intact: {findings.records} records, {findings.witnesses} witnessed checkpoints."]
    return "\n".join(lines + [f"{count} {what}" for what, count in notes.items() if count])


def _authority(key: Path | None, profile: str | None) -> PublicKey:
    from edgematch.certificates import identity_of, load_public
    from edgematch.profile import read_profile

    if key:
        pem = key.read_bytes()
        return identity_of(pem).public_key if b"CERTIFICATE" in pem else load_public(pem)
    if path := profile or os.environ.get("EDGEMATCH_PROFILE"):
        return identity_of(read_profile(Path(path)).authority).public_key
    raise BadInput(
        "name an operator profile with --profile or EDGEMATCH_PROFILE; for a bundle, --key FILE will do"
    )


def _open_bundle(path: Path, opened: ExitStack) -> Bundle:
    from edgematch.audit.bundle import read_bundle

    bundle = read_bundle(opened.enter_context(path.open("rb")))
    advance = opened.enter_context(progress("Checking", _size(bundle.head)))

    def counted(rows: Iterator[LogRow]) -> Iterator[LogRow]:
        for number, row in enumerate(rows):
            if number % 1000 == 999:
                advance(1000)
            yield row

    return bundle._replace(rows=counted(bundle.rows))


def _live_bundle(profile: str | None, opened: ExitStack) -> Bundle:
    from edgematch.audit.bundle import Bundle
    from edgematch.operator_client import Operator
    from edgematch.v1.admin_pb2 import LogQuery

    operator = opened.enter_context(Operator(profile))
    head = operator.log_head()
    rows = _rows(operator, LogQuery(end=_size(head), evidence=True), "Checking")
    return Bundle("whole log", head, opened.enter_context(closing(rows)))


def _size(head: LogHead) -> int:
    from google.protobuf.message import DecodeError

    from edgematch.v1.log_pb2 import Checkpoint

    try:
        return Checkpoint.FromString(head.checkpoint.payload).size
    except DecodeError:
        # The check of its signature will say so.
        return 0


def _rows(operator: Operator, query: LogQuery, label: str) -> Generator[LogRow]:
    pages = operator.log_pages(query)
    first, done = next(pages), 0
    with progress(label, first.end) as advance:
        for page in chain([first], pages):
            yield from page.rows
            advance(page.start - done)
            done = page.start


@click.command("export")
@click.argument("file", type=FILE)
@click.option(
    "--format", "form", type=click.Choice(["csv", "jsonl", "bundle"]), help="By default, as FILE ends."
)
@json_option
@with_operator
@with_query
def export_log(operator: Operator, query: LogQuery, file: Path, form: str | None, as_json: bool) -> None:
    """Write records as CSV, JSON Lines, or a bundle that `audit verify` checks with no controller."""
    form = form or _FORMATS.get(file.suffix.lower())
    if form is None:
        raise BadInput("end the file's name in .csv, .jsonl or .bundle, or give --format")
    with open_output(file) as output:
        operator.note_export(f"the log as {form}" + (", in part" if query.ByteSize() else ""))
        count = {"csv": _write_csv, "jsonl": _write_lines, "bundle": _write_bundle}[form](
            operator, query, output
        )
    report(
        as_json, {"file": str(file), "format": form, "records": count}, f"Wrote {count} records to {file}."
    )


def _write_lines(operator: Operator, query: LogQuery, output: IO[bytes]) -> int:
    from edgematch.audit.records import Logged

    count, encode = 0, json.JSONEncoder(ensure_ascii=False).encode
    for row in _rows(operator, query, "Exporting"):
        output.write(encode(Logged.of(row).document()).encode() + b"\n")
        count += 1
    return count


def _write_csv(operator: Operator, query: LogQuery, output: IO[bytes]) -> int:
    from edgematch.audit.records import Logged
    from edgematch.spreadsheet import write_csv

    count = 0

    def cells(row: LogRow) -> Sequence[object]:
        nonlocal count
        count += 1
        fields = Logged.of(row).document()
        fields["matchers"] = " ".join(each["matcher"] for each in fields["comparisons"])
        fields["details"] = json.dumps(fields["details"], ensure_ascii=False) if fields["details"] else ""
        return [int(value) if isinstance(value := fields[name], bool) else value for name in _CSV_COLUMNS]

    write_csv(output, _CSV_COLUMNS, map(cells, _rows(operator, query, "Exporting")))
    return count


def _write_bundle(operator: Operator, query: LogQuery, output: IO[bytes]) -> int:
    from edgematch.audit.bundle import write_bundle

    head, in_part = operator.log_head(), bool(query.ByteSize())
    query.end, query.evidence, query.proofs = _size(head), True, in_part
    count = write_bundle(
        output, "selection" if in_part else "whole log", head, _rows(operator, query, "Exporting")
    )
    if not count:
        raise BadInput("no record matches, so there is nothing to prove")
    return count


@click.command("checkpoint")
@click.argument("file", type=FILE)
@json_option
@with_operator
def save_checkpoint(operator: Operator, file: Path, as_json: bool) -> None:
    """Write the signed state of the log, to keep for a later `audit verify --witness`."""
    from edgematch.audit.bundle import write_bundle

    head = operator.log_head()
    with open_output(file) as output:
        write_bundle(output, "checkpoints", head)
    report(
        as_json,
        {"file": str(file), "records": _size(head)},
        f"Wrote {file}, which vouches for {_size(head)} records.",
    )


@click.command("key")
@profile_option
def print_key(profile: str | None) -> None:
    """Print the public key with which anyone can check a bundle."""
    from edgematch.certificates import public_pem

    click.echo(public_pem(_authority(None, profile)).decode(), nl=False)


COMMANDS = [verify_log, export_log, save_checkpoint, print_key]
