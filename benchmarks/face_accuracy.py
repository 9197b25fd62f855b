"""Error rates of `face` as shipped, on each corpus's listed trials. One minute.

    EDGEMATCH_DATA=... python benchmarks/face_accuracy.py

A picture in which no face is found counts as a rejection. The shipped constants were fitted on these
people; face_calibration.py gives the figures for people kept aside.
"""

import numpy as np
from face_corpora import CORPORA, corpus, face_matcher, faces_in

from edgematch.evaluation import Curve

EER_TARGETS = {"ORL": 0.003, "LFW": 0.007, "Yale B": 0.02}
REJECTED = -1e9


def main():
    matcher = face_matcher()
    for name in CORPORA:
        data = corpus(name)
        faces = faces_in(matcher, data.files)
        stored = {
            person: matcher.enrol([faces[i] for i in files]) for person, files in data.enrolments.items()
        }
        templates = {person: matcher.load(template) for person, template in stored.items()}
        genuine = np.array([is_theirs for _, _, is_theirs in data.trials])

        def curve(score, data=data, faces=faces, templates=templates, genuine=genuine):
            scores = np.array(
                [score(templates[who], faces[i]) if faces[i] else REJECTED for who, i, _ in data.trials]
            )
            return Curve(scores[genuine], scores[~genuine])

        fused = curve(matcher.compare)
        embedding = curve(lambda template, face: template.embedding @ face.embedding)
        admitted, refused = fused.errors(matcher.operating_point.threshold)
        size = np.mean([len(template) for template in stored.values()])
        print(f"{name}: EER {fused.eer:.2%} (target {EER_TARGETS[name]:.1%})")
        print(f"  the embedding alone: EER {embedding.eer:.2%}")
        print(f"  strangers admitted: {admitted} of {len(fused.impostor):,} (target 1 in 10,000)")
        print(f"  genuine accepted: {1 - refused / len(fused.genuine):.1%} (target 95% on LFW)")
        print(f"  no face in {faces.count(None)} of {len(faces):,} pictures; templates of {size:,.0f} bytes")


if __name__ == "__main__":
    main()
