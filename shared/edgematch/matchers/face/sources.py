"""Making a model file: from dlib's published files, or from a user's own ONNX network."""

import bz2
import hashlib
import io
import tomllib
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from typing import IO, NamedTuple
from urllib.request import urlopen

from pydantic import ValidationError

from edgematch.errors import BadInput, Unreachable
from edgematch.matchers.face import bundle, resnet
from edgematch.matchers.face.network import Network
from edgematch.models import MAX_MODEL_BYTES, Model
from edgematch.table import decode

USER_MANIFEST = "manifest.toml"


class Published(NamedTuple):
    name: str
    size: int
    sha256: str


WEIGHTS = Published(
    "dlib_face_recognition_resnet_model_v1.dat",
    22_466_066,
    "55533b28a95800a551ba546ba62fe69625c7e95a7061c338adffead08719da30",
)
LANDMARKS = Published(
    "shape_predictor_5_face_landmarks.dat",
    9_150_489,
    "c4b1e9804792707d3a405c2c16a80a20269e6675021f64a41d30fffafbc41888",
)

# Where dlib's own face chips, padded by a quarter, have the eyes.
_DLIB = bundle.Manifest(size=resnet.SIDE, eyes=((47.73, 47.14), (100.28, 47.12)))
_CHUNK = 2**18


def download(address: str, advance: Callable[[int], None]) -> bytes:
    """The model, from the bz2 files under `address`. `advance` is told of each amount unpacked."""
    if not address.lower().startswith(("https://", "http://")):
        raise BadInput(f"{address} is not an http or https address; for a folder, run: edgematch model add")
    parts = []
    for published in (WEIGHTS, LANDMARKS):
        url = f"{address.rstrip('/')}/{published.name}.bz2"
        try:
            with urlopen(url, timeout=30) as response, bz2.open(response) as file:
                parts.append(_checked(file, published, url, advance))
        except (OSError, EOFError, HTTPException, ValueError) as error:
            raise Unreachable(
                f"cannot download {url}: {error}; with the files at hand, run: edgematch model add FOLDER"
            ) from error
    return _from_dlib(*parts)


def from_folder(folder: Path, installed: Model | None) -> bytes:
    """The model that `folder` describes. A user's network may borrow the installed model's landmarks."""
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder")
    if not (folder / USER_MANIFEST).exists():
        return _from_dlib(_read(folder, WEIGHTS), _read(folder, LANDMARKS))
    manifest, path = _read_manifest(folder / USER_MANIFEST)
    if not path.is_file():
        raise BadInput(f"{folder / USER_MANIFEST}: there is no file {path}")
    if path.stat().st_size > MAX_MODEL_BYTES - 2 * LANDMARKS.size:
        raise BadInput(f"{path}: a model may take at most {MAX_MODEL_BYTES >> 20} MiB")
    network = path.read_bytes()
    try:
        Network(network, manifest)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from error
    if installed and not _find(folder, LANDMARKS):
        return bundle.pack(manifest, network, bundle.read_part(installed.path, bundle.LANDMARKS))
    return bundle.pack(manifest, network, _read(folder, LANDMARKS))


def _from_dlib(weights: bytes, landmarks: bytes) -> bytes:
    return bundle.pack(_DLIB, resnet.to_onnx(weights), landmarks)


def _read_manifest(path: Path) -> tuple[bundle.Manifest, Path]:
    try:
        settings = tomllib.loads(decode(path.read_bytes()))
        network = settings.pop("network", None)
        manifest = bundle.Manifest.model_validate(settings)
    except tomllib.TOMLDecodeError as error:
        raise BadInput(f"{path}: {error}") from error
    except ValidationError as error:
        first = error.errors()[0]
        raise BadInput(": ".join([str(path), *map(str, first["loc"]), first["msg"]])) from error
    if not isinstance(network, str):
        raise BadInput(f'{path}: name the ONNX file with network = "FILE"')
    if not manifest.thresholds:
        raise BadInput(f"{path}: give at least one [[thresholds]] with cosine, fmr and fnmr")
    return manifest, path.parent / network


def _find(folder: Path, published: Published) -> Path | None:
    paths = folder / published.name, folder / f"{published.name}.bz2"
    return next((path for path in paths if path.is_file()), None)


def _read(folder: Path, published: Published) -> bytes:
    path = _find(folder, published)
    if path is None:
        raise BadInput(f"{folder} has no {published.name} (plain or .bz2)")
    try:
        with bz2.open(path) if path.suffix == ".bz2" else path.open("rb") as file:
            return _checked(file, published, str(path), lambda amount: None)
    except (OSError, EOFError) as error:
        raise BadInput(f"cannot read {path}: {error}") from error


def _checked(file: IO[bytes], published: Published, source: str, advance: Callable[[int], None]) -> bytes:
    data = io.BytesIO()
    while data.tell() <= published.size and (chunk := file.read(_CHUNK)):
        advance(data.write(chunk))
    if hashlib.sha256(data.getbuffer()).hexdigest() != published.sha256:
        raise BadInput(f"{source} is not the file that dlib published: its SHA-256 differs")
    return data.getvalue()
