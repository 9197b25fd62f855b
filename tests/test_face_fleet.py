"""Faces through real processes, from installing the model to changing it."""

import json

from edgematch.samples import Sample
from face_models import dlib_folder
from face_own_model import write_own_model
from face_pictures import portrait, saved, simulated


def test_faces_through_the_whole_system(fleet, edgematch, tmp_path):
    def operate(*arguments, expect=0):
        env = {"EDGEMATCH_PROFILE": str(fleet.profile), "EDGEMATCH_MODELS": str(tmp_path / "operator")}
        return edgematch(*arguments, env=env, expect=expect)

    her, him = tmp_path / "her.png", tmp_path / "him.png"
    portrait().save(her)
    simulated(2).save(him)
    her_again, him_again = Sample(saved(portrait().rotate(8))), Sample(saved(simulated(2).rotate(4)))

    edge = fleet.add_edge("door", start=False)
    edge.environment["EDGEMATCH_MODELS"] = str(tmp_path / "nothing")
    edge.configure("identify = false", "identify = true")
    # At this rate, the matcher can vouch for a search among two people but not three.
    edge.configure("identify_false_finds = 0.001", "identify_false_finds = 0.0000025")
    edge.start()

    assert json.loads(operate("model", "add", dlib_folder(), "--json").stdout)["published"]
    operate("subject", "enrol", "grace", "--matcher", "face", her)
    fleet.wait_for_sync()
    assert edge.sensor.verify("grace", her_again).accepted
    assert edge.sensor.verify("grace", him_again).reason == "no_match"
    unusable = edge.sensor.verify("grace", Sample(saved(portrait().crop((0, 200, 256, 300)))))
    assert (unusable.reason, "no face" in unusable.detail) == ("unusable_sample", True)
    alone = edge.sensor.identify(her_again)
    assert (alone.accepted, alone.subject) == (True, "grace")
    assert not edge.sensor.identify(him_again).HasField("subject")

    fleet.operator.enrol("sam", "face", [Sample(him.read_bytes())])
    fleet.wait_for_sync()
    among_two = edge.sensor.identify(him_again)
    assert among_two.subject == "sam"
    assert among_two.threshold > alone.threshold

    assert (
        "already enrolled as 'grace'"
        in operate("subject", "enrol", "twin", "--matcher", "face", her, expect=2).stderr
    )
    fleet.operator.enrol("twin", "face", [Sample(her.read_bytes())], allow_duplicate=True)
    fleet.wait_for_sync()
    assert edge.sensor.identify(her_again).reason == "gallery_too_large"

    fleet.operator.erase("twin")
    fleet.operator.erase("sam")
    fleet.wait_for_sync()
    assert edge.sensor.identify(her_again).subject == "grace"
    assert not edge.sensor.identify(him_again).accepted

    operate("model", "add", write_own_model(tmp_path / "own"))
    operate("subject", "enrol", "sam", "--matcher", "face", him)
    fleet.wait_for_sync()
    old, new = edge.sensor.verify("grace", her_again), edge.sensor.verify("sam", him_again)
    assert old.accepted and new.accepted
    assert old.comparisons[0].version != new.comparisons[0].version
    listed = operate("subject", "list").stdout.splitlines()
    assert [line.split()[0] for line in listed if "enrol again" in line] == ["grace"]
