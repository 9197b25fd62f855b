"""A decision on its way to an output."""

import time
from typing import NamedTuple, Protocol

from edgematch import times
from edgematch.errors import EdgematchError
from edgematch.reasons import Reason
from edgematch.v1.edge_pb2 import Answer


class OutputFailed(EdgematchError):
    """Its message is logged, so it names nobody."""


class Event(NamedTuple):
    answer: Answer
    edge: str
    time: int
    expiry_time: int
    deadline: float
    """The same moment by the monotonic clock."""

    def seconds_left(self) -> float:
        """Raises if there are none."""
        if (left := self.deadline - time.monotonic()) <= 0:
            raise OutputFailed("dropped a decision on which it was too late to act")
        return left

    def fields(self) -> dict[str, str | bool]:
        answer = self.answer
        return {
            "transaction": answer.transaction,
            "edge": self.edge,
            "accepted": answer.accepted,
            "reason": answer.reason,
            # What was typed for an unknown id may be anything, such as a PIN in the wrong field.
            "subject": "" if answer.reason == Reason.UNKNOWN_SUBJECT else answer.subject,
            "name": answer.name,
            "time": times.iso(self.time),
            "expiry_time": times.iso(self.expiry_time),
        }


class Action(Protocol):
    """Its methods block, in the output's own threads, and raise `OutputFailed`."""

    threads: int

    def act(self, event: Event) -> None: ...

    def tend(self) -> bool:
        """Called while there is nothing to do. Returns whether the output is now known to work."""
