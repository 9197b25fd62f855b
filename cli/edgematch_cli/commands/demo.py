import sys
from pathlib import Path

import click

from edgematch.samples import FACE, SIGNATURE
from edgematch_cli.output import json_option, print_json, printable

SIMULATED = "simulated"
# Of each kind of trial in a corpus, so that the story stays under a minute.
MOST_SIGNATURES, MOST_FACES = 2500, 500


@click.command("demo")
@click.option(
    "--signatures",
    metavar="DIR",
    help="A corpus with enrol.csv and trials.csv, instead of simulated writers.",
)
@click.option(
    "--faces",
    metavar="[DIR]",
    is_flag=False,
    flag_value=SIMULATED,
    help="Faces: from a corpus, or simulated.",
)
@json_option
def command(signatures: str | None, faces: str | None, as_json: bool) -> None:
    """Run a controller and two edges in a temporary folder, through an outage, and show the audit."""
    from edgematch_cli.fleet import cast, temporary_fleet
    from edgematch_cli.fleet.story import Story

    casts = [cast.from_corpus(Path(signatures), SIGNATURE, MOST_SIGNATURES)] if signatures else []
    if faces:
        casts.append(
            cast.simulated_faces(8, 8, 4)
            if faces == SIMULATED
            else cast.from_corpus(Path(faces), FACE, MOST_FACES)
        )

    def heading(text: str) -> None:
        if not as_json:
            click.secho(f"\n{printable(text)}", bold=True)

    def say(text: str) -> None:
        if not as_json:
            click.echo(f"  {printable(text)}")

    with temporary_fleet() as fleet:
        outcome = Story(fleet, casts or [cast.simulated_writers(8, 8, 4)], heading, say).tell()
    if as_json:
        print_json(outcome)
    sys.exit(0 if outcome["exactly_once"] else 1)
