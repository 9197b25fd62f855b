"""What happens on a decision. Each output has its own queue and threads, so it holds nothing else up.

An output acts on a decision once, within a few seconds of the attempt, or not at all.
"""

import queue
import threading
import time
from collections.abc import Callable

from edgematch import times
from edgematch.errors import require_extra
from edgematch.serving import log
from edgematch.v1.edge_pb2 import Answer
from edgematch_edge.edge import Edge
from edgematch_edge.outputs.command import Command
from edgematch_edge.outputs.event import Action, Event
from edgematch_edge.settings import AnyOutput, CommandSettings
from edgematch_edge.troubles import cause_of, naming

WAITING_EVENTS = 1000
TEND_SECONDS = 1
STOP_SECONDS = 12


class Outputs:
    def __init__(self, edge: Edge, waited: Callable[[], float]) -> None:
        """Raises if one could never work. `waited` tells a deciding thread how old its request is."""
        self._waited = waited
        self._outputs: list[_Output] = []
        for number, settings in enumerate(edge.settings.output, 1):
            name = f"output {number} ({settings.kind})"
            with naming(name):
                self._outputs.append(_Output(name, settings, _open(settings, edge), edge))

    def tell(self, answer: Answer) -> None:
        now, waited = times.now(), self._waited()
        for output in self._outputs:
            output.offer(answer, now, waited)

    def close(self) -> None:
        """Let what has begun come to its end: a script that is cut short may leave a door open."""
        deadline = time.monotonic() + STOP_SECONDS
        for output in self._outputs:
            output.close(deadline)


def _open(settings: AnyOutput, edge: Edge) -> Action:
    if isinstance(settings, CommandSettings):
        return Command(settings, edge.folder)
    require_extra("site", "paho")
    from edgematch_edge.outputs.mqtt import Mqtt

    return Mqtt(settings, edge.folder, edge.identity.name)


class _Output:
    def __init__(self, name: str, settings: AnyOutput, action: Action, edge: Edge) -> None:
        self._name, self._settings, self._action, self._edge = name, settings, action, edge
        self._events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        self._threads = [threading.Thread(target=self._work, daemon=True) for _ in range(action.threads)]
        for thread in self._threads:
            thread.start()

    def offer(self, answer: Answer, now: int, waited: float) -> None:
        if self._settings.on not in ("all", "accept" if answer.accepted else "reject"):
            return
        left = self._settings.within_seconds - waited
        expiry = now + round(left * times.SECOND)
        event = Event(answer, self._edge.identity.name, now, expiry, time.monotonic() + left)
        if self._events.qsize() < WAITING_EVENTS:
            self._events.put(event)
        else:
            self._report("dropped a decision, as too many are waiting", event)

    def _work(self) -> None:
        self._attempt(None)
        while True:
            try:
                if (event := self._events.get(timeout=TEND_SECONDS)) is None:
                    return
            except queue.Empty:
                event = None
            self._attempt(event)

    def _attempt(self, event: Event | None) -> None:
        try:
            if event:
                event.seconds_left()
                self._action.act(event)
            if event or self._action.tend():
                self._edge.troubles.pop(self._name, None)
        except Exception as error:
            self._report(cause_of(error), event)

    def _report(self, cause: str, event: Event | None) -> None:
        trouble = f"{self._name}: {cause}"
        before, self._edge.troubles[self._name] = self._edge.troubles.get(self._name), trouble
        if event or trouble != before:
            log(
                "output_failed",
                output=self._name,
                cause=cause,
                transaction=event and event.answer.transaction,
            )

    def close(self, deadline: float) -> None:
        for _ in self._threads:
            self._events.put(None)
        for thread in self._threads:
            thread.join(max(0, deadline - time.monotonic()))
