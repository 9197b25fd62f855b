import json


def test_the_story_with_simulated_faces(edgematch):
    story = edgematch("demo", "--faces").stdout
    steps = [
        "Enrolled 8 simulated faces",
        "The controller stops",
        "comes back",
        "rejected, suspended",
        "each exactly once",
    ]
    positions = [story.index(step) for step in steps]
    assert positions == sorted(positions)


def test_the_main_job_on_real_signatures(edgematch, corpora):
    corpus = corpora / "signatures" / "svc2004-task2"
    outcome = json.loads(edgematch("demo", "--signatures", corpus, "--json").stdout)
    trials = len((corpus / "trials.csv").read_text().splitlines()) - 1
    # And the suspended person, once at each edge.
    assert outcome["decisions"] == outcome["logged"] == trials + 2 and outcome["exactly_once"]
    (result,) = outcome["results"]
    share = {truth: result["accepted"][truth] / tried for truth, tried in result["tried"].items()}
    assert result["enrolled"] == 20
    assert share["genuine"] >= 0.92 and share["forgery"] <= 0.06 and share["impostor"] <= 0.005


def test_a_folder_that_is_no_corpus(edgematch, tmp_path):
    assert "enrol.csv" in edgematch("demo", "--signatures", tmp_path, expect=2).stderr
