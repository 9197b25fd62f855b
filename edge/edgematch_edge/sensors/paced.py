"""Sensors that make attempts at a steady rate: simulated people, and a list of files."""

import asyncio
import itertools
import random
import time
from collections.abc import AsyncGenerator, Iterator
from pathlib import Path

from edgematch import times
from edgematch.corpus import Row, read_list
from edgematch.errors import BadInput
from edgematch.names import check_id
from edgematch.samples import FACE, SIGNATURE, read_sample
from edgematch.v1.edge_pb2 import Answer, Sample, VerifyRequest
from edgematch_edge.sensors import cast
from edgematch_edge.settings import ReplaySettings, SimulatedSettings


async def paced(
    requests: Iterator[VerifyRequest], per_second: float
) -> AsyncGenerator[VerifyRequest, Answer]:
    """One at a time. Time that is lost is not made up in a burst."""
    due = time.monotonic()
    while (request := await asyncio.to_thread(next, requests, None)) is not None:
        await asyncio.sleep(due - time.monotonic())
        yield request
        due = max(due + 1 / per_second, time.monotonic())


def simulated(settings: SimulatedSettings, edge: str) -> Iterator[VerifyRequest]:
    kind = FACE if settings.kind == "simulated-camera" else SIGNATURE
    choices = random.Random(f"{settings.seed} {edge}")
    # Numbered by the clock, or every signature after a restart would be a replay.
    for attempt in itertools.islice(itertools.count(times.now()), settings.attempts):
        number = choices.randint(1, settings.people)
        if choices.random() < settings.impostors:
            data = cast.impostor(kind, number, attempt)
        else:
            data = cast.genuine(kind, number, attempt, settings.day)
        yield VerifyRequest(subject=cast.subject_id(number), samples=[Sample(kind=kind, data=data)])


def replayed(settings: ReplaySettings, folder: Path) -> Iterator[VerifyRequest]:
    path = folder / settings.list
    rows = read_list(path)
    for row in rows:
        check_id(row.subject)
        if not row.file.is_file():
            raise BadInput(f"{path}: there is no file {row.file}")
    numbered = enumerate(rows, 1)
    # Unlike a generator, this goes on with the next row after one has failed.
    return itertools.starmap(_request, itertools.cycle(numbered) if settings.repeat else numbered)


def _request(number: int, row: Row) -> VerifyRequest:
    try:
        data = read_sample(row.file).data
    except BadInput:
        # This is logged, and a file's path often holds a person's id.
        raise BadInput(f"the file of row {number} cannot be read, or is too large") from None
    return VerifyRequest(subject=row.subject, samples=[Sample(data=data)])
