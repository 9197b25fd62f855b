"""Reading the log as it grows, from a cursor that survives restarts and notices a restore."""

import time
from collections.abc import Iterator

from edgematch.audit.records import Logged
from edgematch.errors import BadInput, Unreachable
from edgematch.operator_client import Operator
from edgematch.v1.admin_pb2 import LogQuery

POLL_SECONDS = 0.1


def start_after(operator: Operator, cursor: str) -> int:
    position, _, transaction = cursor.strip().partition(":")
    if not position.isdecimal() or not transaction or len(position) > 18:
        raise BadInput(f"{cursor!r} is not a cursor that `audit list` printed")
    if _cursor_at(operator, int(position)) != cursor.strip():
        raise BadInput(
            "the log no longer has the record at that cursor: the controller was restored; use --since"
        )
    return int(position) + 1


def _cursor_at(operator: Operator, position: int) -> str | None:
    rows = operator.log_rows(LogQuery(start=position, end=position + 1))
    return next((Logged.of(row).cursor for row in rows), None)


def follow(operator: Operator, query: LogQuery) -> Iterator[Logged]:
    """Never ends; it waits out a controller that is away, once it has been reached."""
    query, reached, read_through = LogQuery.FromString(query.SerializeToString()), False, None
    while True:
        try:
            if read_through:
                start_after(operator, read_through)
            for page in operator.log_pages(query):
                reached = True
                yield from map(Logged.of, page.rows)
                moved, query.start = page.start != query.start, page.start
                if query.start and (moved or not read_through):
                    read_through = _cursor_at(operator, query.start - 1)
        except Unreachable:
            if not reached:
                raise
            time.sleep(1)
        time.sleep(POLL_SECONDS)
