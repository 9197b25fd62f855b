"""`edgematch subject simulate`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from edgematch.errors import BadInput, EnrolmentRefused, UnusableSample
from edgematch.samples import FACE, SIGNATURE
from edgematch_cli.connect import with_operator
from edgematch_cli.documents import report
from edgematch_cli.output import json_option, progress

if TYPE_CHECKING:
    from collections.abc import Callable

    from edgematch.operator_client import Operator

_SESSIONS = 5


@click.command()
@click.option("--people", type=click.IntRange(1, 1_000_000), default=10, show_default=True)
@click.option("--matcher", default="signature", show_default=True, help="face-wavelet, for the camera.")
@json_option
@with_operator
def simulate(operator: Operator, people: int, matcher: str, as_json: bool) -> None:
    """Enrol the people whom simulated sensors play. Anyone can pass as them: keep them from real doors."""
    with progress("Enrolling", people) as advance:
        added = enrol_simulated(operator, people, matcher, advance)
    report(
        as_json,
        {"people": people, "matcher": matcher, "enrolled": added},
        f"Enrolled {added} simulated people with {matcher}; {people - added} were enrolled already.",
    )


def enrol_simulated(
    operator: Operator, people: int, matcher: str, advance: Callable[[int], None] = lambda amount: None
) -> int:
    """Returns how many were not yet enrolled with the matcher."""
    from edgematch.v1.admin_pb2 import Details
    from edgematch_edge.sensors import cast

    kind = operator.matcher(matcher).sample_kind
    if kind not in (SIGNATURE, FACE):
        raise BadInput(f"simulated sensors give signatures and faces, and {matcher} takes neither")
    known, added = {person.id: person for person in operator.people()}, 0
    for number in range(1, people + 1):
        subject = cast.subject_id(number)
        if subject not in known:
            groups = Details.Groups(names=[cast.GROUP])
            operator.put([Details(id=subject, name=f"Simulated person {number}", groups=groups)])
        if subject not in known or all(each.matcher != matcher for each in known[subject].enrolments):
            _enrol(operator, number, matcher, kind)
            added += 1
        advance(1)
    return added


def _enrol(operator: Operator, number: int, matcher: str, kind: str) -> None:
    """Like real people, a few are asked to try again."""
    from edgematch_edge.sensors import cast

    subject = cast.subject_id(number)
    for session in range(_SESSIONS):
        try:
            operator.enrol(subject, matcher, cast.references(kind, number, session), allow_duplicate=True)
        except (EnrolmentRefused, UnusableSample) as error:
            cause = error
        else:
            return
    raise BadInput(f"{matcher} cannot enrol {subject}: {cause}")
