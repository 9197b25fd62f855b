"""Decisions at a real edge, through the Python client and the command line."""

import json
import os
import signal
import stat
from concurrent.futures import ThreadPoolExecutor

import pytest

from edgematch.errors import BadInput
from edgematch.samples import Sample
from edgematch.synthetic.faces import Person
from edgematch.v1.admin_pb2 import PolicyChange
from people import Signer, eventually, logged, write_files


@pytest.fixture(scope="module")
def door(shared_fleet):
    return shared_fleet.add_edge("door")


@pytest.fixture
def enrolled(shared_fleet, door, request):
    def enrol(subject=None, **options):
        signer = Signer(subject or request.node.name).enrol(shared_fleet.operator, **options)
        shared_fleet.wait_for_sync()
        return signer

    return enrol


def test_the_command_accepts_rejects_and_says_why(edgematch, door, enrolled, tmp_path):
    zoe = enrolled("Zoë", name="Zoë Müller")
    genuine, forged, empty = write_files(tmp_path, [zoe.signature(), zoe.forgery(), Sample(b"")])

    def verify(subject, file, expect):
        return json.loads(
            edgematch("verify", "--edge", door.folder, subject, file, "--json", expect=expect).stdout
        )

    answer = verify("Zoë", genuine, 0)
    assert (answer["accepted"], answer["reason"], answer["name"]) == (True, "matched", "Zoë Müller")
    assert answer["score"] >= answer["threshold"] and answer["probability"] > 0.5 and answer["transaction"]
    assert verify("Zoë", forged, 1)["reason"] == "no_match"
    assert verify("Zoe", genuine, 1)["reason"] == "unknown_subject"
    unusable = verify("Zoë", empty, 1)
    assert (unusable["reason"], unusable["score"]) == ("unusable_sample", None) and "empty" in unusable[
        "detail"
    ]
    assert (
        "No such file"
        in edgematch("verify", "--edge", door.folder, "Zoë", tmp_path / "gone", expect=2).stderr
    )
    assert edgematch("verify", "--edge", tmp_path, "Zoë", genuine, expect=2).stderr == (
        f"edgematch: no edge is running in {tmp_path}\n"
    )


def test_ids_are_opaque_text(door, enrolled):
    bond, seven, accented = enrolled("007"), enrolled("7"), enrolled("Ren\u00e9e")
    assert door.sensor.verify("007", bond.signature()).accepted
    assert door.sensor.verify("7", seven.signature()).accepted
    assert door.sensor.verify("7", bond.signature()).reason == "no_match"
    assert door.sensor.verify(" 7", seven.signature()).reason == "unknown_subject"
    assert door.sensor.verify("Rene\u0301e", accented.signature()).accepted


def test_a_picture_from_someone_enrolled_only_by_signature(door, enrolled):
    assert door.sensor.verify(enrolled().id, Sample(Person(1).photo(0))).reason == "not_enrolled"


def test_two_signatures_in_one_request_are_not_two_tries(door, enrolled):
    signer = enrolled()
    with pytest.raises(BadInput, match="more than one signature"):
        door.sensor.verify(signer.id, signer.forgery(), signer.signature())


def test_a_face_and_a_signature_make_one_decision_and_one_record(shared_fleet, door, enrolled):
    signer, face = enrolled(), Person(2)
    shared_fleet.operator.enrol(signer.id, "face-wavelet", [Sample(face.photo(n)) for n in range(3)])
    shared_fleet.wait_for_sync()
    answer = door.sensor.verify(signer.id, Sample(face.photo(3)), signer.signature())
    assert answer.accepted and answer.threshold == 0
    assert not door.sensor.verify(signer.id, Sample(Person(3).photo(0)), signer.forgery()).accepted
    shared_fleet.wait_for_sync()
    (record,) = logged(shared_fleet.operator, transaction=answer.transaction)
    assert [each.matcher for each in record.record.comparisons] == ["face-wavelet", "signature"]


def test_suspend_and_resume_are_pushed(shared_fleet, door, enrolled):
    signer, operator = enrolled(), shared_fleet.operator
    assert operator.wait_for_denial(operator.suspend(signer.id)) == []
    assert door.sensor.verify(signer.id, signer.signature()).reason == "suspended"
    assert operator.wait_for_denial(operator.resume(signer.id)) == []
    assert door.sensor.verify(signer.id, signer.signature()).accepted


def test_a_burst_outruns_neither_the_replay_memory_nor_the_lockout(door, enrolled):
    signer = enrolled()
    genuine, forgeries = signer.signature(), [signer.forgery() for _ in range(12)]
    with ThreadPoolExecutor(12) as sensors:
        same = list(sensors.map(lambda _: door.sensor.verify(signer.id, genuine).reason, range(3)))
        assert sorted(same) == ["matched", "replay", "replay"]
        assert door.sensor.verify(signer.id, signer.signature()).accepted
        forged = list(sensors.map(lambda sample: door.sensor.verify(signer.id, sample).reason, forgeries))
    assert sorted(forged) == ["locked_out"] * 7 + ["no_match"] * 5


def test_replays_retries_and_lockouts_survive_a_kill_and_a_lost_cache(shared_fleet, door, enrolled):
    signer, locked = enrolled(), enrolled("locked")
    shared_fleet.operator.change_policy(PolicyChange(lockout_seconds=3600))
    accepted, retried = signer.signature(), signer.signature()
    assert door.sensor.verify(signer.id, signer.references[2]).reason == "replay"
    assert door.sensor.verify(signer.id, accepted).accepted
    for _ in range(5):
        assert door.sensor.verify("locked", locked.forgery()).reason == "no_match"
    first = door.sensor.verify(signer.id, retried, request_id="r1")
    assert first.accepted and door.sensor.verify(signer.id, retried, request_id="r1") == first
    with pytest.raises(BadInput, match="request id"):
        door.sensor.verify(signer.id, accepted, request_id="r1")

    door.kill()
    for path in door.folder.glob("cache.db*"):
        path.unlink()
    door.start()
    shared_fleet.wait_for_sync()
    assert door.sensor.verify(signer.id, retried, request_id="r1") == first
    assert door.sensor.verify(signer.id, Sample(accepted.data.replace(b"\n", b"\r\n"))).reason == "replay"
    assert door.sensor.verify("locked", locked.signature()).reason == "locked_out"

    shared_fleet.operator.unlock("locked")
    shared_fleet.wait_for_sync()
    assert door.sensor.verify("locked", locked.signature()).accepted
    assert len(logged(shared_fleet.operator, subject=signer.id, accepted=True)) == 2


def test_an_edge_stops_accepting_past_the_offline_limit(shared_fleet, door, enrolled):
    signer = enrolled()
    shared_fleet.operator.change_policy(PolicyChange(offline_limit_seconds=3))
    shared_fleet.wait_for_sync()
    door.link.cut()
    try:
        eventually(lambda: door.sensor.verify(signer.id, Sample(b"")).reason == "cache_too_old")
        assert door.sensor.verify(signer.id, signer.signature()).reason == "cache_too_old"
    finally:
        shared_fleet.operator.change_policy(PolicyChange(offline_limit_seconds=3600))
        door.link.restore()
    shared_fleet.wait_for_sync()
    assert door.sensor.verify(signer.id, signer.signature()).accepted


def test_no_file_or_log_line_shows_an_id_a_name_or_a_sample(shared_fleet, door, enrolled):
    signer = enrolled("payroll-8841", name="Ingeborg Achterberg")
    sample = signer.signature()
    assert door.sensor.verify(signer.id, sample, request_id="payroll-8841/1").accepted
    shared_fleet.wait_for_sync()
    files = [path for path in shared_fleet.folder.rglob("*") if path.is_file()]
    for secret in (b"payroll-8841", b"Achterberg", sample.data[100:140], signer.references[0].data[100:140]):
        assert [path for path in files if secret in path.read_bytes()] == []
    assert all(stat.S_IMODE(path.stat().st_mode) & 0o077 == 0 for path in files if path.suffix != ".log")
    for daemon in (door, shared_fleet.controller):
        assert all(
            {"time", "event"} <= json.loads(line).keys() for line in daemon.log_path.read_text().splitlines()
        )


def test_a_second_daemon_is_refused_and_the_first_stops_cleanly(edgematch, door):
    assert "already running" in edgematch("edge", "run", door.folder, expect=2).stderr
    assert door.sensor.is_serving()
    door.send(signal.SIGTERM)
    assert door.process.wait(30) == 0 and door.events("stopped")
    assert not door.sensor.is_serving()


def test_a_deep_folder_and_a_socket_group(shared_fleet, door, tmp_path):
    import grp

    door.stop()
    deep = tmp_path / ("d" * 60) / ("é ?%" * 12)
    deep.parent.mkdir()
    door.configure('# socket_group = "sensors"', f'socket_group = "{grp.getgrgid(os.getegid()).gr_name}"')
    home, door.folder = door.folder, door.folder.rename(deep)
    try:
        door.start()
        assert door.sensor.verify("nobody", Sample(b"")).reason == "unknown_subject"
        assert [stat.S_IMODE(path.stat().st_mode) for path in (deep, deep / "edge.sock")] == [0o710, 0o660]
    finally:
        door.stop()
        door.folder = deep.rename(home)
    door.start()
