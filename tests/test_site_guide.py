"""Runs the commands of docs/site-guide.md in one shell, and uses the kiosk where the guide says to."""

import csv
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress
from datetime import datetime
from itertools import takewhile
from pathlib import Path

from edgematch.site.rule_file import read_rules
from edgematch_cli.fleet import free_address
from kiosks import Client
from people import Signer, eventually, write_files

DOCS = Path(__file__).parents[1] / "docs"
PAUSE = "waiting for the reader"


def blocks(text, language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```", text, re.S | re.M))


@contextmanager
def shell(script, folder):
    with subprocess.Popen(
        ["bash", "-e", "-c", script],
        cwd=folder,
        env=os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def test_the_guide_leads_from_nothing_to_the_payroll_export(tmp_path):
    kiosk, guide = free_address(), (DOCS / "site-guide.md").read_text()
    guide = guide.replace("127.0.0.1:7443", free_address()).replace("127.0.0.1:8080", kiosk)
    before, after = (blocks(part, "sh") for part in guide.split("## 6. "))
    (folder := tmp_path / "samples" / "00102").mkdir(parents=True)
    write_files(folder, Signer("00102").references)
    # Its `date` is to give Hamburg's month, wherever the test runs.
    script = f"export TZ=Europe/Berlin\n{before}echo {PAUSE}\nread\n{after}"

    with shell(script, tmp_path) as process:
        said = "".join(takewhile(lambda line: PAUSE not in line, process.stdout))
        assert process.poll() is None, said
        for expected in ("End date as valid_until", "4 added.", "1 enrolled", "munich-lobby: 2 may pass"):
            assert expected in said
        (pin,) = re.findall(r"^\d{8}$", said, re.M)
        with closing((client := Client(kiosk)).connection):
            assert "José Núñez" in client.verify("00103", pin=pin.encode()).json().values()
        eventually((tmp_path / "hamburg" / "door-opened").exists)
        said = process.communicate("\n", timeout=120)[0]
        assert process.returncode == 0, said

    assert "00103 may pass at chicago-dock: granted by security" in said
    assert "4 unchanged." in said
    assert "a holiday, is outside schedule days" in said
    (day,) = csv.DictReader((tmp_path / "hours.csv").read_text().splitlines())
    assert (day["id"], day["name"], day["sites"]) == ("00103", "José Núñez", "hamburg")
    assert abs(datetime.fromisoformat(day["first"]).timestamp() - time.time()) < 300


def test_the_example_on_the_rules_page_is_valid(tmp_path):
    (path := tmp_path / "rules.toml").write_text(blocks((DOCS / "rules.md").read_text(), "toml"))
    assert [grant.name for grant in read_rules(path).grants] == ["guards", "night-shift"]
