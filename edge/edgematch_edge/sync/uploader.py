"""Sends the journal up, a batch at a time, for as long as the link lasts."""

import asyncio
import time
from typing import TYPE_CHECKING

from edgematch.audit.chain import MAX_BATCH_RECORDS
from edgematch.errors import BadInput, StorageError
from edgematch.rpc import calling
from edgematch.serving import log, wait_for
from edgematch_edge.edge import Edge

if TYPE_CHECKING:
    from edgematch.v1.sync_pb2_grpc import SyncAsyncStub

# Small, because on a slow link a batch holds up the reports that keep the stream alive.
FIRST_BATCH_RECORDS = 32
# Decisions that come close together share a signature and a commit at the controller.
LINGER_SECONDS = 0.1
RETRY_SECONDS = 1


class Uploader:
    def __init__(self, edge: Edge) -> None:
        self._edge = edge
        self.progressed = asyncio.Event()
        self._appended, self._hurried, self._idle = asyncio.Event(), asyncio.Event(), False
        self._loop = asyncio.get_running_loop()
        edge.journal.on_append = self._wake

    def _wake(self) -> None:
        # Only the first record after a pause need disturb the event loop.
        if self._idle:
            self._idle = False
            self._loop.call_soon_threadsafe(self._appended.set)

    def hurry(self) -> None:
        self._hurried.set()

    async def run(self, stub: "SyncAsyncStub") -> None:
        outbox, most = self._edge.outbox, FIRST_BATCH_RECORDS
        while True:
            started = time.monotonic()
            try:
                sent = await self._send(stub, most)
            except (StorageError, BadInput) as error:
                if "upload" not in self._edge.troubles:
                    log("upload_failed", cause=str(error))
                self._edge.troubles["upload"] = f"cannot upload its journal: {error}"
                await asyncio.sleep(RETRY_SECONDS)
                continue
            self._edge.troubles.pop("upload", None)
            self.progressed.set()
            if sent == most:
                # As large as the link carries in about a second, so that heartbeats get through.
                most = (
                    min(2 * most, MAX_BATCH_RECORDS) if time.monotonic() - started < 1 else max(most // 2, 10)
                )
                continue
            self._appended.clear()
            self._idle = True
            if not outbox.waiting():
                await self._appended.wait()
            await wait_for(self._hurried, LINGER_SECONDS)

    async def _send(self, stub: "SyncAsyncStub", most: int) -> int:
        batch = await asyncio.to_thread(self._edge.outbox.next_batch, most)
        if batch is None:
            return 0
        with calling("the controller"):
            self._edge.outbox.acknowledge(await stub.Upload(batch))
        return len(batch.records)
