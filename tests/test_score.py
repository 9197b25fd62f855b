import csv
import io
import json
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from edgematch import scoring
from edgematch.corpus import files_by_subject, read_folder, read_list
from edgematch.errors import BadInput
from edgematch.evaluation import Evaluation, read_scores
from edgematch.matchers import make_template, open_matcher
from edgematch.samples import read_sample
from edgematch.spreadsheet import from_cell, to_cell, write_csv
from edgematch.synthetic.signatures import Writer

PEOPLE = ["007", "-1", "=SUM(A1)"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("people")
    for seed, person in enumerate(PEOPLE):
        (folder / person).mkdir()
        for attempt in range(1, 11):
            (folder / person / f"{attempt}.csv").write_bytes(Writer(seed).sign(attempt))
    (folder / "007" / ".DS_Store").write_bytes(b"\0")
    (folder / "empty.csv").write_bytes(b"")
    enrol = [f"{person},{person}/{n}.csv" for person in PEOPLE for n in range(1, 6)]
    (folder / "enrol.csv").write_text("\n".join(["subject,file", *enrol, "few,007/1.csv"]))
    return folder


def rows_of(path):
    return list(csv.reader(io.StringIO(path.read_text(), newline="")))


def test_every_trial_gets_its_score_and_reason_in_order(edgematch, folder, tmp_path):
    trials = [
        ["first", "007", "007/6.csv"],
        ["@note", "=SUM(A1)", "=SUM(A1)/6.csv"],
        ["", "-1", "007/6.csv"],
        ["", "007", "007/6.csv"],
        ["", "007", "007/2.csv"],
        ["", "007", "empty.csv"],
        ["", "007", "missing.csv"],
        ["", "7", "007/6.csv"],
        ["", "few", "007/6.csv"],
    ]
    (folder / "trials.csv").write_text("\n".join(map(";".join, [["Note", "Subject", "File"], *trials])))
    lists = ["--enrol", folder / "enrol.csv", "--trials", folder / "trials.csv"]
    result = edgematch("score", "--matcher", "signature", *lists, "-o", tmp_path / "out.csv")
    header, *rows = rows_of(tmp_path / "out.csv")
    assert header == ["Note", "Subject", "File", "score", "accepted", "reason"]
    assert [[*map(from_cell, row[:3])] for row in rows] == trials
    assert [row[:2] for row in rows[:3]] == [["first", "007"], ["'@note", "'=SUM(A1)"], ["", "-1"]]
    assert [(bool(score), accepted, reason) for *_, score, accepted, reason in rows] == [
        (True, "1", "matched"),
        (True, "1", "matched"),
        (True, "0", "no_match"),
        (True, "1", "matched"),  # each trial is on its own, so the first leaves no trace
        (True, "0", "replay"),
        (False, "0", "unusable_sample"),
        (False, "0", "unusable_sample"),
        (False, "0", "unknown_subject"),
        (False, "0", "not_enrolled"),
    ]
    assert "few is not enrolled: too few samples" in result.stderr
    assert "missing.csv: No such file" in result.stderr

    matcher = open_matcher("signature")
    template = make_template(matcher, [read_sample(folder / f"007/{n}.csv") for n in range(1, 6)])
    probe = matcher.extract((folder / "007/6.csv").read_bytes())
    assert float(rows[0][3]) == matcher.compare(matcher.load(template), probe)


def test_a_folder_is_compared_all_with_all(edgematch, folder, tmp_path):
    result = edgematch("score", "--matcher", "signature", folder, "-o", tmp_path / "out.csv", "--json")
    assert json.loads(result.stdout)["trials"] == 3 * 5 * 3
    files = [row[1] for row in rows_of(tmp_path / "out.csv") if row[0] == row[3] == "007"]
    assert files == [f"007/{n}.csv" for n in range(6, 11)]
    scores = read_scores(tmp_path / "out.csv")
    assert sorted(scores.people) == sorted(PEOPLE)
    assert (len(scores.genuine), len(scores.impostor), Evaluation(scores).ranks.within[0]) == (15, 30, 1)


def test_a_file_is_extracted_once_however_often_it_is_claimed(folder, monkeypatch):
    gallery = scoring.Gallery(open_matcher("signature"))
    gallery.enrol(files_by_subject(read_list(folder / "enrol.csv")))
    (folder / "many.csv").write_text("subject,file\n" + "007,007/7.csv\n-1,-1/7.csv\n-1,007/7.csv\n" * 3)
    extract, extracted = gallery.matcher.extract, []
    monkeypatch.setattr(gallery.matcher, "extract", lambda data: extracted.append(data) or extract(data))
    outcomes = gallery.score_list(read_list(folder / "many.csv"))
    assert [outcome.accepted for outcome in outcomes] == [True, True, False] * 3
    assert len(extracted) == 2


def test_someone_with_too_few_files_is_only_an_impostor():
    gallery, probes = scoring.split_people({"a": list("123456"), "b": ["7"]}, open_matcher("signature"), 4)
    assert (gallery, probes) == ({"a": list("1234")}, [("a", "5"), ("a", "6"), ("b", "7")])


def test_long_work_is_shared_out_and_keeps_its_order(monkeypatch):
    monkeypatch.setattr(scoring, "_cores", lambda: 4)

    def work(job):
        time.sleep(0.01)
        return job, threading.get_ident()

    jobs, threads = zip(*scoring.on_every_core(work, range(60)), strict=True)
    assert jobs == tuple(range(60))
    assert len(set(threads)) > 2


def test_a_list_made_on_windows(folder):
    (folder / "windows.csv").write_bytes(
        "Trials\r\n\r\nSubject;File;Kind\r\nZoë;007\\1.csv;genuine\r\n".encode("cp1252")
    )
    (row,) = read_list(folder / "windows.csv")
    assert (row.subject, row.file, row.get("kind")) == ("Zoë", folder / "007/1.csv", "genuine")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\n", "no header row"),
        ("subject,file\n", "no rows"),
        ("subject,file\na,x\n,y\n", "line 3 has no subject"),
    ],
)
def test_a_bad_list_is_refused(tmp_path, text, cause):
    (tmp_path / "list.csv").write_text(text)
    with pytest.raises(BadInput, match=f"list.csv: .*{cause}"):
        read_list(tmp_path / "list.csv")


def test_a_folder_without_people_is_refused(folder):
    with pytest.raises(BadInput, match="no subfolder"):
        read_folder(folder / "007")


@given(st.text("'=+-@\t\r\n 1.eA(", max_size=6))
def test_no_cell_starts_a_formula_and_every_cell_comes_back(text):
    file = io.BytesIO()
    write_csv(file, ["a", "b"], [[text, None]])
    cell = list(csv.reader(io.StringIO(file.getvalue().decode(), newline="")))[1][0]
    assert from_cell(cell) == text
    if cell.lstrip()[:1] in tuple("=+-@"):
        float(cell)


def test_numbers_are_left_alone():
    assert [*map(to_cell, ["-1", "007", -2.5e-7, "-1+1", "O'Neil"])] == [
        "-1",
        "007",
        "-2.5e-07",
        "'-1+1",
        "O'Neil",
    ]
