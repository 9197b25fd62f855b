"""Error rates of `face-wavelet` on ORL and Yale B, beside the targets. Under a minute.

    EDGEMATCH_DATA=... python benchmarks/wavelet_accuracy.py

The corpora's own trials run through the code of `edgematch score`. Then ORL is enrolled from other
pictures, and photographed again in ways that make different people look alike.
"""

import io
from contextlib import suppress

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from wavelet_corpora import CORPORA, corpus, kept_aside, probes_of

from edgematch.errors import EnrolmentRefused
from edgematch.evaluation import Curve, Intervals, Scores
from edgematch.matchers import open_matcher
from edgematch.scoring import Gallery

TARGETS = {"ORL": 0.025, "Yale B": 0.005}
MATCHER = open_matcher("face-wavelet")
THRESHOLD = MATCHER.operating_point.threshold
RANDOM = np.random.default_rng(1)


def rates(curve):
    false_matches, point = curve.errors(THRESHOLD)[0], curve.at(THRESHOLD)
    return f"FMR {point.fmr:.2%} ({false_matches} of {len(curve.impostor)}), FNMR {point.fnmr:.1%}"


def own_trials(name):
    people, trials = corpus(name)
    gallery = Gallery(MATCHER)
    gallery.enrol(people)
    rows = [
        (
            np.nan if outcome.score is None else outcome.score,
            row.get("kind"),
            row.subject,
            row.get("true_subject"),
        )
        for row, outcome in zip(trials, gallery.score_list(trials), strict=True)
    ]
    print(
        f"{name}, target EER {TARGETS[name]:.1%}: "
        f"{len(gallery.refused)} people and {len(gallery.unusable)} probes refused"
    )
    aside = kept_aside(people)
    for label, chosen in (
        ("everybody", set(people)),
        ("tuned on", set(people) - aside),
        ("kept aside", aside),
    ):
        scores = Scores.of(*zip(*(row for row in rows if chosen.issuperset(row[2:])), strict=True))
        low, high = Intervals(scores).eer
        print(f"  {label:11} EER {scores.curve.eer:.2%} ({low:.2%} to {high:.2%}); {rates(scores.curve)}")
    everybody = Scores.of(*zip(*rows, strict=True))
    strict = Curve(*(np.nan_to_num(part.score, nan=-1e3) for part in (everybody.genuine, everybody.impostor)))
    print(f"  EER {strict.eer:.2%} if a refused probe is a rejection; Cllr {everybody.curve.cllr:.3f}")


def washed_out(picture):
    return picture.point(lambda level: level // 2 + 110)


def soft(picture):
    return picture.filter(ImageFilter.GaussianBlur(1.2))


def framed(picture):
    return picture.crop((-14, -17, picture.width + 14, picture.height + 17))


def in_an_oval(picture):
    oval = Image.new("L", picture.size)
    ImageDraw.Draw(oval).ellipse((0, 0, *picture.size), 255)
    return Image.composite(picture, oval, oval)


def before_one_wall(picture):
    """The same patterned wall behind every head, as a fixed camera sees it."""
    wall = Image.fromarray(np.random.default_rng(0).integers(90, 150, (30, 30), np.uint8)).resize((120, 124))
    head = in_an_oval(picture)
    wall.paste(head, (14, 6), head.point(lambda level: 255 * (level > 0)))
    return wall


def extracted(file, change):
    saved = io.BytesIO()
    change(Image.open(file)).save(saved, "PPM")
    return MATCHER.extract(saved.getvalue())


def drawn_enrolments(label, change, draws):
    people, trials = corpus("ORL")
    probes = probes_of(trials)
    features = [[extracted(file, change) for file in people[person] + probes[person]] for person in people]
    genuine, impostor, refused = [], [], draws * len(people)
    for _ in range(draws):
        order = RANDOM.permutation(len(features[0]))
        for own in features:
            with suppress(EnrolmentRefused):
                template = MATCHER.load(MATCHER.enrol([own[place] for place in order[:3]]))
                refused -= 1
                for other in features:
                    scores = genuine if other is own else impostor
                    scores += [MATCHER.compare(template, other[place]) for place in order[3:]]
    curve = Curve(genuine, impostor)
    print(f"  {label:16} EER {curve.eer:.2%}; {rates(curve)}; {refused} enrolments refused")


def main():
    for name in CORPORA:
        own_trials(name)
    print("ORL, enrolled from three pictures drawn at random")
    drawn_enrolments("as they are", lambda picture: picture, 10)
    for change in (washed_out, soft, framed, in_an_oval, before_one_wall):
        drawn_enrolments(change.__name__.replace("_", " "), change, 2)


if __name__ == "__main__":
    main()
