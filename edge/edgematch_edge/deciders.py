"""The threads that decide. They are the decisions' own, so that none queues behind sync."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any, ParamSpec, TypeVar

THREADS = 8
# Even an edge that is never idle must go on syncing.
_LONGEST_WAIT_SECONDS, _REPLY_SECONDS = 0.02, 0.001

Arguments = ParamSpec("Arguments")
Request = TypeVar("Request")
Reply = TypeVar("Reply")


class Deciders(ThreadPoolExecutor):
    def __init__(self) -> None:
        super().__init__(THREADS, "deciding")
        self._job = threading.local()
        self._under_way: set[Future[Any]] = set()

    def submit(
        self, fn: Callable[Arguments, Reply], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Reply]:
        asked_at = time.monotonic()

        def job() -> Reply:
            self._job.asked_at = asked_at
            return fn(*args, **kwargs)

        future = super().submit(job)
        self._under_way.add(future)
        future.add_done_callback(self._under_way.discard)
        return future

    def give_way(self) -> None:
        """For bulk work to call every millisecond or so: it would fight a decision for the interpreter."""
        if self._under_way:
            wait(self._under_way.copy(), _LONGEST_WAIT_SECONDS)
            time.sleep(_REPLY_SECONDS)

    def waited(self) -> float:
        """Seconds since this thread's job was asked for, which a stalled disk or a queue can make many."""
        return time.monotonic() - float(self._job.asked_at)

    async def run(self, work: Callable[[Request], Reply], request: Request) -> Reply:
        return await asyncio.wrap_future(self.submit(work, request))
