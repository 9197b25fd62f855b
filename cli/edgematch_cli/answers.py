"""Printing an edge's answer, for `verify` and `identify`."""

import sys
from typing import TYPE_CHECKING, NoReturn

import click

from edgematch_cli.output import print_json, printable

if TYPE_CHECKING:
    from edgematch.v1.edge_pb2 import Answer

edge_option = click.option(
    "--edge", "folder", required=True, metavar="DIR", help="The running edge's folder."
)
request_id_option = click.option(
    "--request-id", default="", help="Makes the request safe to send again for 60 s."
)


def finish(answer: "Answer", as_json: bool) -> NoReturn:
    fields: dict[str, object] = {
        "accepted": answer.accepted,
        "reason": answer.reason,
        "detail": answer.detail or None,
    }
    for name in ("subject", "name", "score", "threshold", "probability"):
        fields[name] = getattr(answer, name) if answer.HasField(name) else None
    if as_json:
        print_json(fields | {"transaction": answer.transaction})
    else:
        parts = [
            "accepted" if answer.accepted else "rejected",
            answer.subject,
            answer.reason.replace("_", " "),
            answer.detail,
        ]
        score = (
            f" (score {answer.score:.3g}, threshold {answer.threshold:.3g})"
            if answer.HasField("score")
            else ""
        )
        click.echo(printable(": ".join(filter(None, parts)) + score))
    sys.exit(0 if answer.accepted else 1)
