import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw, ImageFilter, ImageFont
from sklearn.datasets import load_sample_image

from edgematch.corpus import files_by_subject, read_list
from edgematch.errors import BadInput, EnrolmentRefused, UnusableSample
from edgematch.matchers import make_template
from edgematch.matchers.protocol import Calibrated, Identifies, Recalls
from edgematch.samples import Sample, read_sample
from face_models import face_models_folder
from face_pictures import matcher, portrait, saved, scene, score, simulated, template_of


@pytest.fixture(scope="module")
def her():
    return template_of(portrait())


@pytest.fixture(scope="module")
def threshold():
    return matcher().operating_point.threshold


def sideways(image):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    return saved(image.rotate(90, expand=True), "JPEG", exif=exif, quality=92)


def lit_from_the_side(image):
    light = np.exp(-3.5 / (1 + np.exp((image.width / 2 - np.arange(image.width)) / 8)))
    return Image.fromarray((np.asarray(image) * light[:, None]).astype(np.uint8))


def printed_page(paper, ink):
    page = Image.new("L", (200, 200), paper)
    text = "\n".join(["Visitors must report", "to the front desk"] * 5)
    ImageDraw.Draw(page).text((4, 4), text, ink, ImageFont.load_default(20))
    return page


def noise(blur):
    levels = np.random.default_rng(blur).integers(0, 256, (192, 168, 3), dtype=np.uint8)
    return Image.fromarray(levels).filter(ImageFilter.GaussianBlur(blur))


@pytest.mark.parametrize(
    "save",
    [
        sideways,
        lambda image: saved(image.convert("RGBA")),
        lambda image: saved(image.convert("CMYK"), "JPEG", quality=92),
        lambda image: saved(image.quantize()),
        lambda image: saved(image, "WEBP", quality=90),
        lambda image: saved(image.convert("L"), "PPM"),
        lambda image: saved(Image.fromarray(np.asarray(image.convert("L")).astype(np.uint16) * 257)),
        lambda image: saved(image.resize((3000, 4000)).resize((3200, 3750)), "JPEG"),
        lambda image: saved(scene((4000, 3000), (image, 900, (2000, 1500))), "JPEG"),
        lambda image: saved(image.rotate(35)),
    ],
    ids=["exif", "alpha", "cmyk", "palette", "webp", "pgm", "16-bit", "12-megapixel", "distant", "tilted"],
)
def test_a_picture_as_people_have_it_gives_the_clean_result(her, save):
    assert matcher().extract(save(portrait())).embedding @ her.embedding > 0.985


@pytest.mark.parametrize("box", [(70, 45, 195, 175), (85, 62, 178, 165)])
@pytest.mark.parametrize("zoom", [1, 8])
def test_a_face_that_fills_the_frame(her, threshold, box, zoom):
    tight = portrait().crop(box)
    assert score(her, tight.resize((tight.width * zoom, tight.height * zoom))) > threshold


def test_someone_else_is_rejected(her, threshold):
    assert max(score(her, simulated(seed)) for seed in (2, 3, 6)) < threshold - 10


def test_half_a_face_in_darkness_is_carried_by_the_filters(her, threshold):
    probe = matcher().extract(saved(lit_from_the_side(portrait())))
    assert probe.harshness == 1
    assert matcher().compare(her, probe) > threshold
    assert matcher().compare(her, probe) > matcher().compare(her, replace(probe, harshness=0)) + 3


@pytest.mark.parametrize("bystander_at", [(330, 200), (480, 90)])
def test_a_bystander_is_never_the_one_verified(her, threshold, bystander_at):
    picture = scene((600, 400), (portrait(), 230, bystander_at), (simulated(2), 280, (130, 200)))
    assert score(her, picture) < threshold
    assert score(template_of(simulated(2)), picture) > threshold


def test_enrolment_takes_a_dominant_face_and_refuses_an_unclear_one(her, threshold):
    clear = scene((600, 400), (portrait(), 400, (280, 200)), (simulated(2), 112, (530, 150)))
    assert score(template_of(clear), portrait()) > threshold
    pair = scene((520, 300), (portrait(), 300, (130, 150)), (portrait(), 280, (390, 150)))
    with pytest.raises(EnrolmentRefused, match=r"pair\.png: more than one face"):
        make_template(matcher(), [Sample(saved(portrait())), Sample(saved(pair), name="pair.png")])


@pytest.mark.parametrize(("people", "odd"), [("ab", 1), ("baa", 0), ("aaba", 2), ("aabb", None)])
def test_enrolment_refuses_pictures_of_different_people(people, odd):
    faces = {"a": matcher().extract(saved(portrait())), "b": matcher().extract(saved(simulated(2)))}
    with pytest.raises(EnrolmentRefused, match="same person") as refusal:
        matcher().enrol([faces[person] for person in people])
    assert odd in (None, refusal.value.sample)


@pytest.mark.parametrize(
    ("picture", "cause"),
    [
        (lambda: Image.new("L", (168, 192)), "no face"),
        (lambda: Image.new("RGB", (250, 250), "white"), "no face"),
        (lambda: Image.linear_gradient("L"), "no face"),
        (lambda: noise(0), "no face"),
        (lambda: noise(3), "no face"),
        (lambda: printed_page(255, 0), "no face"),
        (lambda: printed_page(0, 255), "no face"),
        (lambda: Image.fromarray(load_sample_image("china.jpg")), "no face"),
        (lambda: Image.fromarray(load_sample_image("flower.jpg")), "no face"),
        (lambda: Image.new("L", (9000, 30)), "no face"),
        (lambda: portrait().reduce(16), "too small"),
        (lambda: portrait().reduce(3), "30"),
        (lambda: scene((640, 480), (portrait(), 70, (320, 240))), "30 pixels"),
        (lambda: portrait().filter(ImageFilter.GaussianBlur(4)), "too blurred"),
    ],
)
def test_no_usable_face_is_a_failure_to_acquire(picture, cause):
    with pytest.raises(UnusableSample, match=cause):
        matcher().extract(saved(picture(), "BMP"))


def test_a_template_stays_small_and_gives_its_faces_back(threshold):
    faces = [matcher().extract(saved(portrait().rotate(angle))) for angle in range(10)]
    stored = matcher().enrol(faces)
    assert len(stored) < 9000
    recalled = matcher().recall(matcher().load(stored))
    assert len(recalled) == 3
    assert all(matcher().compare(template_of(portrait()), face) > threshold for face in recalled)


def test_a_damaged_template_is_refused():
    stored = matcher().enrol([matcher().extract(saved(portrait()))])
    stretched = stored[:8] + (np.frombuffer(stored, "<f4", 128, 8) * 2).tobytes() + stored[520:]
    not_numbers = stored[:8] + b"\xff" * 512 + stored[520:]
    for damaged in (
        b"",
        stored[:-1],
        stored + b"\0",
        stored[:300],
        stretched,
        not_numbers,
        bytes(len(stored)),
    ):
        with pytest.raises(BadInput, match="not a face template"):
            matcher().load(damaged)


def test_thresholds_tighten_as_far_as_they_were_measured(threshold):
    assert all(isinstance(matcher(), ability) for ability in (Calibrated, Identifies, Recalls))
    thresholds = [matcher().threshold_at(rate) for rate in (1e-2, 1e-3, 1e-4, 3e-5, 0.001 / 1000)]
    assert thresholds == sorted(set(thresholds))
    assert thresholds[2] == pytest.approx(threshold)
    assert matcher().threshold_at(9e-7) is None
    assert matcher().threshold_at(0) is None


def test_threads_get_the_same_features():
    pictures = [saved(portrait()), saved(simulated(2)), saved(simulated(6))] * 3
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(matcher().extract, pictures))
    for picture, face in zip(pictures[:3] * 3, together, strict=True):
        assert np.array_equal(face.embedding, matcher().extract(picture).embedding)


def test_a_controller_loads_neither_detector_nor_network(tmp_path, monkeypatch):
    (tmp_path / "template").write_bytes(matcher().enrol([matcher().extract(saved(portrait()))]))
    monkeypatch.setenv("EDGEMATCH_MODELS", str(face_models_folder()))
    program = """
import sys
from edgematch.matchers import open_matcher
matcher = open_matcher("face")
template, index = matcher.load(open("template", "rb").read()), matcher.new_index()
index.add(7, template)
[face] = matcher.recall(template)
print(index.candidates(face), matcher.compare(template, face) > 20)
print({"dlib", "cv2", "onnxruntime"} & set(sys.modules))
"""
    result = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert result.stdout == "[7] True\nset()\n", result.stderr


@pytest.mark.parametrize(("corpus", "least_accepted"), [("orl", 0.97), ("lfw", 0.9), ("yale-b", 0.85)])
def test_real_faces(corpora, threshold, corpus, least_accepted):
    """Ten people of each corpus, at the default threshold. The benchmarks take everyone."""
    folder, choose = corpora / "faces" / corpus, random.Random(0)
    people = dict(choose.sample(list(files_by_subject(read_list(folder / "enrol.csv")).items()), 10))
    templates = {
        person: matcher().load(make_template(matcher(), [read_sample(path) for path in paths]))
        for person, paths in people.items()
    }
    lines = (folder / "trials.csv").read_text().splitlines()
    trials = [line.split(",")[:2] for line in lines if ",genuine" in line and line.split(",")[0] in people]
    accepted = []
    for person, file in choose.sample(trials, 60):
        try:
            face = matcher().extract((folder / file).read_bytes())
        except UnusableSample:
            continue
        admitted = {
            who for who, template in templates.items() if matcher().compare(template, face) >= threshold
        }
        assert admitted <= {person}
        accepted += admitted
    assert len(accepted) / 60 >= least_accepted
