"""`model fetch` and `model add`: installing a face model on this host."""

from pathlib import Path

import click

from edgematch_cli.connect import profile_option, publish_if_configured
from edgematch_cli.output import json_option, print_json, progress

DLIB_MODELS = "https://github.com/davisking/dlib-models/raw/master"


@click.command()
@click.option(
    "--url",
    default=DLIB_MODELS,
    envvar="EDGEMATCH_MODEL_URL",
    show_default=True,
    show_envvar=True,
    help="Where dlib's two bz2 files are.",
)
@profile_option
@json_option
def fetch(url: str, profile: str | None, as_json: bool) -> None:
    """Download dlib's face model from its author, check it and install it."""
    from edgematch.matchers.face import require_face_extra

    require_face_extra()
    from edgematch.matchers.face import sources

    with progress("Downloading", sources.WEIGHTS.size + sources.LANDMARKS.size) as advance:
        data = sources.download(url, advance)
    _install(data, profile, as_json)


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@profile_option
@json_option
def add(folder: Path, profile: str | None, as_json: bool) -> None:
    """Install a face model from FOLDER: dlib's two files, or a manifest.toml and an ONNX network."""
    from edgematch.matchers.face import require_face_extra
    from edgematch.models import ModelStore

    require_face_extra()
    from edgematch.matchers.face import sources

    _install(sources.from_folder(folder, ModelStore().find("face")), profile, as_json)


def _install(data: bytes, profile: str | None, as_json: bool) -> None:
    from edgematch.models import ModelStore

    model = ModelStore().install("face", data)
    published = publish_if_configured(model, profile)
    if as_json:
        print_json(
            {
                "matcher": model.matcher,
                "version": model.version,
                "path": str(model.path),
                "published": published,
            }
        )
    else:
        click.echo(
            f"Installed face model {model.version}{' and sent it to the controller' if published else ''}."
        )
