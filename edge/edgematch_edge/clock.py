"""Time at an edge, whose wall clock may be anything.

Running time only goes forward, through restarts too, and nobody can set it: lockouts and request
ids count in it. The cache's age is the larger of running time and wall time since it was last
current, so setting the clock back gains nothing, and time spent switched off still counts.
"""

import time
from typing import NamedTuple

from edgematch import times
from edgematch.audit.records import CLOCK_TOLERANCE as TOLERANCE
from edgematch.decision.decide import Now
from edgematch.v1.stored_pb2 import EdgeMemory, Freshness

# A longer gap at start-up is more likely a wrong clock, which must be able to come right again.
LONGEST_BELIEVED_DOWNTIME = 180 * times.DAY

_MONOTONIC = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
_LONGEST_DELAY, _DRIFT_PER_HEARTBEAT = 10 * times.SECOND, 1000


class Reading(NamedTuple):
    wall: int
    running: float
    controller_time: int
    """0 unless the controller has been heard since this process started."""
    suspect: bool

    def now(self) -> Now:
        return Now((self.controller_time or None) if self.suspect else self.wall, self.running)


class Clock:
    def __init__(self, memory: EdgeMemory, freshness: Freshness, latest_stamp: float) -> None:
        """`latest_stamp` is the last running time that anything in the journal was given."""
        self._memory = memory
        monotonic = time.clock_gettime(_MONOTONIC)
        # Exact after a restart; after a reboot, the least that can have passed.
        passed = monotonic - memory.monotonic_seconds if monotonic >= memory.monotonic_seconds else monotonic
        self._offset = (
            max(memory.running_seconds + passed, latest_stamp, freshness.running_seconds) - monotonic
        )
        self._controller_offset: int | None = None
        by_wall, by_running = _wall_age(freshness, times.now()), self._running_age(freshness, self.running())
        if by_running < by_wall < LONGEST_BELIEVED_DOWNTIME:
            # An extension runs out while the host is off, too.
            memory.extended_until -= by_wall - by_running
            memory.downtime_seconds = by_wall - (self.running() - freshness.running_seconds)
            memory.downtime_since = freshness.running_seconds

    def running(self) -> float:
        return time.clock_gettime(_MONOTONIC) + self._offset

    def remember(self) -> None:
        self._memory.monotonic_seconds = time.clock_gettime(_MONOTONIC)
        self._memory.running_seconds = self._memory.monotonic_seconds + self._offset

    def heard(self, controller_time: int) -> None:
        offset, known = controller_time - round(self.running() * times.SECOND), self._controller_offset
        # A message can only be late, so of two readings that nearly agree the later time is right.
        late = known is not None and 0 < known - offset < _LONGEST_DELAY
        self._controller_offset = max(offset, known - _DRIFT_PER_HEARTBEAT) if known and late else offset

    def read(self, freshness: Freshness) -> Reading:
        wall, running = times.now(), self.running()
        if self._controller_offset is not None:
            controller_time = self._controller_offset + round(running * times.SECOND)
            return Reading(wall, running, controller_time, abs(wall - controller_time) > TOLERANCE)
        if not freshness.controller_time:
            return Reading(wall, running, 0, False)
        earliest = freshness.controller_time + round((running - freshness.running_seconds) * times.SECOND)
        still_ahead = freshness.controller_time + TOLERANCE < freshness.edge_time <= wall
        return Reading(wall, running, 0, wall < earliest - TOLERANCE or still_ahead)

    def fresh(self) -> Freshness:
        """Call when the controller has just said that the cache is current."""
        reading = self.read(Freshness())
        return Freshness(
            running_seconds=reading.running, edge_time=reading.wall, controller_time=reading.controller_time
        )

    def cache_age(self, freshness: Freshness, reading: Reading) -> float | None:
        if not freshness.controller_time:
            return None
        return max(self._running_age(freshness, reading.running), _wall_age(freshness, reading.wall))

    def _running_age(self, freshness: Freshness, running: float) -> float:
        memory = self._memory
        downtime = memory.downtime_seconds if memory.downtime_since == freshness.running_seconds else 0
        return running - freshness.running_seconds + downtime

    def extension_left(self) -> float:
        return max(self._memory.extended_until - self.running(), 0)


def _wall_age(freshness: Freshness, wall: int) -> float:
    """The clock may have been wrong at the last sync and right now, so either stamp can be the start."""
    starts = [freshness.edge_time]
    if abs(freshness.edge_time - freshness.controller_time) > TOLERANCE:
        starts.append(freshness.controller_time)
    return min((wall - start for start in starts if start <= wall), default=0) / times.SECOND
