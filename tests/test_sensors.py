"""The sensors that an edge runs from its settings."""

import json
from collections import Counter

import numpy as np
import pytest

from edgematch.samples import Sample
from edgematch.synthetic.faces import Person
from edgematch_cli.subject_simulate import enrol_simulated
from people import Signer, eventually, logged, write_files


def add_sensors(fleet, name, *sensors):
    edge = fleet.add_edge(name, start=False)
    for settings in sensors:
        edge.configure(
            "", "[[sensor]]\n" + "".join(f"{key} = {json.dumps(settings[key])}\n" for key in settings)
        )
    return edge


def decisions(fleet, edge, sensors):
    eventually(lambda: len(edge.events("sensor_finished")) == sensors, 90)
    eventually(lambda: len(of_edge(fleet, edge)) == edge.log_path.read_text().count('"event": "decision"'))
    return of_edge(fleet, edge)


def of_edge(fleet, edge):
    return [each for each in logged(fleet.operator, kinds=["decision"]) if each.entry.edge == edge.name]


def test_simulated_people_pass_and_their_impostors_do_not(shared_fleet, edgematch):
    fleet = shared_fleet
    enrolled = edgematch("subject", "simulate", "--people", 2, "--json", "--profile", fleet.profile)
    assert json.loads(enrolled.stdout)["enrolled"] == 2
    assert [enrol_simulated(fleet.operator, 3, name) for name in ("signature", "face-wavelet")] == [1, 3]
    assert list(fleet.operator.person("simulated-0003").groups) == ["simulated"]
    common = {"people": 3, "per_second": 100, "attempts": 12, "impostors": 0}
    edge = add_sensors(
        fleet, "simulated", common | {"kind": "simulated-writers"}, common | {"kind": "simulated-camera"}
    )
    edge.start()
    made = decisions(fleet, edge, 2)
    assert {each.subject for each in made} == {"simulated-0001", "simulated-0002", "simulated-0003"}
    passed = Counter(each.record.comparisons[0].matcher for each in made if each.record.accepted)
    assert len(made) == 24 and min(passed["signature"], passed["face-wavelet"]) >= 6
    edge.stop()

    edge.configure("impostors = 0\n", "impostors = 1\n")
    edge.start()
    made = decisions(fleet, edge, 2)[24:]
    assert len(made) == 24 and sum(each.record.accepted for each in made) <= 4
    edge.stop()


def test_a_list_is_replayed_in_order_at_its_pace_and_past_a_lost_file(shared_fleet):
    writer = Signer("007").enrol(shared_fleet.operator)
    edge = add_sensors(shared_fleet, "replaying", {"kind": "replay", "list": "trials.csv", "per_second": 5})
    samples = [writer.signature(), writer.forgery(), writer.signature(), Sample(b""), writer.signature()]
    files = write_files(edge.folder, samples)
    rows = [f"{subject};{file.name}" for subject, file in zip(["007"] * 4 + ["7"], files, strict=True)]
    (edge.folder / "trials.csv").write_text("\n".join(["Trials", "Subject;File", *rows]))
    # It waits for the first sync, or the list would be spent on an empty cache.
    edge.link.cut()
    edge.start()
    files[2].unlink()
    edge.link.restore()
    made = decisions(shared_fleet, edge, 1)
    assert [each.record.reason for each in made] == [
        "matched",
        "no_match",
        "unusable_sample",
        "unknown_subject",
    ]
    assert made[-1].time - made[0].time > 0.4e6
    assert [each["cause"] for each in edge.events("sensor_failed")] == [
        "the file of row 3 cannot be read, or is too large"
    ]
    edge.stop()


@pytest.fixture(scope="module")
def cv2():
    pytest.importorskip("dlib")
    return pytest.importorskip("cv2")


def scene(cv2, person, attempt):
    face = cv2.imdecode(np.frombuffer(Person(person).photo(attempt), np.uint8), cv2.IMREAD_COLOR)
    larger = cv2.resize(face, (192, 224), interpolation=cv2.INTER_CUBIC)
    return cv2.copyMakeBorder(larger, 38, 38, 104, 104, cv2.BORDER_REPLICATE)


def test_the_sharp_frame_is_the_best(cv2):
    import dlib

    from edgematch_edge.sensors.frames import merit

    detector, sharp = dlib.get_frontal_face_detector(), scene(cv2, 5, 7)
    spoilt = [cv2.blur(sharp, (9, 1)), cv2.blur(sharp, (1, 9)), cv2.GaussianBlur(sharp, (0, 0), 2)]
    assert merit(detector, sharp) > max(merit(detector, each) for each in spoilt) > 0
    assert merit(detector, np.full_like(sharp, 90)) == 0


def test_each_second_of_a_visit_gives_its_best_frame(cv2):
    from edgematch_edge.sensors.frames import Frame, best_frames

    merits = [0, 1, 3, 2, 1, 4, 0, 0, 0, 0, 0, 0, 0, 5, 6]
    chosen = best_frames(Frame(place / 4, None, merit) for place, merit in enumerate(merits))
    assert [(visit, frame.merit) for visit, frame in chosen if frame] == [(1, 3), (1, 4), (2, 6)]


def test_a_camera_opens_once_for_a_visit_and_a_broken_one_is_reported(shared_fleet, cv2):
    fleet = shared_fleet
    edge = add_sensors(
        fleet,
        "watching",
        {"kind": "camera", "source": "door.avi", "subject": "owner"},
        {"kind": "camera", "source": "edge.toml", "subject": "owner"},
    )
    scenes = [scene(cv2, 5, attempt) for attempt in (7, 1, 2)]
    pictures = [Sample(cv2.imencode(".png", each)[1].tobytes()) for each in scenes]
    fleet.operator.enrol("owner", "face-wavelet", pictures, allow_duplicate=True)
    video = cv2.VideoWriter(str(edge.folder / "door.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 4, (400, 300))
    blurred, empty = cv2.GaussianBlur(scenes[0], (0, 0), 3), np.full_like(scenes[0], 90)
    for frame in [empty, *[blurred, scenes[0], blurred] * 3, *[empty] * 5, scene(cv2, 3, 7), empty]:
        video.write(frame)
    video.release()
    edge.start()
    assert [each.record.reason for each in decisions(fleet, edge, 1)] == ["matched", "no_match"]
    assert eventually(
        lambda: any(
            each.health.startswith("sensor 2 (camera): cannot read pictures from")
            for each in fleet.operator.status().edges
        )
    )
    assert edge.stop() == 0
