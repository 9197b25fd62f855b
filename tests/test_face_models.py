import bz2
import json
import os
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import dlib
import numpy as np
import pytest

from edgematch.errors import BadInput, MatcherUnavailable, Unreachable
from edgematch.matchers import open_matcher
from edgematch.matchers.face import bundle, load, sources
from edgematch.matchers.face.geometry import LANDMARKS, fit
from edgematch.matchers.face.network import Network
from edgematch.models import ModelStore, model_version
from face_models import dlib_folder, face_model
from face_own_model import MANIFEST, write_own_model
from face_pictures import portrait, saved, simulated


@pytest.fixture(scope="module")
def packed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("packed")
    for published in (sources.WEIGHTS, sources.LANDMARKS):
        (folder / f"{published.name}.bz2").write_bytes(
            bz2.compress((dlib_folder() / published.name).read_bytes(), 1)
        )
    return folder


@pytest.fixture
def serve(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    servers = []

    def start(folder):
        servers.append(
            ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder))
        )
        threading.Thread(target=servers[-1].serve_forever, args=[0.01]).start()
        return f"http://127.0.0.1:{servers[-1].server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def test_the_converted_network_and_its_alignment_agree_with_dlib():
    path = face_model().path
    network = Network(bundle.read_part(path, bundle.NETWORK), bundle.read_manifest(path))
    theirs = dlib.face_recognition_model_v1(str(dlib_folder() / sources.WEIGHTS.name))
    predictor = dlib.shape_predictor(str(dlib_folder() / sources.LANDMARKS.name))
    picture = np.array(portrait())
    shape = predictor(picture, dlib.get_frontal_face_detector()(picture)[0])
    chip = dlib.get_face_chip(picture, shape)
    expected = np.array(theirs.compute_face_descriptor(chip))
    # Two pictures of one person are about 0.4 apart, and two people 0.8.
    assert np.linalg.norm(network.run(chip) - expected) < 0.065
    pose = fit(LANDMARKS, np.array([complex(part.x, part.y) for part in shape.parts()]))
    assert np.linalg.norm(network.run(network.view.cut(picture, pose)) - expected) < 0.09
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"


def test_fetch_installs_the_same_version_as_add(edgematch, packed, serve, tmp_path):
    result = edgematch(
        "model", "fetch", "--url", serve(packed), "--json", env={"EDGEMATCH_MODELS": str(tmp_path)}
    )
    assert json.loads(result.stdout)["version"] == face_model().version
    assert open_matcher("face", models=ModelStore(tmp_path)).version == face_model().version


def test_every_host_makes_the_same_model():
    """Templates name this version. If it changes, everyone is asked to enrol again."""
    assert face_model().version == "eadd52dd13811635a259028609800bf3"


@pytest.mark.parametrize(
    ("content", "error", "cause"),
    [
        (None, Unreachable, "404"),
        (b"<html>Sign in</html>", Unreachable, "Invalid data"),
        (bz2.compress(bytes(9999))[:-9], Unreachable, "ended"),
        (bz2.compress(b"other weights"), BadInput, "SHA-256"),
        (bz2.compress(bytes(2**20)) * 100, BadInput, "SHA-256"),
    ],
    ids=["missing", "page", "cut short", "other", "endless"],
)
def test_a_bad_download_is_refused(serve, tmp_path, content, error, cause):
    if content:
        (tmp_path / f"{sources.WEIGHTS.name}.bz2").write_bytes(content)
    with pytest.raises(error, match=cause):
        sources.download(serve(tmp_path), lambda amount: None)


def test_a_folder_may_mix_plain_and_packed_files(packed, tmp_path):
    (tmp_path / sources.WEIGHTS.name).symlink_to(dlib_folder() / sources.WEIGHTS.name)
    with pytest.raises(BadInput, match="has no shape_predictor_5"):
        sources.from_folder(tmp_path, None)
    (tmp_path / f"{sources.LANDMARKS.name}.bz2").symlink_to(packed / f"{sources.LANDMARKS.name}.bz2")
    assert model_version(sources.from_folder(tmp_path, None)) == face_model().version


def test_the_68_point_model_cannot_stand_in(tmp_path):
    (tmp_path / sources.WEIGHTS.name).symlink_to(dlib_folder() / sources.WEIGHTS.name)
    (tmp_path / sources.LANDMARKS.name).symlink_to(dlib_folder() / "shape_predictor_68_face_landmarks.dat")
    with pytest.raises(BadInput, match="SHA-256"):
        sources.from_folder(tmp_path, None)


def test_a_missing_or_damaged_model_says_what_to_run(tmp_path):
    with pytest.raises(MatcherUnavailable, match="run: edgematch model fetch"):
        open_matcher("face", models=ModelStore(tmp_path))
    with pytest.raises(MatcherUnavailable, match=r"damaged.*edgematch model fetch"):
        load(ModelStore(tmp_path).install("face", b"PK"))


@pytest.mark.parametrize("channels_last", [False, True])
def test_a_users_own_network(tmp_path, channels_last):
    data = sources.from_folder(write_own_model(tmp_path / "own", channels_last=channels_last), face_model())
    own = load(ModelStore(tmp_path).install("face", data))
    template = own.load(own.enrol([own.extract(saved(portrait()))]))
    assert (
        own.compare(template, own.extract(saved(portrait().rotate(10))))
        > own.operating_point.threshold
        == 0.9
    )
    assert own.compare(template, own.extract(saved(simulated(2)))) < 0.9
    assert own.threshold_at(1e-4) == pytest.approx(0.92)
    assert own.threshold_at(1e-6) is None
    assert own.log_odds(0.5) < 0 < own.log_odds(0.9) < own.log_odds(1)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("size = 64", "size = 112", "does not run on a 112-pixel face"),
        ("size = 64", "", "size: Field required"),
        ("size = 64", "size = ", "line 2"),
        ("mean =", "meen =", "meen"),
        ("[[20, 24], [44, 24]]", "[[0.3, 0.4], [0.7, 0.4]]", "in pixels"),
        ('network = "own.onnx"', "", "name the ONNX file"),
        ("own.onnx", "manifest.toml", "does not run"),
        ("own.onnx", "other.onnx", "no file"),
        ("0.00001", "0.01", "lower fmr"),
        (MANIFEST[MANIFEST.index("[[thresholds]]") :], "", "at least one"),
    ],
)
def test_a_wrong_manifest_is_named(tmp_path, old, new, cause):
    with pytest.raises(BadInput, match=cause):
        sources.from_folder(write_own_model(tmp_path, MANIFEST.replace(old, new)), face_model())
