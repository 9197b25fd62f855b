"""Loaded by a daemon that `faults.Saboteur` starts: it moves its clocks, and kills at chosen points."""

import os
import signal
import struct
import sys
import time
from pathlib import Path

ORDERS = Path(os.environ["SABOTAGE_ORDERS"])


def shift_clocks():
    shifts, wall, running = os.open(ORDERS / "clocks", os.O_RDONLY), time.time_ns, time.clock_gettime
    # Not time.time: gRPC compares that with the clock of its C core, which has not moved.
    time.time_ns = lambda: wall() + int(1e9 * struct.unpack("dd", os.pread(shifts, 16, 0))[0])
    time.clock_gettime = lambda clock: running(clock) + struct.unpack("dd", os.pread(shifts, 16, 0))[1]


def reached(point):
    """The order is the victim's pid, after a `.` for each time that the point is first to be passed."""
    trap = ORDERS / point
    if trap.exists():
        order = trap.read_text()
        if order.startswith("."):
            trap.write_text(order[1:])
        else:
            trap.unlink()
            os.kill(int(order), signal.SIGKILL)


def after(owner, name, point):
    original = getattr(owner, name)

    def trapped(*arguments):
        result = original(*arguments)
        reached(point)
        return result

    setattr(owner, name, trapped)


def trap_edge():
    from edgematch_edge.cache import Cache
    from edgematch_edge.journal import Journal

    after(Cache, "_store", "inside a page")
    after(Journal, "append", "before the answer")


def trap_controller():
    from edgematch_central.log import uploads
    from edgematch_central.services.sync import SyncService

    after(uploads, "take", "inside an upload")
    upload = SyncService.Upload

    async def trapped(*arguments):
        head = await upload(*arguments)
        reached("before the acknowledgement")
        return head

    SyncService.Upload = trapped


os.environ.setdefault("GRPC_VERBOSITY", "NONE")
shift_clocks()
trap_edge() if "edge" in sys.orig_argv else trap_controller()
