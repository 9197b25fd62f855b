"""Follows the feed over one connection, and reports truthfully where the edge stands.

Applying pages waits for nothing else: checking the cache, fetching models and uploading all run
beside it, so a suspension is never stuck behind them.
"""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import grpc

from edgematch import times
from edgematch.errors import StorageError, Unreachable
from edgematch.models import ModelDownload
from edgematch.serving import log, until_first, wait_for
from edgematch.v1.state_pb2 import Denial, ModelInfo
from edgematch.v1.sync_pb2 import Page, Report
from edgematch.version import __version__
from edgematch_edge.cache import CacheDamaged
from edgematch_edge.cache_check import Snapshot
from edgematch_edge.edge import Edge
from edgematch_edge.outbox import Marks
from edgematch_edge.sync.uploader import Uploader

if TYPE_CHECKING:
    from edgematch.v1.sync_pb2_grpc import SyncAsyncStub

REPORT_SECONDS = 2
SILENCE_SECONDS = 6
FIRST_PAGE_BYTES, LARGEST_PAGE_BYTES = 2**16, 2**22
# Large pages sync faster, but small ones hold a decision up for less.
BUSY_PAGE_BYTES, BUSY_SECONDS = 2**18, 5
LONGEST_PATIENCE_SECONDS = 600
LONGEST_LAG_SECONDS = 30

T = TypeVar("T")


@dataclass
class Progress:
    """What outlasts a connection."""

    checked: bool = False
    repairing: bool = False
    confirmed_probe: int = 0
    failed_probe: int = 0
    patience: float = SILENCE_SECONDS
    """How long a page may take. It grows while a link that works is too slow for the next one."""
    downloads: dict[tuple[str, str], ModelDownload] = field(default_factory=dict)
    scrub_wanted: asyncio.Event = field(default_factory=asyncio.Event)


class Follower:
    def __init__(self, edge: Edge, stub: "SyncAsyncStub", progress: Progress, uploader: Uploader) -> None:
        self._edge, self._stub, self._progress, self._uploader = edge, stub, progress, uploader
        self._news, self._applied = uploader.progressed, asyncio.Event()
        self._to_check: asyncio.Queue[tuple[Snapshot, bytes, int]] = asyncio.Queue(maxsize=1)
        self._page_bytes, self._fetching = FIRST_PAGE_BYTES, True
        self._unconfirmed: list[tuple[int, Marks]] = []
        """Probes at which the cache was right, and the records that must be uploaded before each counts."""
        self._least_lag = math.inf

    async def run(self) -> None:
        call = self._stub.Follow()
        try:
            await until_first(self._report(call), self._follow(call), self._prepare(), self._check())
        finally:
            call.cancel()
            while not self._to_check.empty():
                self._to_check.get_nowait()[0].close()

    async def _report(self, call: "grpc.aio.StreamStreamCall[Report, Page]") -> None:
        with suppress(asyncio.InvalidStateError):
            while True:
                await call.write(self._status())
                await wait_for(self._news, REPORT_SECONDS)
        # The call has ended; `_follow` will raise the reason.
        await asyncio.Future()

    def _status(self) -> Report:
        edge, progress, state = self._edge, self._progress, self._edge.cache.state
        reading, busy = edge.read_clock(), time.monotonic() - edge.journal.appended_at < BUSY_SECONDS
        while self._unconfirmed and edge.outbox.has(self._unconfirmed[0][1]):
            progress.confirmed_probe, _ = self._unconfirmed.pop(0)
        return Report(
            cursor=state.cursor,
            incarnation=edge.journal.live.id,
            records_waiting=edge.outbox.waiting(),
            time=reading.wall,
            version=__version__,
            problems=[problem[:500] for problem in edge.problems()],
            ready=progress.checked and self._is_prepared() and not edge.journal.failure,
            confirmed_probe=progress.confirmed_probe,
            failed_probe=progress.failed_probe,
            scrubbed=edge.cache.scrubbed_up_to(),
            witnessed=edge.witness.latest(),
            page_bytes=min(self._page_bytes, BUSY_PAGE_BYTES) if busy else self._page_bytes,
            cache_age_seconds=edge.clock.cache_age(edge.cache.freshness, reading),
            extension_seconds=edge.clock.extension_left(),
        )

    def _is_prepared(self) -> bool:
        return not self._fetching and self._edge.matchers.is_prepared()

    async def _follow(self, call: "grpc.aio.StreamStreamCall[Report, Page]") -> None:
        progress, first = self._progress, True
        while True:
            asked, patience = time.monotonic(), progress.patience
            try:
                async with asyncio.timeout(patience):
                    page = await call.read()
            except TimeoutError:
                # It has only just answered our greeting, so more likely the page is large than the link dead.
                progress.patience = min(2 * patience, LONGEST_PATIENCE_SECONDS) if first else SILENCE_SECONDS
                raise Unreachable(f"the controller has been silent for {patience:g} s") from None
            if not isinstance(page, Page):
                raise Unreachable("the controller ended the stream")
            first = False
            if page.caught_up:
                progress.patience = SILENCE_SECONDS
            if not page.caught_up and time.monotonic() - asked < 1:
                # As large as the link carries in a second or two, so that a slow one is not taken for dead.
                self._page_bytes = max(self._page_bytes, min(2 * page.ByteSize(), LARGEST_PAGE_BYTES))
            await self._take(page)

    async def _take(self, page: Page) -> None:
        edge, cache = self._edge, self._edge.cache
        lag = edge.clock.running() - page.time / times.SECOND
        self._least_lag = min(self._least_lag, lag)
        if page.caught_up and lag > self._least_lag + LONGEST_LAG_SECONDS:
            # Held up in the network, or while this host slept: "you are current" is old news.
            raise Unreachable("the controller's messages are arriving late")
        edge.clock.heard(page.time)
        if page.cursor != cache.state.cursor or (page.caught_up and cache.state.pass_open):
            await self._apply(page)
        if page.caught_up:
            cache.freshness = edge.clock.fresh()
        if page.HasField("checkpoint"):
            with suppress(StorageError):
                await asyncio.to_thread(edge.witness.consider, page)
        if page.digest:
            # A later probe answers for an earlier one that is still waiting.
            if self._to_check.full():
                self._to_check.get_nowait()[0].close()
            self._to_check.put_nowait(
                (await self._for_probe(page.probe, lambda: Snapshot(cache)), page.digest, page.probe)
            )

    async def _apply(self, page: Page) -> None:
        edge, cache = self._edge, self._edge.cache
        complete = page.cursor.policy and page.cursor.denials == page.cursor.head
        # A new cache holds nothing older than this moment, so it can answer for each person as they arrive.
        first = complete and not cache.freshness.controller_time
        try:
            await _uncancellable(apply_page, edge, page, bool(first or page.caught_up))
        except CacheDamaged:
            raise
        except StorageError as error:
            edge.troubles["disk"] = str(error)
            raise
        edge.troubles.pop("disk", None)
        if page.units or page.denials or page.dropped or page.HasField("policy"):
            log(
                "page_applied",
                revision=page.cursor.subjects,
                people=len(page.units),
                denials=len(page.denials),
            )
        self._fetching |= bool(edge.matchers.missing_models())
        if cache.state.scrub_due:
            self._progress.scrub_wanted.set()
        self._applied.set()
        self._news.set()

    async def _prepare(self) -> None:
        edge = self._edge
        while True:
            while missing := edge.matchers.missing_models():
                await self._fetch(missing[0])
            self._fetching = False
            if not edge.matchers.is_prepared():
                await asyncio.to_thread(edge.matchers.prepare)
            self._news.set()
            await self._applied.wait()
            self._applied.clear()

    async def _fetch(self, model: ModelInfo) -> None:
        download = self._progress.downloads.setdefault((model.matcher, model.version), ModelDownload(model))
        while wanted := download.wanted():
            download.add(await self._stub.ReadModel(wanted))
        del self._progress.downloads[model.matcher, model.version]
        try:
            await asyncio.to_thread(self._edge.matchers.install, model, download.checked())
        except OSError as error:
            self._edge.troubles["disk"] = f"cannot store the {model.matcher} model: {error.strerror}"
            raise StorageError(self._edge.troubles["disk"]) from error

    async def _check(self) -> None:
        edge, progress = self._edge, self._progress
        while True:
            snapshot, digest, probe = await self._to_check.get()
            marks = edge.outbox.marks()
            self._uploader.hurry()
            await self._for_probe(probe, partial(snapshot.check, digest))
            progress.checked, progress.repairing = True, False
            edge.troubles.pop("cache", None)
            self._unconfirmed.append((probe, marks))
            self._news.set()

    async def _for_probe(self, probe: int, work: Callable[[], T]) -> T:
        try:
            return await asyncio.to_thread(work)
        except CacheDamaged:
            self._progress.failed_probe = probe
            raise


def apply_page(edge: Edge, page: Page, fresh: bool) -> None:
    edge.cache.apply(page, edge.clock.fresh() if fresh else None)
    denials = (Denial.FromString(signed.payload) for signed in page.denials)
    if erased := [denial.target for denial in denials if denial.kind == Denial.ERASE]:
        edge.matchers.pool.forget_templates()
        with suppress(StorageError):
            edge.journal.forget(erased)


async def _uncancellable(work: Callable[..., None], *arguments: object) -> None:
    """The next connection must not start from a cursor that a page in another thread is about to move."""
    task = asyncio.ensure_future(asyncio.to_thread(work, *arguments))
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.gather(task, return_exceptions=True)
        raise
