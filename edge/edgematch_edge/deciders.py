"""The threads that decide. They are the decisions' own, so that none queues behind sync."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import ParamSpec, TypeVar

THREADS = 8

Arguments = ParamSpec("Arguments")
Request = TypeVar("Request")
Reply = TypeVar("Reply")


class Deciders(ThreadPoolExecutor):
    def __init__(self) -> None:
        super().__init__(THREADS, "deciding")
        self._job = threading.local()

    def submit(
        self, fn: Callable[Arguments, Reply], /, *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Future[Reply]:
        asked_at = time.monotonic()

        def job() -> Reply:
            self._job.asked_at = asked_at
            return fn(*args, **kwargs)

        return super().submit(job)

    def waited(self) -> float:
        """Seconds since this thread's job was asked for, which a stalled disk or a queue can make many."""
        return time.monotonic() - float(self._job.asked_at)

    async def run(self, work: Callable[[Request], Reply], request: Request) -> Reply:
        return await asyncio.wrap_future(self.submit(work, request))
