"""The edge's metrics, which still work when its link to the controller does not."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from edgematch.metrics import Gauges, serving_metrics
from edgematch.reasons import Reason
from edgematch_edge.edge import Edge
from edgematch_edge.verifier import Verifier

MEANINGS = {
    "journal_writable": "0 while the edge cannot write its journal, and so accepts nobody.",
    "records_waiting": "Records that the controller does not have yet.",
    "cache_age_seconds": "Time since the cache was known to be current.",
    "offline_limit_seconds": "The age of the cache at which the edge stops accepting.",
    "disk_free_bytes": "Free space in the edge's folder.",
    "problems": "How many things `sync status` would show as wrong here.",
}


@contextmanager
def serve(edge: Edge, verifier: Verifier) -> Iterator[None]:
    if not edge.settings.metrics:
        yield
        return
    from prometheus_client import Counter

    with serving_metrics(edge.settings.metrics, MEANINGS, partial(_gauges, edge)) as registry:
        decisions = Counter(
            "edgematch_decisions", "Decisions since the start.", ["reason"], registry=registry
        )
        # A series that first appears at 1 would hide its first decision from `increase`.
        for reason in Reason:
            decisions.labels(reason.value)
        verifier.listeners.append(lambda answer: decisions.labels(answer.reason).inc())
        yield


def _gauges(edge: Edge) -> Gauges:
    yield "journal_writable", {}, not edge.journal.failure
    yield "records_waiting", {}, edge.outbox.waiting()
    yield "disk_free_bytes", {}, shutil.disk_usage(edge.folder).free
    yield "problems", {}, len(list(edge.problems()))
    if (age := edge.clock.cache_age(edge.cache.freshness, edge.read_clock())) is not None:
        yield "cache_age_seconds", {}, age
        yield "offline_limit_seconds", {}, edge.cache.state.policy.offline_limit_seconds
