import gzip
import json
import math

import numpy as np
import pytest

from edgematch.errors import BadInput
from edgematch.evaluation import Evaluation, blocks, read_classes, read_scores

GENUINE, IMPOSTOR = [0.75, 0.9], [-0.25, 0.5]
PLAIN = "1 0.9\n-1 -0.25\n-1 0.5\n1 0.75\n"
FOUR = "a a p1 0.9\na b p2 -0.25\nb a p1 0.5\nb b p2 0.75\n"
NAMED = "subject,true_subject,score\na,a,0.9\na,b,-0.25\nb,a,0.5\nb,b,0.75\n"
MATRIX = ",a,b\na,0.9,-0.25\nb,0.5,0.75\n"

SAME_SCORES = {
    "label score": PLAIN,
    "savetxt": "".join(f"{float(x):.18e} {float(y):.18e}\n" for x, y in map(str.split, PLAIN.splitlines())),
    "score first": "0.9 target\n-0.25 nontarget\n0.5 nontarget\n0.75 target\n",
    "aligned": "  1\t 0.9 \n -1  -0.25\n -1   0.5\n  1   0.75",
    "space after comma": PLAIN.replace(" ", ", "),
    "four columns": FOUR,
    "four numeric columns": "1 2 7 -0.25\n1 1 8 0.9\n2 1 8 0.5\n2 2 7 0.75\n",
    "five columns": "a m a p1 0.9\na m b p2 -0.25\nb m a p1 0.5\nb m b p2 0.75\n",
    "unknown header": "enrolled,tested,photo,result\n" + FOUR.replace(" ", ","),
    "header": NAMED,
    "kinds": "Score;Kind\n0,9;Genuine\n-0,25;IMPOSTER\n0,5;Non-mated\n0,75;TRUE\n",
    "matrix": MATRIX,
    "matrix in another order": "id,b,a\na,-0.25,0.9\nb,0.75,0.5\n",
    "joined files": NAMED.replace("b,a,", "subject,true_subject,score\nb,a,"),
    "a total": NAMED + "Total,,1.9\n",
}
SAVED = {
    "as it is": str.encode,
    "Windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": lambda text: text.encode("utf-16"),
    "title and remark": lambda text: f"Genuine score export\n\n{text}\n\nchecked\n".encode(),
}


@pytest.fixture
def saved(tmp_path):
    def save(content, name="scores.txt"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.fixture(params=["table reader", "polars"])
def small_blocks(request, monkeypatch):
    """Makes a few hundred rows take the path of ten million; counts the blocks that polars read."""
    monkeypatch.setattr(blocks, "HEAD_BYTES", 200)
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 1000)
    monkeypatch.setattr(blocks, "WORTH_POLARS_BYTES", 0 if request.param == "polars" else math.inf)
    by_table, slow = blocks.ScoreFile._by_table, []
    monkeypatch.setattr(blocks.ScoreFile, "_by_table", lambda *args: slow.append(1) or by_table(*args))
    return lambda: request.param == "table reader" or len(slow) == 1


def values(scores):
    return sorted(scores.genuine.score.tolist()), sorted(scores.impostor.score.tolist())


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("form", SAME_SCORES)
def test_every_form_gives_the_same_scores(saved, form, how):
    assert values(read_scores(saved(SAVED[how](SAME_SCORES[form])))) == (GENUINE, IMPOSTOR)


@pytest.mark.parametrize("separator", [";", "\t"])
@pytest.mark.parametrize("text", [PLAIN, FOUR, NAMED, MATRIX])
def test_a_spreadsheet_with_decimal_commas_and_spare_cells(saved, text, separator):
    rows = text.replace(" ", ",").replace(",", separator).replace(".", ",").splitlines()
    padded = "".join(f"{row}{separator * 2}\n{separator * 4}\n" for row in rows)
    assert values(read_scores(saved(padded))) == (GENUINE, IMPOSTOR)


def test_gzip(saved):
    assert values(read_scores(saved(gzip.compress(FOUR.encode()), "s.gz"))) == (GENUINE, IMPOSTOR)


@pytest.mark.parametrize(
    "text",
    [" 0.9\n 0.75\n", "0,9\n0,75\n", "Score\n0,9\n0,75\n", '"0,9"\n"0,75"\n', "a,b,0.9\nc,d,0.75\n",
     "Ann Lee 0.9\nBob 0.75\nTotal 1.65\n", "score,file\n0.9,x\n0.75,y\n"],
)  # fmt: skip
def test_a_file_per_class(saved, text):
    assert values(read_classes(saved(text, "g"), saved("-0.25\n0.5\n", "i"))) == (GENUINE, IMPOSTOR)


def test_numbered_whole_scores_are_not_decimal_commas(saved):
    genuine = saved("1,57\n2,31\n3,88\n4,90\n5,75\n", "g")
    assert values(read_classes(genuine, saved("3\n", "i")))[0] == [31, 57, 75, 88, 90]


@pytest.mark.parametrize("missing", ["", "nan", "N/A"])
@pytest.mark.parametrize("start", ["", "claimed,true,probe,score\n"])
def test_a_first_or_last_row_without_a_score_is_a_failure_to_acquire(saved, missing, start):
    text = f"{start}a,a,p0,{missing}\n{FOUR.replace(' ', ',')}b,a,p3,{missing}\n"
    assert Evaluation(read_scores(saved(text))).fta == 2 / 6


def test_attacks_are_not_impostors(saved):
    rows = "x,x,,4\nx,y,,1\nx,x,print,3\nx,y,mask,2\n"
    scores = read_scores(saved(f"bio_ref_subject_id,probe_subject_id,probe_attack_type,score\n{rows}"))
    assert (*values(scores), scores.forgery.score.tolist()) == ([4], [1], [3, 2])


def test_ids_are_text(saved):
    scores = read_scores(saved("007 007 p 0.9\n007 7 p 0.1\n'=1+1 '=1+1 p 0.8\nZoë -1 p 0.2\n"))
    assert sorted(scores.people) == ["-1", "007", "7", "=1+1", "Zoë"]
    assert values(scores) == ([0.8, 0.9], [0.1, 0.2])


def test_a_failure_to_enrol_is_not_one_to_acquire(saved):
    rows = [
        "subject,file,kind,score,accepted,reason",
        "a,1,genuine,0.9,1,matched",
        "a,2,genuine,,0,unusable_sample",
        "a,3,impostor,0.1,0,no_match",
        "b,3,genuine,,0,not_enrolled",
        "c,3,impostor,,0,unknown_subject",
    ]
    evaluation = Evaluation(read_scores(saved("\n".join(rows))))
    assert (evaluation.fta, evaluation.fte, evaluation.source.not_enrolled) == (1 / 3, 1 / 2, ["b"])


def test_infinite_scores_keep_their_order(saved):
    curve = read_scores(saved("1 inf\n1 0.2\n-1 0.5\n-1 -inf\n")).curve
    assert (len(curve.genuine), len(curve.impostor), curve.auc) == (2, 2, 0.75)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\n\n", "the file is empty"),
        ("0.5\n0.7\n", "not a score file"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0", "not a score file"),
        ("subject,file,score\na,f,0.5\n", "nothing says which scores are genuine"),
        ("kind,score\n", "no usable genuine scores"),
        ("1 0.5\n1 0.7\n", "no usable impostor scores"),
        (PLAIN + "2 0.5\n", "line 5: the label '2'"),
        ("1 #DIV/0!\n" + PLAIN, "line 1: the score '#DIV/0!' is not a number"),
        ("a a p0 high\n" + FOUR, "line 1: the score 'high'"),
        (FOUR + "a b 0.3\n", "line 5: a column is missing"),
        (NAMED.replace(".", ","), "line 2 has 4 values"),
        (NAMED + "a,,0.3\n", "line 6: an id is missing"),
        (MATRIX.replace("0.5", "oops"), "line 3: the score 'oops'"),
    ],
)
def test_bad_files_are_refused_with_the_cause(saved, text, cause):
    with pytest.raises(BadInput, match=f"scores.txt: .*{cause}"):
        read_scores(saved(text))


@pytest.mark.parametrize(
    "row",
    ["{} {} x {}\n", "{},{},x,{}\r\n\r\n", " {}  {}\tx {} \n", '"{}";"{}";"x;y";{};;\n', "{}, {}, x, {}\n"],
)
def test_large_files_read_like_small_ones(saved, small_blocks, row):
    random = np.random.default_rng(0)
    claimed, actual = random.integers(4, size=(2, 400))
    score = random.normal(size=400) + 3 * (claimed == actual)
    score[[100, 399]] = np.nan
    text = "".join(row.format(f"0{a}é", f"0{b}é", s) for a, b, s in zip(claimed, actual, score, strict=True))
    scores = read_scores(saved(text.replace(".", ",") if ";" in row else text))
    np.testing.assert_array_equal(scores.genuine.score, score[claimed == actual])
    np.testing.assert_array_equal(scores.impostor.score, score[claimed != actual])
    assert [scores.people[at] for at in scores.impostor.actual] == [
        f"0{b}é" for b in actual[claimed != actual]
    ]
    assert small_blocks()


@pytest.mark.parametrize(
    ("bad", "cause"), [("1 x", "the score 'x'"), ("7 0.5", "the label '7'"), ("1 2 3", "3 values")]
)
def test_a_fault_deep_in_a_large_file_is_named_by_line(saved, small_blocks, bad, cause):
    with pytest.raises(BadInput, match=f"line 801.* {cause}"):
        read_scores(saved(PLAIN * 200 + f"{bad}\n" + PLAIN * 50))


def test_the_public_score_files_give_the_reference_values(corpora):
    folder = corpora / "scores"
    expected = json.loads((folder / "expected.json").read_text())
    for name, wanted in expected["files"].items():
        if name.startswith("pyeer"):
            scores = read_classes(folder / f"{name}_true.txt", folder / f"{name}_false.txt")
        else:
            scores = read_scores(folder / name)
        found = Evaluation(scores).to_json()
        for key in ("genuine", "impostor", "eer", "auc"):
            assert found[key] == pytest.approx(wanted[key], abs=1e-12), (name, key)
        assert found["fta"] == wanted["unusable"] / (
            wanted["unusable"] + found["genuine"] + found["impostor"]
        )
        for fmr, fnmr in wanted["fnmr_at_fmr"].items():
            assert found["fnmr_at_fmr"][fmr] == pytest.approx(fnmr, abs=1e-12), (name, fmr)
    for names, wanted in expected["development_to_evaluation"].items():
        development, held_out = (read_scores(folder / name) for name in names.split(" -> "))
        found = Evaluation(held_out, development=development).to_json()
        assert found["hter"] == pytest.approx(wanted["hter_at_development_eer"], abs=1e-12)
        assert found["epc"] == pytest.approx(wanted["epc_hter"], abs=1e-12)
