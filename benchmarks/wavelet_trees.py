"""Plain MACE against wavelet packet trees and the shipped matcher. About half a minute.

    EDGEMATCH_DATA=... python benchmarks/wavelet_trees.py [--per-class]

Every probe meets every person. Trees are pruned on the enrolment pictures alone. Pictures are not
checked for quality here, so all systems see the same ones.
"""

import sys

import numpy as np
from PIL import Image
from wavelet_corpora import CORPORA, corpus, probes_of

from edgematch.evaluation import Curve
from edgematch.matchers.face_wavelet import features_of, filters_from, similarity, store, trees
from edgematch.samples.picture import read_picture

SIDE = 64
MERITS = {
    "verification": trees.verification,
    "classification": trees.classification,
    "combined": trees.combined,
}


def grey(files):
    return [read_picture(file.read_bytes(), grey=True) for file in files]


def squares(pictures):
    return np.array(
        [Image.fromarray(picture).convert("F").resize((SIDE, SIDE)) for picture in pictures], float
    )


def systems(enrolled, probes):
    """Each system's name, and its scores by person and probe."""
    filters = trees.PacketFilters(np.array([squares(own) for own in enrolled]))
    scores, rehearsal = filters.scores(squares(probes)), filters.rehearsal()
    yield "plain MACE", trees.tree_scores(scores, trees.PLAIN)
    for depth in (1, 2, 3):
        yield f"full tree, depth {depth}", trees.tree_scores(scores, trees.full_tree(depth))
    own_trees = [trees.prune(rehearsal, trees.quiet_rivals(person)) for person in range(len(enrolled))]
    yield (
        "low rival PCE",
        np.array([trees.tree_scores(scores, tree)[row] for row, tree in enumerate(own_trees)]),
    )
    for name, merit in MERITS.items():
        tree = trees.prune(rehearsal, merit)
        yield f"{name} ({len(tree)} leaves)", trees.tree_scores(scores, tree)
    templates = [filters_from(store(own)) for own in enrolled]
    by_probe = [[similarity(template, probe) for template in templates] for probe in map(features_of, probes)]
    yield "face-wavelet", np.transpose(by_probe)


def report(name, scores, owners):
    genuine = np.arange(len(scores))[:, None] == owners
    first, curve = scores.argmax(0) == owners, Curve(scores[genuine], scores[~genuine])
    print(f"  {name:30} {first.mean():7.1%} {1 - curve.at_fmr(0).fnmr:23.1%} {curve.eer:7.1%}")
    if "--per-class" in sys.argv:
        # Here each person has a threshold of their own, just above their best impostor.
        clear = [row[own] > row[~own].max() for row, own in zip(scores, genuine, strict=True)]
        print("    rank 1  ", *(f"{100 * first[own].mean():3.0f}" for own in genuine))
        print("    accepted", *(f"{100 * accepted.mean():3.0f}" for accepted in clear))


def main():
    for name in CORPORA:
        people, trials = corpus(name)
        probes = probes_of(trials)
        owners = np.repeat(range(len(people)), [len(probes[person]) for person in people])
        print(f"{name:32} {'rank 1':>7} {'accepted with no false':>23} {'EER':>7}")
        if "--per-class" in sys.argv:
            print("    person  ", *(f"{person:>3}" for person in people))
        pictures = grey(file for person in people for file in probes[person])
        for system, scores in systems([grey(files) for files in people.values()], pictures):
            report(system, scores, owners)


if __name__ == "__main__":
    main()
