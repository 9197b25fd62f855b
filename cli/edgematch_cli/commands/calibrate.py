from __future__ import annotations

import json
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from edgematch.errors import BadInput
from edgematch.samples import SIGNATURE
from edgematch_cli.connect import FILE, profile_option
from edgematch_cli.documents import print_fields
from edgematch_cli.output import json_option, print_json, progress

if TYPE_CHECKING:
    from edgematch.matchers import AnyMatcher
    from edgematch.operator_client import Operator

Figures = dict[str, Any]

LENIENT = (
    "This is more lenient than the matcher's own threshold, which is set against practised forgeries."
    " Those get in far more often than other people's own signatures."
)


@click.command("calibrate")
@click.argument("file", type=FILE, required=False)
@click.option("--matcher", "name", required=True, metavar="M", help="Whose threshold to set.")
@click.option("--fmr", type=float, help="The false match rate to keep to, as a fraction such as 0.0001.")
@click.option("--forgeries", is_flag=True, help="Keep FILE's forgeries to that rate, not its impostors.")
@click.option("--reset", is_flag=True, help="Go back to the threshold that the matcher came with.")
@click.option("--apply", is_flag=True, help="Publish the threshold to every edge. This is logged.")
@profile_option
@json_option
def command(
    file: Path | None,
    name: str,
    fmr: float | None,
    forgeries: bool,
    reset: bool,
    apply: bool,
    profile: str | None,
    as_json: bool,
) -> None:
    """Set a threshold from a false match rate.

    It is measured on the scores in FILE, or else by the controller, which compares the enrolled people
    with each other. Nothing changes without --apply.
    """
    from edgematch.matchers import open_matcher
    from edgematch.operator_client import Operator

    if reset == (fmr is not None) or (reset and file):
        raise BadInput("give either --fmr, such as --fmr 0.0001, or --reset alone")
    if forgeries and not file:
        raise BadInput("--forgeries needs a score file that holds some")
    with ExitStack() as stack:
        operator = stack.enter_context(Operator(profile)) if apply or not (file or reset) else None
        matcher = operator.matcher(name) if operator else open_matcher(name)
        if fmr is None:
            figures = asdict(matcher.operating_point) | {"target_fmr": matcher.operating_point.fmr}
        elif file:
            figures = _from_file(file, matcher, fmr, forgeries)
        else:
            assert operator is not None
            figures = _from_enrolled(operator, matcher, fmr)
        if operator and apply:
            _publish(operator, matcher, figures)
    default = matcher.operating_point.threshold
    if as_json:
        print_json(
            {"matcher": name, "version": matcher.version, **figures, "default": default, "applied": apply}
        )
    else:
        _describe(figures, matcher)
        if matcher.sample_kind == SIGNATURE and figures["threshold"] < default and not forgeries:
            click.secho(LENIENT, fg="yellow")
        click.echo(
            "\nPublished to the fleet." if apply else "\nNothing has changed; add --apply to publish it."
        )


def _from_file(file: Path, matcher: AnyMatcher, fmr: float, forgeries: bool) -> Figures:
    from edgematch.evaluation import read_scores
    from edgematch.evaluation.calibration import calibrate, check_made_by

    scores = read_scores(file)
    check_made_by(scores, matcher)
    return asdict(calibrate(scores, fmr, forgeries=forgeries))


def _from_enrolled(operator: Operator, matcher: AnyMatcher, fmr: float) -> Figures:
    with progress("Comparing the enrolled people", None):
        answer = operator.calibrate(matcher.name, fmr)
    if answer.version != matcher.version:
        raise BadInput(f"the controller has another version of {matcher.name} than this host")
    figures: Figures = json.loads(answer.figures)
    return figures


def _publish(operator: Operator, matcher: AnyMatcher, figures: Figures) -> None:
    from edgematch.evaluation.wording import visible
    from edgematch.v1.admin_pb2 import PolicyChange
    from edgematch.v1.state_pb2 import Threshold

    threshold = Threshold(
        matcher=matcher.name,
        version=matcher.version,
        threshold=figures["threshold"],
        fmr=figures["target_fmr"],
        fnmr=figures["fnmr"],
        basis=visible(figures["basis"], 200),
    )
    operator.change_policy(PolicyChange(threshold=threshold))


def _describe(figures: Figures, matcher: AnyMatcher) -> None:
    from edgematch.evaluation import Interval
    from edgematch.evaluation.wording import percent, with_interval

    def rate(name: str) -> str | None:
        value, interval = figures.get(name), figures.get(f"{name}_interval")
        if value is None:
            return None
        return (
            f"{with_interval(value, Interval(*interval))} at 95% confidence" if interval else percent(value)
        )

    default = matcher.operating_point.threshold
    print_fields(
        {
            "threshold": f"{figures['threshold']:.6g} (the matcher's own is {default:.6g})",
            "false matches": rate("fmr"),
            "false rejections": rate("fnmr") or "unknown: nobody has a sample to spare",
            "forgeries let in": rate("forgeries_accepted"),
            "measured on": figures["basis"],
        }
    )
