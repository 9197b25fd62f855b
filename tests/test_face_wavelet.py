import csv
import io
import json
import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from edgematch.corpus import files_by_subject, read_list
from edgematch.errors import BadInput, EnrolmentRefused, UnusableSample
from edgematch.matchers import make_template, open_matcher
from edgematch.matchers.face_wavelet import features_of, filters_from, similarity, store
from edgematch.matchers.face_wavelet.crops import SIDE, Packets, squared
from edgematch.matchers.face_wavelet.shape import shape_views
from edgematch.matchers.face_wavelet.texture import texture_of
from edgematch.matchers.protocol import Calibrated, Recalls
from edgematch.samples import Sample
from edgematch.synthetic.faces import Person

MATCHER = open_matcher("face-wavelet")
THRESHOLD = MATCHER.operating_point.threshold


def picture(seed, attempt):
    return Image.open(io.BytesIO(Person(seed).photo(attempt)))


def saved(image, kind="PNG", **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def stored(seed, change=lambda image: image):
    return make_template(MATCHER, [Sample(saved(change(picture(seed, attempt)))) for attempt in range(3)])


def score(template, image):
    return MATCHER.compare(template, MATCHER.extract(saved(image)))


def noise(side, seed=0):
    return Image.fromarray(np.random.default_rng(seed).integers(0, 256, (side, side), np.uint8))


@pytest.fixture(scope="module")
def template():
    return MATCHER.load(stored(1))


def test_simulated_people_are_accepted_as_themselves_and_as_nobody_else():
    seeds = [-3, 2**70, *range(18)]
    templates = [MATCHER.load(stored(seed)) for seed in seeds]
    for owner, seed in enumerate(seeds):
        for attempt in range(3, 7):
            probe = MATCHER.extract(Person(seed).photo(attempt))
            accepted = [MATCHER.compare(template, probe) >= THRESHOLD for template in templates]
            assert np.flatnonzero(accepted).tolist() == [owner]


def test_the_simulated_camera_repeats_itself_only_for_the_same_attempt():
    assert Person(5).photo(1) == Person(5).photo(1)
    assert len({Person(5).photo(1), Person(5).photo(2), Person(6).photo(1)}) == 3


def test_a_version_1_template_keeps_its_scores():
    # Built from a formula, so that only a change in the matcher can move these numbers.
    y, x = np.mgrid[:60, :50]
    crops = [
        np.rint(128 + 60 * np.sin(x * x / pace + y / 3) + 50 * np.cos(x * y / 90))
        for pace in (70, 71, 72, 90)
    ]
    template = b"EMFW\x01\x02" + b"".join(
        bytes([60, 50]) + crop.astype(np.uint8).tobytes() for crop in crops[:2]
    )
    scores = [similarity(filters_from(template), features_of(crop)) for crop in crops[2:]]
    assert MATCHER.version == "1"
    assert scores == pytest.approx([93.29, 36.25], abs=0.05)


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda image: image.rotate(0, translate=(6, -5), fillcolor=70), id="shifted"),
        pytest.param(lambda image: image.rotate(5, Image.Resampling.BICUBIC, fillcolor=70), id="tilted"),
        pytest.param(lambda image: image.point(lambda level: level // 6), id="dim"),
        pytest.param(lambda image: image.resize((1200, 1400)), id="large"),
        pytest.param(
            lambda image: Image.fromarray((image * np.where(np.arange(96) < 50, 0.1, 1)).astype(np.uint8)),
            id="half in shadow",
        ),
    ],
)
def test_the_owner_alone_passes_in_a_changed_picture(template, change):
    assert score(template, change(picture(1, 3))) >= THRESHOLD > score(template, change(picture(2, 3)))


def test_the_file_format_does_not_matter(template):
    image = picture(1, 3)
    turned = Image.Exif()
    turned[0x0112] = 6
    files = [
        saved(image, "PPM"),
        saved(image.convert("RGBA")),
        saved(image.convert("P")),
        saved(Image.fromarray(np.asarray(image).astype(np.uint16) * 257)),
        saved(image, "WEBP", lossless=True),
        saved(image.transpose(Image.Transpose.ROTATE_90), "JPEG", quality=100, exif=turned),
        saved(image.convert("CMYK"), "JPEG", quality=100),
        saved(ImageOps.expand(image, (8, 0), 0)),
        saved(ImageOps.expand(image, 20, 255), "JPEG", quality=100),
    ]
    scores = [MATCHER.compare(template, MATCHER.extract(file)) for file in files]
    assert scores == pytest.approx([score(template, image)] * len(files), abs=0.5)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (Image.new("L", (100, 100), 0), "blank"),
        (Image.new("L", (100, 100), 200), "blank"),
        (Image.linear_gradient("L"), "blank"),
        (noise(20), "noise"),
        (noise(48).resize((192, 192)), "noise"),
        (noise(400), "noise"),
        (picture(1, 3).resize((14, 16)), "too small: 14x16"),
        (picture(1, 3).resize((300, 100)), "too wide"),
        (picture(1, 3).filter(ImageFilter.GaussianBlur(5)), "blurred"),
        (picture(1, 3).resize((8, 9)).resize((192, 224)), "blurred"),
    ],
)
def test_a_picture_without_a_usable_face_gets_no_score(image, cause):
    with pytest.raises(UnusableSample, match=cause):
        MATCHER.extract(saved(image))


@pytest.mark.parametrize("data", [b"", b"1 2 3\n", Person(1).photo(0)[:900]])
def test_a_broken_file_gets_no_score(data):
    with pytest.raises(UnusableSample):
        MATCHER.extract(data)


def test_faces_of_24_pixels_are_still_told_apart():
    def small(image):
        return image.resize((24, 24))

    template = MATCHER.load(stored(1, small))
    assert score(template, small(picture(1, 3))) >= THRESHOLD > score(template, small(picture(2, 3)))


@pytest.mark.parametrize(
    ("corpus", "everyone", "side"),
    [("orl", 14, None), ("orl", 8, 24), ("yale-b", 6, None)],
    ids=["large", "shrunk", "small"],
)
def test_strangers_fare_alike_against_any_number_and_size_of_pictures(corpora, corpus, everyone, side):
    def read(file):
        image = Image.open(file)
        return np.asarray(image.resize((side, side)) if side else image)

    folder = corpora / "faces" / corpus
    enrolled = files_by_subject(read_list(folder / "enrol.csv"))
    later = files_by_subject(
        [row for row in read_list(folder / "trials.csv") if row.get("kind") == "genuine"]
    )
    # Yale B's first six people are its small ones.
    people = [
        [read(file) for file in (enrolled[name] + later[name])[:10]] for name in list(enrolled)[:everyone]
    ]
    probes = [[features_of(crop) for crop in own] for own in people]
    for count in (MATCHER.min_samples, 3, MATCHER.max_samples):
        scores = [
            similarity(template, probe)
            for owner, template in enumerate(filters_from(store(own[:count])) for own in people)
            for theirs in probes[:owner] + probes[owner + 1 :]
            for probe in theirs
        ]
        assert np.mean(np.greater_equal(scores, THRESHOLD)) < 0.007, f"{count} pictures"


def test_a_picture_enlarged_into_blocks_scores_as_the_small_one_it_is(template):
    small = picture(1, 3).resize((24, 28))
    assert score(template, small.resize((100, 112), Image.Resampling.NEAREST)) == score(template, small)


def test_unchecked_noise_and_darkness_score_low(template):
    probes = [np.asarray(noise(side, seed)) for side in (8, 20, 75) for seed in range(5)]
    probes += [np.zeros((75, 75)), np.full((75, 75), 255), np.asarray(noise(75)) // 100]
    assert max(similarity(template, features_of(probe)) for probe in probes) < 0


@pytest.mark.parametrize(
    "wall", [noise(30).resize((120, 130)).point(lambda v: 90 + v // 4), Image.new("L", (120, 130))]
)
def test_the_same_wall_behind_another_person_does_not_let_them_in(wall):
    oval = Image.new("L", (96, 112))
    ImageDraw.Draw(oval).ellipse((0, 0, 96, 112), 255)

    def before_wall(image):
        scene = wall.copy()
        scene.paste(image, (12, 9), oval)
        return scene

    template = MATCHER.load(stored(1, before_wall))
    assert score(template, before_wall(picture(1, 3))) >= THRESHOLD
    assert max(score(template, before_wall(picture(seed, 3))) for seed in range(2, 12)) < THRESHOLD


def test_enrolment_names_the_picture_that_is_plainly_something_else():
    clouds = noise(7).resize((96, 112)).point(lambda level: 90 + level // 2)
    scene = Image.blend(clouds, noise(40).resize((96, 112)), 0.1)
    ImageDraw.Draw(scene).rectangle((30, 0, 60, 112), 60)
    samples = [Sample(Person(1).photo(0)), Sample(saved(scene), name="door.png"), Sample(Person(1).photo(1))]
    with pytest.raises(EnrolmentRefused, match=r"door\.png: does not look like"):
        make_template(MATCHER, samples)


def test_one_picture_is_enough_to_enrol():
    template = MATCHER.load(make_template(MATCHER, [Sample(Person(1).photo(0))]))
    assert score(template, picture(1, 3)) >= THRESHOLD > score(template, picture(2, 3))


def test_a_template_is_small_and_gives_back_what_was_enrolled(template):
    assert isinstance(MATCHER, Recalls)
    assert len(stored(1)) < 3 * 6000
    assert MATCHER.enrol(MATCHER.recall(template)) == stored(1)


def test_log_odds_favour_the_owner_alone(template):
    assert isinstance(MATCHER, Calibrated)
    assert (
        MATCHER.log_odds(score(template, picture(1, 3)))
        > 0
        > MATCHER.log_odds(score(template, picture(2, 3)))
    )


@pytest.mark.parametrize(
    "damage",
    [
        lambda t: b"",
        lambda t: t[:5],
        lambda t: t[:-1],
        lambda t: t + b"\0",
        lambda t: t[:5] + b"\0",
        bytes.lower,
    ],
)
def test_a_damaged_template_is_refused(damage):
    with pytest.raises(BadInput, match="not a face-wavelet template"):
        MATCHER.load(damage(stored(1)))


@given(st.integers(0, 2), st.integers(0, 3), st.integers(0, 3), st.data())
def test_any_template_that_loads_gives_a_finite_score(count, height, width, data):
    levels = data.draw(st.binary(min_size=height * width, max_size=height * width))
    with suppress(BadInput):
        template = MATCHER.load(b"EMFW\x01" + bytes([count]) + (bytes([height, width]) + levels) * count)
        assert math.isfinite(MATCHER.compare(template, features_of(np.asarray(picture(1, 3)))))


def test_threads_get_the_same_scores(template):
    images = [picture(seed, 3).copy() for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(score, [template] * 8, images)) == [score(template, image) for image in images]


def test_packets_are_those_of_the_stationary_wavelet_transform():
    padded = np.random.default_rng(0).random((SIDE + 1, SIDE + 1), np.float32)
    first = pywt.swt2(padded, "haar", 1)[0][1][0]
    second = pywt.swt2(first, "haar", 1, start_level=1)[0][1][1]
    assert Packets("hv").of(padded[:-1, :-1])[0] == pytest.approx(second[:-4, :-4], abs=1e-5)


def test_mirrored_features_are_those_of_the_mirrored_picture():
    square = squared(features_of(np.asarray(picture(1, 3))).crop)
    ours, mirrored = texture_of(square), texture_of(square[:, ::-1])
    assert np.abs(ours.views[1].astype(int) - mirrored.views[0]).max() <= 1
    assert ours.gains[1] == pytest.approx(mirrored.gains[0], rel=0.01)
    assert shape_views(square)[1] == pytest.approx(shape_views(square[:, ::-1])[0], abs=1e-3)


def test_crops_are_stored_no_larger_than_they_came():
    assert len(store([np.zeros((24, 30))])) < 24 * 30 + 10


@pytest.mark.parametrize(("corpus", "target"), [("orl", 0.025), ("yale-b", 0.005)])
def test_error_rates_on_real_faces(corpora, edgematch, tmp_path, corpus, target):
    folder, scores = corpora / "faces" / corpus, tmp_path / "scores.csv"
    lists = ("--enrol", folder / "enrol.csv", "--trials", folder / "trials.csv")
    edgematch("score", "--matcher", "face-wavelet", *lists, "-o", scores)
    figures = json.loads(edgematch("evaluate", scores, "--json").stdout)
    assert figures["eer"] <= target
    assert figures["fta"] < 0.001
    rows = list(csv.DictReader(scores.read_text().splitlines()))
    genuine, impostor = (
        [int(row["accepted"]) for row in rows if row["kind"] == kind] for kind in ("genuine", "impostor")
    )
    assert np.mean(impostor) <= MATCHER.operating_point.fmr
    assert 1 - np.mean(genuine) <= MATCHER.operating_point.fnmr
