"""Keeps the matchers that the cache needs loaded and warm, and the search index in step with it."""

import gc
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from edgematch.decision.gallery import Gallery, Model
from edgematch.decision.pool import MatcherPool
from edgematch.errors import EdgematchError, MatcherUnavailable, MissingExtra
from edgematch.models import ModelStore, model_version
from edgematch.serving import log
from edgematch.v1.state_pb2 import ModelInfo
from edgematch_edge.cache import Cache

MODELS_FOLDER = "models"


class Matchers:
    def __init__(self, folder: Path, cache: Cache, *, searchable: bool) -> None:
        self.pool = MatcherPool(ModelStore(folder / MODELS_FOLDER))
        self.unavailable: dict[Model, str] = {}
        self._cache, self._searchable = cache, searchable
        self._warm: set[Model] = set()
        self._gallery = Gallery(self.pool)
        self._stale: set[bytes] | None = None
        """Whose entries in the gallery are out of date; None for everyone's."""
        self._marking, self._indexing, self._warming = threading.Lock(), threading.Lock(), threading.Lock()
        cache.on_change = self._changed
        for model in self.pool.models.installed():
            # One that was damaged on the disk is fetched again.
            if model_version(model.path.read_bytes()) != model.version:
                model.path.unlink()

    def _in_use(self) -> list[Model]:
        return [(each.matcher, each.version) for each in self._cache.state.matchers_in_use]

    def missing_models(self) -> list[ModelInfo]:
        """Current ones too, so that they are here before the first person who needs them."""
        state = self._cache.state
        return [
            model
            for model in ([] if state.cursor.scope.central_matching else state.policy.models)
            if (model.current or (model.matcher, model.version) in self._in_use())
            and not self.pool.models.find(model.matcher, model.version)
        ]

    def install(self, model: ModelInfo, data: bytes) -> None:
        self.pool.models.install(model.matcher, data, make_current=False)
        self.unavailable.pop((model.matcher, model.version), None)
        log("model_installed", matcher=model.matcher, version=model.version)
        self._changed(None)

    def is_prepared(self) -> bool:
        return not self._cold() and not (
            self._searchable and (self._stale != set() or self._indexing.locked())
        )

    def _cold(self) -> list[Model]:
        return [
            model for model in self._in_use() if model not in self._warm and model not in self.unavailable
        ]

    def warm(self) -> None:
        with self._warming:
            for name, version in self._cold():
                try:
                    self.pool.get(name, version).matcher.warm()
                except EdgematchError as error:
                    self.unavailable[name, version] = f"cannot run {name}: {error}"
                    log("matcher_unavailable", matcher=name, version=version, cause=str(error))
                else:
                    self._warm.add((name, version))
                # Otherwise each full collection walks all that was imported, with every decision waiting.
                gc.freeze()

    def prepare(self) -> None:
        self.warm()
        if self._searchable:
            self.gallery()

    def _changed(self, keys: Iterable[bytes] | None) -> None:
        if keys is None:
            self.pool.forget_templates()
        with self._marking:
            if keys is None or self._stale is None or not self._searchable:
                self._stale = None
            else:
                self._stale.update(keys)

    def gallery(self) -> Gallery:
        """The gallery, with every change that the cache has taken."""
        with self._indexing:
            with self._marking:
                stale, self._stale = self._stale, set()
            try:
                if stale is None:
                    self._gallery, stale = Gallery(self.pool), set(self._cache.keys())
                for key in stale:
                    self._index(key)
            except BaseException:
                self._changed(None)
                raise
            return self._gallery

    def _index(self, key: bytes) -> None:
        self._gallery.remove(key)
        if person := self._cache.with_key(key):
            # `warm` reports a matcher that cannot run, and `install` has everyone indexed again.
            with suppress(MatcherUnavailable, MissingExtra):
                self._gallery.put(person)
