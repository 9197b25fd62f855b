"""Model files on this host. A model is one file, and its version is the hash of its bytes."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from edgematch.errors import BadInput, StorageError
from edgematch.files import write_private
from edgematch.v1.state_pb2 import ModelChunk, ModelInfo, Policy

MAX_MODEL_BYTES = 512 * 2**20
# Small enough to cross a poor link between two heartbeats.
CHUNK_BYTES = 2**17

_MATCHER_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
_VERSION = re.compile(r"[0-9a-f]{32}")


@dataclass(frozen=True)
class Model:
    matcher: str
    version: str
    path: Path


def model_version(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def current_version(policy: Policy, matcher: str) -> str | None:
    """Of the models that the controller has published, the one that new enrolments use."""
    return next((each.version for each in policy.models if each.matcher == matcher and each.current), None)


class ModelDownload:
    """A model on its way from the controller. It can be taken up again on another connection."""

    def __init__(self, model: ModelInfo) -> None:
        self._model, self._data = model, bytearray()

    def wanted(self) -> ModelChunk | None:
        return (
            ModelChunk(model=self._model, offset=len(self._data))
            if len(self._data) < self._model.size
            else None
        )

    def add(self, chunk: ModelChunk) -> None:
        self._data += chunk.data

    def checked(self) -> bytes:
        if model_version(data := bytes(self._data)) != self._model.version:
            raise StorageError(f"the {self._model.matcher} model arrived with the wrong hash")
        return data


class ModelStore:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder or Path(os.environ.get("EDGEMATCH_MODELS") or user_cache_path("edgematch"))

    def install(self, matcher: str, data: bytes, *, make_current: bool = True) -> Model:
        """Keep `data` beside the matcher's earlier models, which older templates still need."""
        folder, version = self._folder_of(matcher), model_version(data)
        folder.mkdir(parents=True, exist_ok=True)
        write_private(folder / f"{version}.model", data)
        if make_current:
            write_private(folder / "current", version.encode())
        return Model(matcher, version, folder / f"{version}.model")

    def find(self, matcher: str, version: str | None = None) -> Model | None:
        """That version of the matcher's model, or else its current one."""
        folder = self._folder_of(matcher)
        if version is None and (folder / "current").exists():
            version = (folder / "current").read_text().strip()
        if version is None or not _VERSION.fullmatch(version):
            return None
        path = folder / f"{version}.model"
        return Model(matcher, version, path) if path.exists() else None

    def installed(self) -> list[Model]:
        return [Model(path.parent.name, path.stem, path) for path in sorted(self.folder.glob("*/*.model"))]

    def _folder_of(self, matcher: str) -> Path:
        if not _MATCHER_NAME.fullmatch(matcher):
            raise BadInput(f"{matcher!r} is not a matcher's name")
        return self.folder / matcher
