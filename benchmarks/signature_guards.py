"""How the signature matcher's replay and enrolment checks treat honest writers, copies and strangers.

    EDGEMATCH_DATA=... python benchmarks/signature_guards.py

About a minute, once signature_accuracy.py has made the fits.
"""

import numpy as np
from signature_accuracy import unseen_writer
from signature_corpora import DEVICES, by_finger, writers

from edgematch.errors import EnrolmentRefused
from edgematch.matchers.signature import replay
from edgematch.matchers.signature.resample import resample
from edgematch.samples.signature import Signature


def _noisy(share):
    def change(signature, random):
        x, y = signature[:2] + random.normal(0, share * np.ptp(signature.x), (2, len(signature.x)))
        return signature._replace(x=x, y=y)

    return change


def _points(chosen):
    return lambda signature, _: Signature(*(column[chosen] for column in signature))


COPIES = {
    "moved, stretched and turned": lambda s, _: s._replace(x=1.3 * s.x + 0.1 * s.y + 900, y=s.y - 0.1 * s.x),
    "5% slower": lambda s, _: s._replace(time=1.05 * s.time),
    "only x, y and time kept": lambda s, _: Signature(*s[:3]),
    "three points cut from each end": _points(slice(3, -3)),
    "every second point": _points(slice(None, None, 2)),
    "redrawn at 60 Hz": lambda s, random: by_finger(s._replace(y=-s.y), random),
    "noise of 0.1% of the width": _noisy(0.001),
    "noise of 0.3%": _noisy(0.003),
    "noise of 1%": _noisy(0.01),
}


def replays(random):
    for title, device in list(DEVICES.items())[::2]:
        nearest, flagged = [], 0
        for writer in writers():
            # SUSIG holds one recording under two names.
            distinct = {signature.x.tobytes(): signature for signature in writer.genuine}.values()
            paths = [resample(device(signature, random)) for signature in distinct]
            traces = [replay.trace(path) for path in paths]
            for count, path in enumerate(paths[1:], 1):
                nearest.append(replay.distance(path, b"".join(traces[:count])))
                flagged += nearest[-1] < replay.limit(path, count)
        print(
            f"honest, {title}: {flagged} of {len(nearest)} flagged; nearest {np.sort(nearest)[:3].round(3)}"
        )
    for title, change in COPIES.items():
        caught, passed = [], []
        for writer in writers():
            matcher = unseen_writer(writer)
            template = matcher.load(matcher.enrol([matcher.describe(each) for each in writer.genuine[:5]]))
            traces = b"".join(matcher.trace(matcher.describe(each)) for each in writer.genuine[5:])
            for signature in writer.genuine[:10]:
                probe = matcher.describe(change(signature, random))
                caught.append(matcher.is_replay(template, probe, traces))
                passed.append(matcher.compare(template, probe) >= matcher.operating_point.threshold)
        through = np.mean(np.array(passed) & ~np.array(caught))
        print(f"copy, {title}: {np.mean(caught):.1%} caught, {through:.1%} uncaught and accepted")


def _fault(matcher, samples):
    """The position that enrolment refuses, -1 for the whole set, or None."""
    try:
        matcher.enrol(samples)
    except EnrolmentRefused as error:
        return -1 if error.sample is None else error.sample
    return None


def enrolments(random):
    for title, device in list(DEVICES.items())[::2]:
        outcomes = {3: [], 5: [], 10: []}
        for writer in writers():
            matcher = unseen_writer(writer)
            distinct = {signature.x.tobytes(): signature for signature in writer.genuine}.values()
            own = [matcher.describe(device(signature, random)) for signature in distinct]
            others = [other for other in writers() if other.corpus == writer.corpus and other is not writer]
            for count, found in outcomes.items():
                for start in range(0, len(own) - count + 1, count):
                    honest, chosen = own[start : start + count], random.permutation(len(others))[:count]
                    signatures = [
                        others[chosen[0]].genuine[start + 1],
                        *(others[i].genuine[start] for i in chosen),
                    ]
                    again, *strangers = (matcher.describe(device(each, random)) for each in signatures)
                    sets = honest, [strangers[0], *honest[1:]], [strangers[0], again, *honest[2:]], strangers
                    fine, one, two, unrelated = (_fault(matcher, samples) for samples in sets)
                    found.append((fine is not None, one == 0, two is not None, unrelated is not None))
        for count, found in outcomes.items():
            refused, one, two, unrelated = np.mean(found, axis=0)
            print(
                f"{count} samples, {title}: {refused * len(found):.0f} of {len(found)} honest sets refused;"
                f" a stranger named {one:.0%}; refused with two {two:.0%}, all different {unrelated:.0%}"
            )


if __name__ == "__main__":
    replays(np.random.default_rng(0))
    enrolments(np.random.default_rng(0))
