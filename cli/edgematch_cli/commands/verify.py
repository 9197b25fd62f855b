from itertools import zip_longest

import click

from edgematch.errors import BadInput
from edgematch.samples import PIN, Sample, read_sample
from edgematch_cli.answers import edge_option, finish, request_id_option
from edgematch_cli.output import json_option


@click.command("verify")
@edge_option
@click.argument("subject", metavar="ID")
@click.argument("files", metavar="FILE...", nargs=-1)
@click.option(
    "--kind", "kinds", multiple=True, help="Each file's kind of sample, in order, if it is not plain."
)
@click.option("--pin", is_flag=True, help="Ask for a PIN instead of reading files.")
@request_id_option
@json_option
def command(
    folder: str,
    subject: str,
    files: tuple[str, ...],
    kinds: tuple[str, ...],
    pin: bool,
    request_id: str,
    as_json: bool,
) -> None:
    """Ask an edge whether the samples are of this person. Exits 0 if accepted, 1 if rejected."""
    from edgematch.sensor_client import Sensor

    if pin == bool(files) or len(kinds) > len(files):
        raise BadInput("give a file for each sample, or --pin")
    samples = [read_sample(path, kind) for path, kind in zip_longest(files, kinds, fillvalue="")]
    if pin:
        samples = [Sample(click.prompt("PIN", hide_input=True, err=True).encode(), PIN)]
    with Sensor(folder) as sensor:
        finish(sensor.verify(subject, *samples, request_id=request_id), as_json)
