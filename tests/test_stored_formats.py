"""What users stored in each format opens whole, and its people still verify."""

import json
import re
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest

from edgematch.operator_client import Operator
from edgematch.samples import read_sample
from edgematch.sensor_client import Sensor
from edgematch_cli.fleet import Daemon, free_address
from people import logged

STORES = sorted(Path(__file__).with_name("stores").glob("format-*.tar.xz"))


def test_there_is_a_store_to_open():
    assert STORES


@pytest.mark.parametrize("store", STORES, ids=lambda path: path.name)
def test_a_stored_fleet_opens_whole(edgematch, store, tmp_path):
    shutil.unpack_archive(store, tmp_path)
    expected, address = json.loads((tmp_path / "expected.json").read_text()), free_address()
    controller, door = Daemon("central", tmp_path / "central"), Daemon("edge", tmp_path / "edge")
    for settings in (controller.folder / "central.toml", door.folder / "edge.toml"):
        settings.write_text(re.sub(r"127\.0\.0\.1:\d+", address, settings.read_text()))
    # The stored profile will have expired.
    edgematch("central", "recover", controller.folder)
    profile = controller.folder / "operator.toml"

    with ExitStack() as running:
        for daemon in (controller, door):
            running.callback(daemon.stop)
            daemon.start()
        operator, sensor = (
            running.enter_context(Operator(profile)),
            running.enter_context(Sensor(door.folder)),
        )
        result = operator.wait_for_sync(120)
        assert result.in_sync and not result.repaired and not door.events("cache_discarded")
        assert {person.id for person in operator.people()} == {*expected["people"], "suspended"}
        assert [each.transaction for each in logged(operator, kinds=["decision"])] == expected["transactions"]
        for subject, matcher in expected["people"].items():
            answer = sensor.verify(subject, read_sample(tmp_path / "probes" / matcher))
            assert (answer.reason, answer.name) == ("matched", f"Name of {subject}")
        replayed = read_sample(tmp_path / "probes" / "replayed")
        reasons = [sensor.verify(subject, replayed).reason for subject in ("007", "suspended", "erased")]
        assert reasons == ["replay", "suspended", "unknown_subject"]
        edgematch("audit", "verify", "--witness", tmp_path / "log.bundle", "--profile", profile)

    edgematch("audit", "verify", tmp_path / "log.bundle", "--key", controller.folder / "authority.pem")
    passphrase = {"EDGEMATCH_PASSPHRASE": expected["passphrase"]}
    restored = edgematch(
        "central", "restore", tmp_path / "backup", tmp_path / "restored", "--json", env=passphrase
    )
    assert json.loads(restored.stdout)["records"] == expected["records"]
