"""The entry point. A command's module is imported only when that command runs."""

import atexit
import gc
import os
import sys
from importlib import import_module

import click

from edgematch.errors import EdgematchError
from edgematch.version import __version__
from edgematch_cli import commands


class LazyCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        from pkgutil import iter_modules

        return sorted(module.name for module in iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if not cmd_name.isalpha():
            return None
        module = f"{commands.__name__}.{cmd_name}"
        try:
            command: click.Command = import_module(module).command
        except ModuleNotFoundError as error:
            if error.name != module:
                raise
            return None
        return command


@click.group(cls=LazyCommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="edgematch")
@click.option("--profile", metavar="FILE", help="The operator profile, for commands that need one.")
def cli(profile: str | None) -> None:
    """Biometric verification at the edge, synced with a central controller."""
    if profile:
        os.environ["EDGEMATCH_PROFILE"] = profile


def main() -> None:
    # gRPC's C core would add its own lines to our one line about a failed connection.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    # Our children only ever exec, so gRPC need not prepare to live on in them.
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    # The work is spread over threads by us; a library's own would only spin and wait on a busy host.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # Collecting garbage on the way out is a tenth of a short command's time, and frees nothing of use.
    atexit.register(gc.freeze)
    try:
        sys.exit(cli(prog_name="edgematch", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(2)
    except click.ClickException as error:
        _fail(error.format_message())
    except click.Abort:
        sys.exit(130)
    except UnicodeEncodeError:
        _fail("an argument is not UTF-8 text")
    except EdgematchError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error))


def _fail(cause: str) -> None:
    click.echo(f"edgematch: {' '.join(cause.splitlines())}", err=True)
    sys.exit(2)
