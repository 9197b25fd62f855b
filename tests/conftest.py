import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from logs import assert_no_tracebacks
from postgres import Postgres

# As the command does: numerical libraries' threads spin when tests run side by side.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Children here only ever exec, and gRPC's preparations for living on after a fork can crash them first.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=50, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("EDGEMATCH_NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skipped where nothing may be: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def corpora():
    folder = os.environ.get("EDGEMATCH_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs the public corpora: set EDGEMATCH_DATA to their folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs chromium on PATH")
    return chromium


@pytest.fixture(scope="session")
def edgematch():
    """Runs the real command; `expect` is the exit status that it must have."""

    def run(*arguments, expect=0, env=None, **options):
        result = subprocess.run(
            [sys.executable, "-m", "edgematch_cli", *map(str, arguments)],
            capture_output=True,
            text=True,
            env=os.environ | (env or {}),
            **options,
        )
        assert result.returncode == expect, result.stdout + result.stderr
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def postgres():
    if not Postgres.programs():
        pytest.skip("needs PostgreSQL's initdb and postgres")
    with Postgres() as server:
        yield server


@pytest.fixture
def fleet(request, tmp_path):
    """A running controller, with no edges yet. EDGEMATCH_TEST_DATABASE=postgresql puts it on PostgreSQL."""
    with _running_fleet(request, tmp_path, os.environ.get("EDGEMATCH_TEST_DATABASE")) as running:
        yield running


@pytest.fixture(scope="module")
def shared_fleet(request, tmp_path_factory):
    """The same for a whole file, since starting daemons is most of what such a test costs."""
    with _running_fleet(
        request, tmp_path_factory.mktemp("fleet"), os.environ.get("EDGEMATCH_TEST_DATABASE")
    ) as running:
        yield running


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def each_fleet(request, tmp_path_factory):
    """A shared fleet on each kind of database in turn."""
    with _running_fleet(request, tmp_path_factory.mktemp("fleet"), request.param) as running:
        yield running


@contextmanager
def _running_fleet(request, folder, kind):
    from edgematch_cli.fleet import Fleet

    database = request.getfixturevalue("postgres").new_database() if kind == "postgresql" else None
    with Fleet(folder, database) as running:
        yield running
    assert_no_tracebacks(folder)


@pytest.fixture(scope="session", autouse=True)
def _own_surroundings(tmp_path_factory):
    """No test may use the models, or reach the controller, of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDGEMATCH_MODELS", str(tmp_path_factory.mktemp("models")))
        patch.delenv("EDGEMATCH_PROFILE", raising=False)
        yield
