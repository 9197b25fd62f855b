"""The face model for tests and benchmarks, made from the copies in the `face_recognition_models` package."""

import functools
import hashlib
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

import pytest

import edgematch.matchers.face
from edgematch.models import Model, ModelStore

CACHE = Path(__file__).parents[1] / ".pytest_cache" / "face-models"


def dlib_folder() -> Path:
    """Where dlib's files are. The package itself cannot be imported with today's setuptools."""
    try:
        return Path(distribution("face_recognition_models").locate_file("face_recognition_models/models"))
    except PackageNotFoundError:
        pytest.skip("needs the face_recognition_models package")


@functools.cache
def face_model() -> Model:
    """Converted once for each state of the code that makes it. Treat its folder as read-only."""
    package = Path(edgematch.matchers.face.__file__).parent
    code = b"".join((package / name).read_bytes() for name in ("bundle.py", "resnet.py", "sources.py"))
    store = ModelStore(CACHE / hashlib.sha256(code).hexdigest()[:16])
    if model := store.find("face"):
        return model
    from edgematch.matchers.face.sources import from_folder

    return store.install("face", from_folder(dlib_folder(), None))


def face_models_folder() -> Path:
    """A value for EDGEMATCH_MODELS."""
    return face_model().path.parents[1]
