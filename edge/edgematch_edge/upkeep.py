"""The edge's chores. None needs the link, and each tries again if the disk lets it down."""

import asyncio
import shutil
import time
from contextlib import suppress

from edgematch import times
from edgematch.errors import StorageError
from edgematch.serving import Health, log, wait_for
from edgematch_edge.cache import CacheDamaged
from edgematch_edge.edge import Edge
from edgematch_edge.retries import KEPT_SECONDS
from edgematch_edge.sync.link import Link

SAVE_SECONDS = 30
LOW_DISK_BYTES = 100 * 2**20
REST_PER_WORK = 4


async def keep_house(edge: Edge, link: Link, health: Health) -> None:
    saved_at = time.monotonic()
    while True:
        await asyncio.sleep(1)
        # A crash may cost the cache this much of its freshness, so a short limit saves more often.
        interval = min(SAVE_SECONDS, edge.cache.state.policy.offline_limit_seconds / 10 or SAVE_SECONDS)
        if edge.journal.failure or time.monotonic() - saved_at >= interval:
            saved_at = time.monotonic()
            try:
                await asyncio.to_thread(_tidy, edge)
            except CacheDamaged as error:
                link.request_repair(error)
            except StorageError as error:
                if not edge.journal.failure:
                    log("upkeep_failed", cause=str(error))
        await health.set(not edge.journal.failure and not edge.revoked)


def _tidy(edge: Edge) -> None:
    free = shutil.disk_usage(edge.folder).free
    edge.troubles["space"] = f"only {free >> 20} MiB of disk is free" if free < LOW_DISK_BYTES else ""
    # Deleting comes first, as it may be what makes room.
    kept = max(edge.settings.journal_retention_days * times.DAY, KEPT_SECONDS)
    with suppress(StorageError):
        while edge.outbox.prune(edge.clock.running() - kept):
            time.sleep(0.01)
    save(edge)


def save(edge: Edge) -> None:
    edge.save()
    if edge.cache.freshness != edge.cache.state.freshness:
        edge.cache.save_freshness()


async def scrub(edge: Edge, link: Link) -> None:
    while True:
        await wait_for(link.scrub_wanted, 1)
        if edge.cache.state.scrub_due:
            started = time.monotonic()
            try:
                if await asyncio.to_thread(edge.cache.scrub):
                    log("scrubbed")
                    link.report_soon()
            except CacheDamaged as error:
                link.request_repair(error)
            except StorageError as error:
                edge.troubles["scrub"] = f"cannot finish an erasure: {error}"
            else:
                edge.troubles.pop("scrub", None)
            await asyncio.sleep(REST_PER_WORK * (time.monotonic() - started))
