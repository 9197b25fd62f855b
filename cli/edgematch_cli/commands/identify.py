import click

from edgematch.samples import read_sample
from edgematch_cli.answers import edge_option, finish, request_id_option
from edgematch_cli.output import json_option


@click.command("identify")
@edge_option
@click.argument("file")
@request_id_option
@json_option
def command(folder: str, file: str, request_id: str, as_json: bool) -> None:
    """Ask an edge who this is. Exits 0 if it is someone who may pass, otherwise 1."""
    from edgematch.sensor_client import Sensor

    with Sensor(folder) as sensor:
        finish(sensor.identify(read_sample(file), request_id), as_json)
