"""Error rates of `face-wavelet` by the number and size of the enrolled pictures. About 90 seconds.

    EDGEMATCH_DATA=... python benchmarks/wavelet_strangers.py

Templates are drawn at random, more often where they are cheap, and meet other pictures of everybody.
"""

import numpy as np
from PIL import Image
from wavelet_corpora import drawn, kept_aside, pictures_of, stored

from edgematch.matchers import open_matcher
from edgematch.matchers.face_wavelet import features_of
from edgematch.matchers.face_wavelet.index import searchable

MATCHER = open_matcher("face-wavelet")
THRESHOLD = MATCHER.operating_point.threshold
DRAWS = {1: 6, 2: 3, 3: 3, 5: 2, 10: 2}
RATES = (1e-2, 1e-3, 1e-4, 2e-5)
RANDOM = np.random.default_rng(1)


def resized(people, side, kernel=Image.Resampling.LANCZOS):
    def again(features):
        picture = Image.fromarray(features.crop).resize((side, side), kernel)
        return features_of(np.asarray(picture).clip(0, 255).round())

    return {person: list(map(again, own)) for person, own in people.items()}


def comparisons(people, aside, count):
    """Scores, whether each is genuine, and whether either person was kept aside."""
    for _ in range(DRAWS[count]):
        # The fewer the people, the more pictures of each.
        hands = {person: drawn(RANDOM, own, count + 200 // len(people)) for person, own in people.items()}
        for person, own in hands.items():
            template = MATCHER.load(stored(own[:count]))
            for other, theirs in hands.items():
                for probe in theirs[count:] if other == person else theirs[-200 // len(people) :]:
                    yield MATCHER.compare(template, probe), other == person, bool({person, other} & aside)


def report(label, people, aside):
    print(label)
    for count in DRAWS:
        scores, genuine, unseen = map(np.array, zip(*comparisons(people, aside, count), strict=True))
        strangers, accepted = scores[~genuine], scores >= THRESHOLD
        fnmr = f"{1 - accepted[genuine].mean():.1%}" if genuine.any() else "unknown"
        reaching = [int((strangers >= MATCHER.threshold_at(rate)).sum()) for rate in RATES]
        print(
            f"  {count:2} enrolled: FMR {accepted[~genuine].mean():.2%} "
            f"({accepted[~genuine & unseen].mean():.2%} with somebody kept aside), FNMR {fnmr}; "
            f"{reaching} of {len(strangers)}, highest {strangers.max():.1f}"
        )


def main():
    print(
        f"Target FMR {MATCHER.operating_point.fmr:.2%}. In brackets, strangers at the thresholds for {RATES}"
    )
    orl, yale = pictures_of("ORL"), pictures_of("Yale B")
    large = {person: own for person, own in yale.items() if searchable(own[0])}
    small = {person: own for person, own in yale.items() if person not in large}
    report("ORL", orl, kept_aside(orl))
    report("Yale B, large", large, kept_aside(yale))
    report("Yale B, 24x24", small, kept_aside(yale))
    report("ORL, shrunk to 24x24", resized(orl, 24), kept_aside(orl))
    report("Yale B, large, shrunk to 24x24", resized(large, 24), kept_aside(yale))
    report("Yale B, 24x24, enlarged to 96x96", resized(small, 96, Image.Resampling.BICUBIC), kept_aside(yale))


if __name__ == "__main__":
    main()
