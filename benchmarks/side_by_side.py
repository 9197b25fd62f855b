"""Timing one job against another on a machine that may be busy."""

import time


def compare(label, ours, theirs, peer, target=None, rounds=15, each=1):
    """Prints the least time of each job, taken in turns. One call does `each` pieces of work."""
    best = [float("inf")] * 2
    for _ in range(rounds):
        for side, job in enumerate((ours, theirs)):
            start = time.process_time()
            job()
            best[side] = min(best[side], (time.process_time() - start) / each * 1e6)
    goal = f" (target {target}x)" if target else ""
    print(
        f"{label:44} {best[0]:9,.0f} µs; {peer} {best[1]:,.0f} µs: {best[1] / best[0]:.1f}x{goal}", flush=True
    )
