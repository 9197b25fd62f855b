"""edge.toml: every setting is shown, and one that could never work stops the edge at its start."""

import re
import sys
import tomllib
from contextlib import closing
from types import SimpleNamespace

import pytest

from edgematch.errors import BadInput, MissingExtra
from edgematch.settings import Settings
from edgematch_edge import settings
from edgematch_edge.kiosk import open_kiosk
from edgematch_edge.outputs import Outputs
from edgematch_edge.sensors import Sensors

TEXT = settings.settings_text(["127.0.0.1:7443"])
TLS = 'certificate = "a.pem"\nkey = "a.key"\n'


def test_every_setting_is_shown_and_the_examples_are_valid():
    uncommented = re.sub(r"(?m)^# (?=\[|\w+ = )", "", TEXT).replace('code = ""', 'code = "0123456789"')
    shown = settings.EdgeSettings.model_validate(tomllib.loads(uncommented))
    parts = [shown, shown.kiosk, *shown.sensor, *shown.output]
    kinds = {
        each for each in vars(settings).values() if isinstance(each, type) and issubclass(each, Settings)
    }
    assert {type(part) for part in parts} == {kind for kind in kinds if not kind.__subclasses__()}
    for part in parts:
        assert part.model_fields_set == set(type(part).model_fields)


def open_parts(folder, text):
    (folder / settings.SETTINGS_FILE).write_text(TEXT + text)
    edge = SimpleNamespace(
        folder=folder, settings=settings.load_settings(folder), identity=SimpleNamespace(name="lobby")
    )
    Sensors(edge, None, None)
    with closing(Outputs(edge, None)):
        open_kiosk(edge, None, SimpleNamespace(), None)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[kiosk]\nlisten = "0.0.0.0:8080"', "it needs a certificate, a key and a pairing_code"),
        (f'[kiosk]\nlisten = "[::]:8080"\n{TLS}', "it needs a certificate, a key and a pairing_code"),
        ('[kiosk]\nlisten = "door.example:80"\npairing_code = "0123456789"', "it needs a certificate"),
        ('[kiosk]\npairing_code = "1234"', "pairing_code: String should have at least 10"),
        ('[kiosk]\nkey = "a.key"', "certificate and key go together"),
        ('[kiosk]\ncertificate = "edge.toml"\nkey = "edge.toml"', "not the unencrypted PEM key"),
        ('[kiosk]\noffer = ["iris"]', "'signature', 'face' or 'pin'"),
        ('[[sensor]]\nkind = "webcam"', "'replay', 'camera'"),
        ('[sensor]\nkind = "camera"', r"write \[\[sensor\]\]"),
        ('[[sensor]]\nsource = "a.avi"', "kind"),
        ('[[sensor]]\nkind = "camera"\nsource = "a.avi"', "needs identify = true"),
        ('[[sensor]]\nkind = "camera"\nsource = "a.avi"\nsubject = "7"', "no video file or device"),
        ('[[sensor]]\nkind = "camera"\nsource = "a.avi"\nsubject = " "', "a subject's id cannot be"),
        ('[[sensor]]\nkind = "replay"\nlist = "lost.csv"', r"sensor 1 \(replay\): .*lost.csv: No such file"),
        ('[[sensor]]\nkind = "replay"\nlist = "list.csv"', "there is no file .*lost.sig"),
        ('[[sensor]]\nkind = "simulated-writers"\nper_second = 0', "per_second"),
        ('[[output]]\nkind = "command"\ncommand = "open $ID"', "no shell is used"),
        ('[[output]]\nkind = "command"\ncommand = ["./list.csv"]', "not a program that this user can run"),
        ('[[output]]\nkind = "mqtt"\nbroker = "localhost"', "'localhost' is not an address"),
        ('[[output]]\nkind = "mqtt"\nbroker = "localhost:1"\ntopic = "{subject}"', "no other braces"),
        ('[[output]]\nkind = "mqtt"\nbroker = "localhost:1"\nretain = true', "retain: no such setting"),
        ('[[output]]\nkind = "mqtt"\nbroker = "localhost:1"\nauthority = "list.csv"', "PEM certificates"),
    ],
)
def test_a_setting_that_could_never_work_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "list.csv").write_text("subject,file\n1,lost.sig\n")
    with pytest.raises(BadInput, match=cause):
        open_parts(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "module", "extra"),
    [
        ("[kiosk]", "aiohttp", "site"),
        ('[[output]]\nkind = "mqtt"\nbroker = "localhost:1"', "paho", "site"),
        ('[[sensor]]\nkind = "camera"\nsource = "a.avi"', "cv2", "face"),
    ],
)
def test_a_missing_extra_gives_the_install_command(tmp_path, monkeypatch, text, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(MissingExtra, match=rf"pip install '.\[{extra}\]'"):
        open_parts(tmp_path, text)
