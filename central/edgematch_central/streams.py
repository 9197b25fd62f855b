"""Open streams to edges, and the one view of the database's head that wakes them all.

A notification only hurries things: the head is read every second regardless, and a heartbeat says
"caught up" only against a head that was just read.
"""

import asyncio
import time
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from cachetools import LRUCache
from sqlalchemy import select

from edgematch import times
from edgematch.audit.merkle import consistency_path
from edgematch.errors import BadInput, EdgematchError, NotAllowed, StorageError
from edgematch.sealing import BrokenSeal
from edgematch.serving import Context, log, until_first, wait_for
from edgematch.v1.log_pb2 import Checkpoint
from edgematch.v1.state_pb2 import Cursor, Policy, Scope, Signed
from edgematch.v1.sync_pb2 import Page, Report
from edgematch_central import feed
from edgematch_central.controller import Controller
from edgematch_central.log.queries import subtree_roots
from edgematch_central.presence import SILENCE_SECONDS, Attendance
from edgematch_central.registry import damage, edges, policies
from edgematch_central.registry.edges import Edge
from edgematch_central.storage import tables
from edgematch_central.storage.store import State, read_state

HEARTBEAT_SECONDS = 2.0
POLL_SECONDS = 1.0
STALE_HEAD_SECONDS = 5.0
DIGEST_SECONDS = times.HOUR
PAGES_AT_ONCE = 4
# Shared out among the edges that are behind, so that a whole new fleet cannot exhaust memory.
PAGE_BYTES_IN_FLIGHT = 2**26

T = TypeVar("T")


class Head(NamedTuple):
    state: State
    policy: Policy
    edges: dict[bytes, Edge]
    scopes: dict[bytes, Scope]
    read_at: float

    def version(self) -> tuple[int, int, int]:
        return self.state.revision, self.state.edges_version, self.state.probe


class Streams:
    def __init__(self, central: Controller, attendance: Attendance) -> None:
        self._central, self._attendance = central, attendance
        self.head = self._read_head(None)
        self._changed, self._reading = asyncio.Event(), asyncio.Lock()
        self._open: dict[bytes, list[_Stream]] = {}
        self._under_way: dict[Hashable, asyncio.Task[Any]] = {}
        self._catching_up: set[_Stream] = set()
        self._closed = False
        self._building = asyncio.Semaphore(PAGES_AT_ONCE)
        self._proofs: LRUCache[tuple[int, bytes], list[bytes]] = LRUCache(256)
        self._digests: dict[tuple[bytes, bytes], bytes] = {}
        loop = asyncio.get_running_loop()
        central.store.on_change = lambda: loop.call_soon_threadsafe(self._changed.set)

    async def watch(self) -> None:
        await until_first(
            self._poll(), self._central.store.database.listen(self._changed.set), self._end_superseded()
        )

    async def _end_superseded(self) -> None:
        """A host that is still alive will greet again, and so be found out as a clone, at any replica."""
        while True:
            await asyncio.sleep(HEARTBEAT_SECONDS)
            streams = [stream for each in self._open.values() for stream in each]
            with suppress(StorageError):
                current = await asyncio.to_thread(self._incarnations) if streams else {}
                for stream in streams:
                    if (
                        current.get(stream.edge.serial, stream.report.incarnation)
                        != stream.report.incarnation
                    ):
                        stream.end(BadInput("another host has used this edge's certificate"))

    def _incarnations(self) -> dict[bytes, bytes | None]:
        columns = tables.edges.c
        with self._central.store.read() as connection:
            return dict(
                connection.execute(select(columns.serial, columns.incarnation).where(~columns.cloned)).all()
            )

    async def _poll(self) -> None:
        while True:
            await wait_for(self._changed, POLL_SECONDS)
            try:
                await self.refresh()
            except StorageError as error:
                log("head_unreadable", cause=str(error))

    async def refresh(self) -> None:
        asked_at = time.monotonic()
        async with self._reading:
            if self.head.read_at > asked_at:
                return
            before, self.head = self.head, await asyncio.to_thread(self._read_head, self.head)
        if self.head.version() != before.version():
            for streams in self._open.values():
                for stream in streams:
                    stream.notice(self.head)

    def _read_head(self, last: Head | None) -> Head:
        read_at = time.monotonic()
        with self._central.store.read() as connection:
            state = read_state(connection)
            if last and _same_scopes(last.state, state):
                return last._replace(state=state, read_at=read_at)
            everyone = {edge.serial: edge for edge in edges.where(connection)}
            return Head(state, policies.load(connection), everyone, {}, read_at)

    async def follow(self, edge: Edge, first: Report, context: Context) -> None:
        if self.head.edges.get(edge.serial) != edge or first.cursor.head > self.head.state.revision:
            await self.refresh()
        if self._closed:
            raise EdgematchError("the controller is stopping")
        stream, others = _Stream(edge, first), self._open.setdefault(edge.serial, [])
        for other in others if not edge.cloned else ():
            # Usually it is this edge's last connection, which has not timed out yet.
            other.end(BadInput("another connection has this edge's certificate"))
        self._attendance.heard(edge.serial, first)
        others.append(stream)
        log("edge_connected", edge=edge.name)
        try:
            await until_first(
                self._listen(stream, context), self._send(stream, context), stream.until_ended()
            )
        finally:
            others.remove(stream)
            self._catching_up.discard(stream)
            if not others:
                self._attendance.left(edge.serial)
            log("edge_disconnected", edge=edge.name)

    def close(self) -> None:
        self._closed = True
        for streams in self._open.values():
            for stream in streams:
                stream.end(EdgematchError("the controller is stopping"))

    async def _listen(self, stream: "_Stream", context: Context) -> None:
        while (report := await next_report(context)) is not None:
            self._attendance.heard(stream.edge.serial, report)
            stream.report = report

    async def _send(self, stream: "_Stream", context: Context) -> None:
        cursor, probe, digest_at, noted = stream.report.cursor, None, 0.0, False
        while True:
            stream.woken.clear()
            self._catching_up.add(stream)
            head = self.head
            if time.monotonic() - head.read_at > STALE_HEAD_SECONDS:
                await self.refresh()
                continue
            scope = _scope(head, stream.edge.serial)
            with_digest = probe != head.state.probe or time.monotonic() - digest_at > DIGEST_SECONDS
            page = await self._next_page(head, cursor, scope, stream.report.page_bytes, with_digest)
            if page is None:
                await self.refresh()
                continue
            if page.digest:
                probe, digest_at = page.probe, time.monotonic()
            await self._add_checkpoint(page, stream.report)
            cursor, page.time = Cursor.FromString(page.cursor.SerializeToString()), times.now()
            noted &= not self._attendance.sending(stream.edge.serial, cursor)
            if page.units and not noted:
                # Before they leave, so that even after a crash `edge revoke` can say who was sent.
                with suppress(StorageError):
                    await asyncio.to_thread(self._attendance.save)
                noted = True
            await context.write(page)
            if page.caught_up or (scope is None and cursor.denials == cursor.head):
                del page
                self._catching_up.discard(stream)
                await wait_for(stream.woken, HEARTBEAT_SECONDS)

    async def _next_page(
        self, head: Head, cursor: Cursor, scope: Scope | None, budget: int, with_digest: bool
    ) -> Page | None:
        """None if the head is out of date in a way that could change the scope."""
        if cursor.subjects >= head.state.revision and cursor.scope == scope and not with_digest:
            return Page(cursor=cursor, caught_up=True)
        share = PAGE_BYTES_IN_FLIGHT >> len(self._catching_up).bit_length()
        budget = max(min(budget, share, feed.LARGEST_PAGE_BYTES), feed.SMALLEST_PAGE_BYTES)
        place = (
            cursor.SerializeToString(),
            scope and scope.SerializeToString(),
            budget,
            with_digest,
            head.version(),
        )
        try:
            shared = await self._once(place, lambda: self._build(head, cursor, scope, budget, with_digest))
        except BrokenSeal:
            # One altered row must not stop the feed, and the suspensions behind it, for good.
            await self._once("damage", lambda: damage.set_aside(self._central))
            return None
        return None if shared is None else Page.FromString(shared)

    def _build(
        self, head: Head, cursor: Cursor, scope: Scope | None, budget: int, with_digest: bool
    ) -> bytes | None:
        with self._central.store.read() as connection:
            state = read_state(connection)
            if not _same_scopes(head.state, state):
                return None
            page = feed.build_page(self._central, connection, state, cursor, scope, budget)
            if with_digest and page.caught_up and scope is not None:
                name = state.mark, scope.SerializeToString()
                digest = self._digests.get(name) or feed.digest_of(connection, scope)
                self._digests = {
                    each: kept for each, kept in self._digests.items() if each[0] == state.mark
                } | {name: digest}
                page.digest, page.probe = digest, state.probe
            return page.SerializeToString()

    async def _add_checkpoint(self, page: Page, report: Report) -> None:
        state = self.head.state
        ours, new = Signed.FromString(state.checkpoint), state.last_checkpoint()
        if ours in report.witnessed:
            return
        theirs = (Checkpoint.FromString(signed.payload) for signed in report.witnessed)
        old = next((each for each in theirs if each.epoch == new.epoch), Checkpoint())
        page.checkpoint.CopyFrom(ours)
        page.proof_from = old.size
        if 0 < page.proof_from < new.size:
            name = page.proof_from, state.checkpoint
            if name not in self._proofs:
                self._proofs[name] = await self._once(name, lambda: self._prove(old.size, new.size))
            page.proof.extend(self._proofs[name])

    def _prove(self, old_size: int, size: int) -> list[bytes]:
        try:
            with self._central.store.read() as connection:
                return subtree_roots(connection, consistency_path(old_size, size))
        except StorageError:
            # The edge will object to the missing proof; suspensions must still reach it.
            return []

    async def _once(self, name: Hashable, work: Callable[[], T]) -> T:
        """Do the work in a thread, once for all the streams that want it at the same moment."""

        async def run() -> T:
            try:
                async with self._building:
                    return await asyncio.to_thread(work)
            finally:
                del self._under_way[name]

        if name not in self._under_way:
            self._under_way[name] = asyncio.create_task(run())
        result: T = await asyncio.shield(self._under_way[name])
        return result


class _Stream:
    def __init__(self, edge: Edge, report: Report) -> None:
        self.edge, self.report = edge, report
        self.woken = asyncio.Event()
        self._ended: asyncio.Future[EdgematchError] = asyncio.get_running_loop().create_future()

    def notice(self, head: Head) -> None:
        before, self.edge = self.edge, head.edges[self.edge.serial]
        if self.edge.state not in edges.IN_SERVICE:
            self.end(NotAllowed(f"this edge is {self.edge.state}"))
        elif before.cloned and not self.edge.cloned:
            self.end(BadInput("greet again, to show that the copy is gone"))
        self.woken.set()

    def end(self, cause: EdgematchError) -> None:
        if not self._ended.done():
            self._ended.set_result(cause)

    async def until_ended(self) -> None:
        raise await self._ended


async def next_report(context: Context) -> Report | None:
    try:
        async with asyncio.timeout(SILENCE_SECONDS):
            report = await context.read()
    except TimeoutError:
        return None
    return report if isinstance(report, Report) else None


def _same_scopes(one: State, other: State) -> bool:
    return (one.policy_revision, one.edges_version) == (other.policy_revision, other.edges_version)


def _scope(head: Head, serial: bytes) -> Scope | None:
    edge = head.edges[serial]
    if edge.state not in edges.IN_SERVICE:
        raise NotAllowed(f"this edge is {edge.state}")
    if edge.state == edges.UNAPPROVED:
        return None
    if serial not in head.scopes:
        head.scopes[serial] = edge.scope(head.policy)
    return head.scopes[serial]
