"""What template update does to false rejections, and whether a forger can use it to get in.

    EDGEMATCH_DATA=... python benchmarks/signature_update.py

Each writer enrols with the first five signatures of one session and goes on in time order; the sessions
are also taken in the other order. About a minute, once signature_accuracy.py has made the fits.
"""

from contextlib import suppress

import numpy as np
from signature_accuracy import IMPOSTOR, unseen_writer
from signature_corpora import CORPORA, SESSION, as_recorded, without_pressure, writers

from edgematch.errors import EnrolmentRefused

ROUNDS = 5


class Door:
    """An edge and its controller, with no wait between updates and no lockout."""

    def __init__(self, matcher, references, updating):
        self.matcher, self.updating, self.updates = matcher, updating, 0
        self.stored = matcher.enrol(references)
        self.template = matcher.load(self.stored)

    def accepts(self, probe):
        matcher = self.matcher
        score = matcher.compare(self.template, probe)
        if self.updating and (proposal := matcher.propose(self.template, probe, score)):
            with suppress(EnrolmentRefused):
                self.stored = matcher.update(self.stored, proposal)
                self.template, self.updates = matcher.load(self.stored), self.updates + 1
        return score >= matcher.operating_point.threshold

    def would_accept(self, probe):
        return self.matcher.compare(self.template, probe) >= self.matcher.operating_point.threshold


def _mixed(door, genuine, forged, random):
    """Each forgery comes once, at a random moment between the writer's own visits."""
    moments = random.integers(len(genuine), size=len(forged))
    rejected, accepted = [], []
    for moment, probe in enumerate(genuine):
        rejected.append(not door.accepts(probe))
        accepted += [door.accepts(forged[i]) for i in np.flatnonzero(moments == moment)]
    return rejected, accepted


def _persistent(door, forged):
    """Only forgers come, round after round. Each forgery is judged by what the others did to the template."""
    accepted = []
    enrolled, loaded = door.stored, door.template
    for probe in forged:
        door.stored, door.template = enrolled, loaded
        for _ in range(ROUNDS):
            before = door.updates
            for other in forged:
                if other is not probe:
                    door.accepts(other)
            if door.updates == before:
                break
        accepted.append(door.would_accept(probe))
    return accepted


def measure(corpus, device, updating):
    random = np.random.default_rng(0)
    people = [writer for writer in writers() if writer.corpus == corpus]
    outcomes = {"rejected": [], "forgeries in": [], "impostors in": [], "persistent forgeries in": []}
    for writer in people:
        matcher = unseen_writer(writer)
        strangers = [other.genuine[IMPOSTOR] for other in people if other is not writer]
        genuine, forged, others = (
            [matcher.describe(device(each, random)) for each in group]
            for group in (writer.genuine, writer.forged, strangers)
        )
        for ordered in (genuine, genuine[SESSION:] + genuine[:SESSION]):
            door = Door(matcher, ordered[:5], updating)
            rejected, accepted = _mixed(door, ordered[5:], forged, random)
            outcomes["rejected"] += rejected
            outcomes["forgeries in"] += accepted
            outcomes["impostors in"] += map(door.would_accept, others)
            outcomes["persistent forgeries in"] += _persistent(Door(matcher, ordered[:5], updating), forged)
    return outcomes


def main():
    for device in (as_recorded, without_pressure):
        for corpus in CORPORA:
            fixed, updated = (measure(corpus, device, updating) for updating in (False, True))
            changes = (f"{name} {np.mean(fixed[name]):.2%} -> {np.mean(updated[name]):.2%}" for name in fixed)
            print(f"{corpus}, {device.__name__.replace('_', ' ')}: {'; '.join(changes)}", flush=True)


if __name__ == "__main__":
    main()
