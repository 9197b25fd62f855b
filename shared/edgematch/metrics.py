"""Prometheus metrics. Nothing listens unless an address is configured."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING

from edgematch.errors import BadInput

if TYPE_CHECKING:
    from prometheus_client import CollectorRegistry, Metric

Gauges = Iterable[tuple[str, Mapping[str, str], float]]
"""Each one's name, labels and value."""


class _AtEachScrape:
    def __init__(self, meanings: Mapping[str, str], read: Callable[[], Gauges]) -> None:
        self._meanings, self._read = meanings, read

    def collect(self) -> Iterable["Metric"]:
        from prometheus_client import Metric

        families = {
            name: Metric(f"edgematch_{name}", meaning, "gauge") for name, meaning in self._meanings.items()
        }
        for name, labels, value in self._read():
            families[name].add_sample(f"edgematch_{name}", dict(labels), value)
        return families.values()


@contextmanager
def serving_metrics(
    address: str, meanings: Mapping[str, str], read: Callable[[], Gauges]
) -> Iterator["CollectorRegistry"]:
    """Serves the gauges that `read` gives, and whatever is added to the registry."""
    from prometheus_client import CollectorRegistry, ProcessCollector, start_http_server

    registry, (host, _, port) = CollectorRegistry(), address.rpartition(":")
    ProcessCollector(registry=registry)
    registry.register(_AtEachScrape(meanings, read))
    try:
        server, _ = start_http_server(int(port), host.strip("[]"), registry)
    except OSError as error:
        raise BadInput(f"cannot serve metrics on {address}: {error.strerror}") from None
    try:
        yield registry
    finally:
        server.shutdown()
        server.server_close()
