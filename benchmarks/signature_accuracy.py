"""Error rates of the signature matcher on writers, and on a corpus, that its fit never saw.

    EDGEMATCH_DATA=... python benchmarks/signature_accuracy.py

About 6 minutes the first time, for fitting, and then under one.
"""

from typing import NamedTuple

import numpy as np
from signature_corpora import CORPORA, DEVICES, as_recorded, without_pressure, writers
from signature_fit import matcher_without

from edgematch.errors import EnrolmentRefused
from edgematch.evaluation import Intervals, Scores

KINDS = ("genuine", "forgery", "impostor")
# The signature of each writer that the corpora's lists try against everyone else.
IMPOSTOR = 5


class Trial(NamedTuple):
    margin: float
    """The score less the default threshold of the fit that gave it."""
    kind: str
    claimed: str
    actual: str


def unseen_writer(writer):
    return matcher_without(writer.fold)


def unseen_corpus(writer):
    return matcher_without(corpus=writer.corpus)


def trials(corpus, matcher_for, device=as_recorded, references=range(5), probe_device=None):
    """By default the corpus's own lists. A writer whose enrolment is refused has no trials."""
    random, found = np.random.default_rng(0), []
    people = [writer for writer in writers() if writer.corpus == corpus]
    listed = range(references[0], references[0] + max(len(references), 5))
    for writer in people:
        matcher = matcher_for(writer)
        samples = [matcher.describe(device(writer.genuine[i], random)) for i in references]
        try:
            template = matcher.load(matcher.enrol(samples))
        except EnrolmentRefused as error:
            print(f"  ({corpus} {writer.name} not enrolled: {error})")
            continue
        probes = [(each, "genuine", writer) for i, each in enumerate(writer.genuine) if i not in listed]
        probes += [(each, "forgery", writer) for each in writer.forged]
        probes += [(other.genuine[IMPOSTOR], "impostor", other) for other in people if other is not writer]
        for signature, kind, owner in probes:
            score = matcher.compare(template, matcher.describe((probe_device or device)(signature, random)))
            found.append(Trial(score - matcher.operating_point.threshold, kind, writer.name, owner.name))
    return found


def rates(found):
    """The shares of genuine signatures rejected, forgeries accepted and impostors accepted."""
    genuine, forged, others = (np.mean([t.margin >= 0 for t in found if t.kind == kind]) for kind in KINDS)
    return float(1 - genuine), float(forged), float(others)


def _eer(found, against):
    chosen = [
        t._replace(kind="impostor") if t.kind == against else t
        for t in found
        if t.kind in ("genuine", against)
    ]
    scores = Scores.of(*zip(*chosen, strict=True))
    low, high = Intervals(scores).eer
    return f"{100 * scores.curve.eer:.1f} ({100 * low:.1f} to {100 * high:.1f})"


def _row(title, matcher_for, sets=(range(5),), **options):
    for corpus in CORPORA:
        found = [trial for each in sets for trial in trials(corpus, matcher_for, references=each, **options)]
        cells = [_eer(found, "forgery"), _eer(found, "impostor"), *(f"{100 * r:.2f}" for r in rates(found))]
        print(f"| {title} | {corpus} | {' | '.join(cells)} |", flush=True)


def main():
    print("Targets: forgery EER 3.0 on SVC2004 (4.5 without pressure) and 1.5 on SUSIG; impostor EER 0.3;")
    print("at the default threshold 5 rejected, 4 forgeries and 0.1 impostors accepted. All in percent.\n")
    print("| Condition | Corpus | Forgery EER | Impostor EER | Rejected | Forgeries in | Impostors in |")
    for title, device in DEVICES.items():
        _row(title, unseen_writer, device=device)
    _row("enrolled with pressure, probe without", unseen_writer, probe_device=without_pressure)
    _row("three references", unseen_writer, [range(3)])
    _row("each run of five as references", unseen_writer, [range(at, at + 5) for at in (0, 5, 10, 15)])
    _row("fitted on the other corpus", unseen_corpus)
    _row("fitted on the other corpus, no pressure", unseen_corpus, device=without_pressure)


if __name__ == "__main__":
    main()
