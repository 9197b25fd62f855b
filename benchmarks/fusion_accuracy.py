"""Face and signature together against either alone, on chimeric people. About a minute.

Each ORL face is paired with an SVC2004 writer, in many random ways. Both matchers are at their
default thresholds, and the decision is the edge's own `fuse`.

EDGEMATCH_DATA=... python benchmarks/fusion_accuracy.py [face | face-wavelet]...
"""

import os
import random
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path

import numpy as np

from edgematch.corpus import files_by_subject, read_list
from edgematch.decision.fusion import Evidence, fuse
from edgematch.errors import BadInput
from edgematch.evaluation import Curve
from edgematch.matchers import make_template, open_matcher
from edgematch.samples import read_sample
from edgematch.v1.edge_pb2 import Comparison

PAIRINGS, ATTEMPTS = 50, 20
# What each kind of attempt brings: a face, and a signature.
ATTEMPT_KINDS = {
    "genuine": ("genuine", "genuine"),
    "stranger": ("impostor", "impostor"),
    "forger": ("impostor", "forgery"),
    "forger with a photo": ("genuine", "forgery"),
    "stranger with a photo": ("genuine", "impostor"),
}


def evidence_by_person(name, corpus):
    matcher, people = open_matcher(name), defaultdict(lambda: defaultdict(list))
    threshold, extract = (
        matcher.operating_point.threshold,
        cache(lambda file: matcher.extract(file.read_bytes())),
    )
    enrolled = files_by_subject(read_list(corpus / "enrol.csv"))
    templates = {
        s: matcher.load(make_template(matcher, [*map(read_sample, files)])) for s, files in enrolled.items()
    }
    for row in read_list(corpus / "trials.csv"):
        try:
            score = matcher.compare(templates[row.subject], extract(row.file))
        except BadInput:
            score = -1e6
        odds, comparison = matcher.log_odds(score), Comparison(score=score, threshold=threshold)
        people[row.subject][row.get("kind")].append(
            Evidence(matcher.sample_kind, comparison, odds, odds - matcher.log_odds(threshold))
        )
    return list(people.values())


def main(face_matchers):
    data = Path(os.environ["EDGEMATCH_DATA"])
    writers = evidence_by_person("signature", data / "signatures" / "svc2004-task2")
    for name in face_matchers:
        faces, draw, attempts = (
            evidence_by_person(name, data / "faces" / "orl"),
            random.Random(0),
            defaultdict(list),
        )
        for _ in range(PAIRINGS):
            for face, writer in zip(draw.sample(faces, len(faces)), writers, strict=True):
                for kind, (seen, signed) in ATTEMPT_KINDS.items():
                    attempts[kind] += [
                        (draw.choice(face[seen]), draw.choice(writer[signed])) for _ in range(ATTEMPTS)
                    ]
        ways = {
            f"{name} alone": lambda pair: fuse(pair[:1]),
            "signature alone": lambda pair: fuse(pair[1:]),
            "both": fuse,
            "both, required": lambda pair: fuse(pair, ("face", "signature")),
        }
        print(
            f"{'% accepted':20}" + "".join(f"{kind:>23}" for kind in ATTEMPT_KINDS) + "   EER against forgers"
        )
        for way, decide in ways.items():
            fused = {kind: [*map(decide, pairs)] for kind, pairs in attempts.items()}
            shares = [100 * np.mean([each.matched for each in fused[kind]]) for kind in ATTEMPT_KINDS]
            curve = Curve(*(np.array([each.score for each in fused[kind]]) for kind in ("genuine", "forger")))
            print(f"{way:20}" + "".join(f"{share:23.2f}" for share in shares) + f"{100 * curve.eer:14.2f}")


if __name__ == "__main__":
    main(sys.argv[1:] or ["face", "face-wavelet"])
