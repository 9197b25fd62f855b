import io
import json
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.collections import PolyCollection
from PIL import Image

from browsers import QUIET_BROWSER
from edgematch.evaluation import Evaluation, Scores, read_scores
from edgematch.evaluation.pictures import people_pictures, zoo
from edgematch.evaluation.report import html_report
from edgematch.spreadsheet import write_csv

MARKUP = '</svg><img src=x onerror="document.title=1">'
NAMES = [MARKUP, "$\\frac{$", "_李\x07", "=1+1", "007", "7", "Zoë", "dove"]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Eight people with three samples each, among them one of each animal.

    The first is a worm, who fails at a threshold of 5. One sample of theirs passes as the second person,
    though their mean score as that person is far below the threshold.
    """
    own = [4, 9.5, 4.5, 7, 7.1, 7.2, 7.3, 9]
    likeness = [1, 0.9, -1, 0, 0.1, 0.2, 0.3, -0.9]
    rows = []
    for claimed, actual, sample in np.ndindex(8, 8, 3):
        score = own[claimed] + sample if claimed == actual else likeness[claimed] + likeness[actual]
        score = 8 if (claimed, actual, sample) == (1, 0, 0) else score + (claimed == actual == 2) / 2
        rows.append([NAMES[claimed], NAMES[actual], sample, score])
    path = tmp_path_factory.mktemp("site") / "site.csv"
    with path.open("wb") as file:
        write_csv(file, ["subject", "true_subject", "file", "score"], rows)
    return path


def crowd(people, separation):
    claimed, actual = np.indices((people, people)).reshape(2, -1)
    score = np.random.default_rng(0).normal(size=people**2) + separation * (claimed == actual)
    return Scores.of(score, np.where(claimed == actual, "genuine", "impostor"), claimed, actual)


def test_json_has_the_promised_keys(edgematch, tmp_path):
    (tmp_path / "s").write_text("1 .9\n1 .8\n1 nan\n1 .3\n-1 .1\n-1 .2\n-1 .4\n")
    found = json.loads(edgematch("evaluate", tmp_path / "s", "--json").stdout)
    assert [found[key] for key in ("genuine", "impostor", "fta", "eer", "auc")] == pytest.approx(
        [3, 3, 1 / 7, 1 / 3, 8 / 9]
    )
    assert found["fnmr_at_fmr"] == pytest.approx(dict.fromkeys(["0.01", "0.001", "0.0001"], 1 / 3))
    assert list(found["unsupported"]) == ["0.01", "0.001", "0.0001"]


def test_distances_must_be_declared(edgematch, tmp_path):
    (tmp_path / "g").write_text(".1\n.2\n.3\n")
    (tmp_path / "i").write_text(".7\n.8\n.9\n")
    files = ["--genuine", tmp_path / "g", "--impostor", tmp_path / "i"]
    assert "look like distances" in edgematch("evaluate", *files, expect=2).stderr
    found = json.loads(edgematch("evaluate", *files, "--distance", "--threshold", 0.7, "--json").stdout)
    assert (found["eer"], found["eer_threshold"]) == (0, 0.5)
    assert (found["thresholds"][0]["threshold"], found["thresholds"][0]["false_matches"]) == (0.7, 1)


def test_the_terminal_names_who_errs(edgematch, site):
    printed = edgematch("evaluate", site, "--threshold", 5).stdout
    assert "4.17% of genuine attempts are turned away and 0.595% of impostors get in" in printed
    assert f"{MARKUP}  turned away in 1 of 3 attempts" in printed


def test_animals_pairs_and_ranks(site):
    found = Evaluation(read_scores(site), threshold=5).to_json()
    animals = [found["zoo"][animal] for animal in ("worms", "chameleons", "phantoms", "doves")]
    assert animals == [[NAMES[0]], [NAMES[1]], [NAMES[2]], ["dove"]]
    assert found["zoo"]["often_rejected"] == [MARKUP]
    assert found["zoo"]["confused"] == [{"actual": NAMES[0], "claimed": NAMES[1], "times": 1}]
    assert found["rank"] == {"1": 23 / 24, "5": 1}


def test_someone_always_turned_away_is_named_even_when_many_are(site):
    found = Evaluation(read_scores(site), threshold=9.1).to_json()
    assert found["thresholds"][0]["fnmr"] > 0.5
    assert found["zoo"]["often_rejected"][:2] == [NAMES[0], NAMES[2]]


def test_ranks_need_probes_that_can_be_told_apart(tmp_path):
    (tmp_path / "s").write_text("a a x .9\na a x .8\nb a x .85\nb b x .9\n")
    assert Evaluation(read_scores(tmp_path / "s")).ranks is None


def arrow_tips(evaluation):
    axes = people_pictures(evaluation)[0].figure.axes[0]
    (heads,) = [shapes for shapes in axes.collections if isinstance(shapes, PolyCollection)]
    return np.array([head.vertices[0] for head in heads.get_paths()])


def test_an_arrow_is_a_real_false_match_that_a_mean_would_hide(site):
    (tip,) = arrow_tips(Evaluation(read_scores(site), threshold=5))
    assert tip == pytest.approx([1, 6 / 7], abs=0.05)  # the best genuine and second most alike


def test_the_zoo_graph_stays_sparse_with_500_people_at_a_high_fmr():
    evaluation = Evaluation(crowd(500, separation=1))
    assert evaluation.settings[0].fmr > 0.25
    assert len(arrow_tips(evaluation)) == zoo.MOST_ARROWS


def test_each_picture_in_each_format(edgematch, site, tmp_path):
    formats = ["--format", "svg", "--format", "png", "--format", "pdf"]
    result = edgematch("evaluate", site, "--development", site, "--pictures", tmp_path, *formats)
    assert result.stderr == ""
    names = {"det", "roc", "epc", "cmc", "distributions", "error-rates", "zoo-plot", "zoo-graph"}
    assert {path.stem for path in tmp_path.iterdir()} == names
    for name in names:
        assert ElementTree.parse(tmp_path / f"{name}.svg").getroot().tag.endswith("svg")
        assert (tmp_path / f"{name}.pdf").read_bytes().startswith(b"%PDF")
        pixels = np.array(Image.open(io.BytesIO((tmp_path / f"{name}.png").read_bytes())).convert("HSV"))
        assert (pixels[..., 1] > 150).sum() > 300, f"{name} has no coloured marks"


@pytest.mark.filterwarnings("error")
def test_scores_that_are_all_alike_still_make_a_report():
    pairs = [(a, b) for a in "abcde" for b in "abcde"]
    kinds = ["genuine" if a == b else "impostor" for a, b in pairs]
    report = html_report([Evaluation(Scores.of([1] * 25, kinds, *zip(*pairs, strict=True)))])
    assert "The equal error rate is 50%" in report


def test_the_report_in_a_browser(edgematch, browser, site, tmp_path):
    from playwright.sync_api import sync_playwright

    other, report = tmp_path / "<b>other.txt", tmp_path / "report.html"
    other.write_text("1 6\n1 2\n-1 1\n-1 5.5\n")
    edgematch("evaluate", site, other, "--threshold", 5, "--report", report)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser, args=QUIET_BROWSER).new_page()
        requests, complaints = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("console", lambda message: complaints.append(message.text))
        page.goto(report.as_uri())
        assert (requests, complaints) == ([report.as_uri()], [])
        assert page.title() == "Evaluation of 2 systems"
        assert page.locator("img, script, b").count() == 0
        assert "site.csv has the lowest equal error rate" in page.locator(".answer").first.inner_text()
        reenrol = page.locator("section", has_text="People to re-enrol").locator("td")
        assert reenrol.all_inner_texts() == [MARKUP, "turned away in 1 of 3 attempts"]
        confused = page.locator("section", has_text="Pairs that get confused").locator("td")
        assert confused.all_inner_texts() == [NAMES[0], NAMES[1], "1", "8"]
        assert "<b>other.txt: EER 50%" in page.locator(".det text").all_text_contents()
        assert {"$\\frac{$", "_李\\x07", "=1+1"} <= set(page.locator(".zoo-graph text").all_text_contents())
        assert page.locator(".zoo-graph .person title").count() == len(NAMES)
        widths = [picture.bounding_box()["width"] for picture in page.locator("figure > svg").all()]
        assert len(widths) == 9 and min(widths) > 400
        assert page.evaluate("document.body.scrollWidth <= innerWidth")


def test_a_report_never_replaces_its_input(edgematch, site):
    assert "is an input" in edgematch("evaluate", site, "--report", site, expect=2).stderr
    assert len(read_scores(site).genuine) == 24


def test_figures_need_no_extra(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "polars", None)
    (tmp_path / "s").write_text("1 0.750000000000000000000000\n-1 0.250000000000000000000000\n" * 7000)
    assert len(read_scores(tmp_path / "s").genuine) == 7000
