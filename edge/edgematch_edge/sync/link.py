"""One outbound connection to the controller, made again whenever it ends."""

import asyncio
import random
import traceback
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from typing import TYPE_CHECKING, NoReturn, TypeVar

import grpc

from edgematch.decision.claim import Claim
from edgematch.errors import EdgematchError, NotAllowed, StorageError, Unreachable
from edgematch.rpc import CONTROLLER_OPTIONS, calling
from edgematch.serving import log, until_first
from edgematch.v1.state_pb2 import Signed
from edgematch.v1.sync_pb2 import Denials
from edgematch.v1.sync_pb2_grpc import SyncStub
from edgematch_edge.cache import CacheDamaged
from edgematch_edge.edge import Edge
from edgematch_edge.sync import greeting
from edgematch_edge.sync.follower import Follower, Progress
from edgematch_edge.sync.uploader import Uploader

if TYPE_CHECKING:
    from edgematch.v1.sync_pb2_grpc import SyncAsyncStub

CALL_SECONDS = 5
RETRY_SECONDS = 0.5, 1.5
REVOKED_RETRY_SECONDS = 60
DENIALS_PER_CALL = 250
WAITING_PROPOSALS = 64

Request = TypeVar("Request")
Reply = TypeVar("Reply")


class Link:
    def __init__(self, edge: Edge) -> None:
        self._edge, self._loop = edge, asyncio.get_running_loop()
        self._stub: SyncAsyncStub | None = None
        self._progress, self._uploader = Progress(), Uploader(edge)
        self.scrub_wanted = self._progress.scrub_wanted
        self._damage: asyncio.Queue[CacheDamaged] = asyncio.Queue()
        self._proposals: asyncio.Queue[tuple[Claim, str]] = asyncio.Queue()

    async def run(self) -> None:
        addresses, last_cause = self._edge.settings.controller, ""
        # A random start spreads a fleet over the replicas.
        turn = random.randrange(len(addresses))
        while True:
            address = addresses[turn % len(addresses)]
            try:
                await self._connect(address)
            except CacheDamaged as error:
                await self._repair(error)
            except EdgematchError as error:
                turn += 1
                if self._stub or type(error).__name__ != last_cause:
                    log("link_down", cause=str(error))
                last_cause = type(error).__name__
            except Exception:
                # Nothing that comes over the link may stop the edge deciding.
                log("link_failed", cause=traceback.format_exc())
            self._stub = None
            await asyncio.sleep(random.uniform(*RETRY_SECONDS) / len(addresses))

    async def _connect(self, address: str) -> None:
        edge = self._edge
        async with grpc.aio.secure_channel(address, edge.credentials, CONTROLLER_OPTIONS) as channel:
            with calling(f"the controller at {address}"):
                stub = SyncStub(channel)
                welcome = await stub.Greet(greeting.hello(edge), timeout=CALL_SECONDS)
                if not await asyncio.to_thread(greeting.heed, edge, welcome):
                    return
                if edge.revoked:
                    await self._hand_in(stub)
                await _return_denials(stub, greeting.denials_to_return(edge))
                self._stub = stub
                log("link_up", controller=address)
                follower = Follower(edge, stub, self._progress, self._uploader)
                await until_first(
                    follower.run(), self._uploader.run(stub), self._send_proposals(stub), self._await_damage()
                )

    async def _hand_in(self, stub: "SyncAsyncStub") -> NoReturn:
        """Out of service: tell a controller that has forgotten it, and upload if it will still listen."""
        with suppress(NotAllowed), calling("the controller"):
            await _return_denials(stub, greeting.denials_to_return(self._edge))
            await until_first(self._uploader.run(stub), asyncio.sleep(REVOKED_RETRY_SECONDS))
        await asyncio.sleep(REVOKED_RETRY_SECONDS)
        raise NotAllowed("this edge is out of service")

    async def _await_damage(self) -> NoReturn:
        raise await self._damage.get()

    async def _repair(self, damage: CacheDamaged) -> None:
        """Fetch everything again over what is here; if that has been tried, start from an empty file."""
        cache, progress = self._edge.cache, self._progress
        log("cache_damaged", cause=str(damage))
        self._edge.troubles["cache"] = f"the cache was damaged and is being repaired: {damage}"
        try:
            try:
                await asyncio.to_thread(cache.discard if progress.repairing else cache.start_over)
            except CacheDamaged:
                await asyncio.to_thread(cache.discard)
        except StorageError as error:
            log("repair_failed", cause=str(error))
        progress.repairing, progress.checked = True, False
        self._damage = asyncio.Queue()

    def report_soon(self) -> None:
        self._uploader.progressed.set()

    def request_repair(self, damage: CacheDamaged) -> None:
        """From any thread. It waits for a link, as until then a damaged cache is better than none."""

        def request() -> None:
            if self._damage.empty() and not self._progress.repairing:
                self._damage.put_nowait(damage)

        self._loop.call_soon_threadsafe(request)

    def propose(self, claim: Claim, transaction: str) -> None:
        """From any thread. Proposals are never stored, so one that cannot be sent now is dropped."""
        if self._stub and self._proposals.qsize() < WAITING_PROPOSALS:
            self._loop.call_soon_threadsafe(self._proposals.put_nowait, (claim, transaction))

    async def _send_proposals(self, stub: "SyncAsyncStub") -> None:
        while True:
            claim, transaction = await self._proposals.get()
            for proposal in await asyncio.to_thread(list, claim.proposals(transaction)):
                try:
                    with calling("the controller"):
                        await stub.ProposeUpdate(proposal)
                except EdgematchError as error:
                    log("proposal_refused", transaction=transaction, cause=str(error))

    def ask(
        self,
        method: Callable[["SyncAsyncStub"], "grpc.aio.UnaryUnaryMultiCallable[Request, Reply]"],
        request: Request,
        seconds: float = CALL_SECONDS,
    ) -> Reply:
        """Call the controller from a worker thread."""

        async def call() -> Reply:
            if self._stub is None:
                raise Unreachable("the link to the controller is down")
            try:
                with calling("the controller"):
                    return await method(self._stub)(request, timeout=seconds)
            except grpc.aio.UsageError:
                raise Unreachable("the link to the controller is down") from None

        try:
            return asyncio.run_coroutine_threadsafe(call(), self._loop).result()
        except CancelledError:
            raise Unreachable("the link to the controller went down") from None


async def _return_denials(stub: "SyncAsyncStub", denials: list[Signed]) -> None:
    for start in range(0, len(denials), DENIALS_PER_CALL):
        await stub.ReturnDenials(
            Denials(denials=denials[start : start + DENIALS_PER_CALL]), timeout=CALL_SECONDS
        )
