"""The plug-in on the matchers page, installed as a distribution and used through real daemons."""

import json
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest

from edgematch.reasons import Reason
from edgematch.samples import Sample

PAGE = Path(__file__).parents[1] / "docs/matchers.md"


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """What pip would leave behind, without needing a build backend."""
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(), re.S))
    project = tomllib.loads(blocks["toml"])["project"]
    [(group, entries)] = project["entry-points"].items()
    [(name, target)] = entries.items()
    site = tmp_path / "site"
    about = site / f"{project['name'].replace('-', '_')}-{project['version']}.dist-info"
    about.mkdir(parents=True)
    (about / "METADATA").write_text(f"Name: {project['name']}\nVersion: {project['version']}\n")
    (about / "entry_points.txt").write_text(f"[{group}]\n{name} = {target}\n")
    (site / f"{target.partition(':')[0]}.py").write_text(blocks["python"])
    monkeypatch.setenv("PYTHONPATH", str(site), prepend=":")


def scan(eye, tilt, noise):
    bits = np.random.default_rng(eye).random((8, 256)) < 0.5
    flipped = np.random.default_rng([eye, tilt]).random(bits.shape) < noise
    return np.packbits(np.roll(bits ^ flipped, tilt, axis=1)).tobytes().hex().encode() + b"\n"


def test_the_example_enrols_and_verifies(installed, fleet, edgematch, tmp_path):
    first, today = tmp_path / "first.hex", tmp_path / "today.hex"
    first.write_bytes(scan(eye=1, tilt=0, noise=0))
    today.write_bytes(scan(eye=1, tilt=5, noise=0.15))
    edge = fleet.add_edge("door")
    edgematch("subject", "enrol", "ada", "--matcher", "iris", first, "--profile", fleet.profile)
    fleet.wait_for_sync()

    answer = json.loads(edgematch("verify", "--edge", edge.folder, "ada", today, "--json").stdout)
    assert answer["accepted"]
    assert answer["score"] == pytest.approx(0.85, abs=0.03)
    assert edge.sensor.verify("ada", Sample(scan(eye=2, tilt=0, noise=0))).reason == Reason.NO_MATCH
    assert edge.sensor.verify("ada", Sample(b"c0ffee")).reason == Reason.UNUSABLE_SAMPLE
