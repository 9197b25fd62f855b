"""The manual keeps up with the product."""

import re
import runpy
import subprocess
import sys
from pathlib import Path

import click
import pytest

from edgematch.reasons import Reason
from edgematch_cli.main import cli
from people import Signer

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def commands(group=cli, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


def test_every_command_and_reason_is_documented():
    listed = set(re.findall(r"^\| `([a-z]+(?: [a-z]+)?)", (ROOT / "docs" / "commands.md").read_text(), re.M))
    assert listed == dict(commands()).keys()
    decisions = (ROOT / "docs" / "decisions.md").read_text()
    assert [reason for reason in Reason if f"`{reason}`" not in decisions] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)
def test_links_lead_somewhere_and_examples_use_real_options(page):
    text, known = page.read_text(), dict(commands())
    assert page.name == "README.md" or f"docs/{page.name}" in PAGES[0].read_text()
    for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", text):
        assert (page.parent / target).exists(), target
    for line in re.findall(r"^edgematch (.*)", text.replace("\\\n", ""), re.M):
        words = re.split(r" [#|>&]", line)[0].split()
        command = known.get(" ".join(words[:2])) or known[words[0]]
        options = {
            name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)
        }
        assert {word for word in words if re.fullmatch(r"--[a-z-]+", word)} <= options, line


def test_the_python_example_runs(fleet, monkeypatch, capsys):
    signer, door = Signer("0042"), fleet.add_edge("door")
    (fleet.folder / "door").symlink_to(door.folder)
    for name, sample in zip([1, 2, 3, 4, 5, "today"], [*signer.references, signer.signature()], strict=True):
        (fleet.folder / f"zoe-{name}.csv").write_bytes(sample.data)
    example = re.search(r"```python\n(.*?)```", (ROOT / "docs" / "decisions.md").read_text(), re.S)[1]
    (fleet.folder / "example.py").write_text(example)
    monkeypatch.chdir(fleet.folder)
    runpy.run_path("example.py")
    assert capsys.readouterr().out.startswith("True matched ")


def test_the_thin_client_stays_thin():
    probe = "import sys, edgematch_cli.commands.verify, edgematch.sensor_client; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", probe], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "grpc" in loaded and not {"numpy", "pydantic", "rich", "cryptography"} & set(loaded)
