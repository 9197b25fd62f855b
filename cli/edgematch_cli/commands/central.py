import os
import sys
from contextlib import closing
from pathlib import Path

import click

from edgematch import times
from edgematch.errors import BadInput
from edgematch_cli.connect import FILE, FOLDER
from edgematch_cli.documents import local_time, report
from edgematch_cli.output import json_option, print_json

DEFAULT_LISTEN = "127.0.0.1:7443"

folder_argument = click.argument("folder", metavar="DIR", type=FOLDER)


@click.group("central")
def command() -> None:
    """Make, run, back up and restore the controller."""


@command.command()
@folder_argument
@click.option("--listen", metavar="HOST:PORT", default=DEFAULT_LISTEN, show_default=True)
@click.option(
    "--advertise", metavar="HOST:PORT", multiple=True, help="Where others reach it, if not at --listen."
)
@click.option("--database", metavar="URL", help="postgresql://..., instead of a SQLite file in DIR.")
@json_option
def init(folder: Path, listen: str, advertise: tuple[str, ...], database: str | None, as_json: bool) -> None:
    """Make a controller in DIR, with its certificate authority and the first operator's profile."""
    from edgematch_central.setup import PROFILE_FILE, initialise

    initialise(folder, listen, advertise, database)
    profile = folder / PROFILE_FILE
    sentence = (
        f"Made a controller. Start it with `edgematch central run {folder}`; your profile is {profile}."
    )
    report(as_json, {"folder": str(folder), "profile": str(profile)}, sentence)


@command.command()
@folder_argument
def run(folder: Path) -> None:
    """Run the controller until it is told to stop."""
    from edgematch_central import daemon

    daemon.run(folder)


@command.command()
@folder_argument
@json_option
def recover(folder: Path, as_json: bool) -> None:
    """Write a new administrator's profile to DIR/operator.toml, for when the last has expired or is lost."""
    from edgematch_central.controller import Controller
    from edgematch_central.setup import issue_first_profile

    with closing(Controller(folder)) as central:
        profile = issue_first_profile(central)
    report(as_json, {"profile": str(profile)}, f"Wrote {profile}, valid for a year.")


@command.command()
@folder_argument
@click.argument("file", type=FILE)
@json_option
def backup(folder: Path, file: Path, as_json: bool) -> None:
    """Write all of DIR, keys included, to one encrypted FILE. The controller may be running."""
    from edgematch_central.backup import back_up

    back_up(folder, file, _passphrase(confirm=True))
    report(as_json, {"file": str(file), "bytes": file.stat().st_size}, f"Wrote {file}.")


@command.command()
@click.argument("file", type=FILE)
@folder_argument
@click.option("--database", metavar="URL", help="An empty database, instead of a SQLite file in DIR.")
@json_option
def restore(file: Path, folder: Path, database: str | None, as_json: bool) -> None:
    """Make a controller in the empty DIR from a backup."""
    from edgematch_central import backup

    done = backup.restore(file, folder, _passphrase(confirm=False), database)
    lost = (
        "enrolments and other changes to people, rules, thresholds, models, operators' profiles,"
        " and the records of operators' actions"
    )
    if as_json:
        print_json(done._asdict() | {"backup_time": times.iso(done.backup_time), "may_be_lost": lost})
        return
    click.echo(
        f"Restored the backup of {local_time(done.backup_time)}, with {done.records} records.\n"
        f"Lost if made since then: {lost}.\n"
        "Edges will hand back later decisions, suspensions, erasures and revocations when they connect.\n"
        f"Voided {done.voided} unused tokens and tickets. An edge that joined since needs `edge approve`.\n"
        f"Auditors accept this restore with: edgematch audit verify --accept-restore {done.restore}"
    )


@command.command()
@folder_argument
@click.option("--database", metavar="URL", required=True, help="An empty database, such as postgresql://...")
@json_option
def move(folder: Path, database: str, as_json: bool) -> None:
    """Move a stopped controller's data to another database. No edge has to join again."""
    from edgematch_central import moving

    moving.move(folder, database)
    report(as_json, {"folder": str(folder)}, f"Moved. Start it with `edgematch central run {folder}`.")


def _passphrase(confirm: bool) -> str:
    if passphrase := os.environ.get("EDGEMATCH_PASSPHRASE"):
        return passphrase
    if not sys.stdin.isatty():
        raise BadInput("set EDGEMATCH_PASSPHRASE, or run this in a terminal to be asked for the passphrase")
    return str(click.prompt("Passphrase", hide_input=True, confirmation_prompt=confirm, err=True))
