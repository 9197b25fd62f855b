"""Ways to hurt a running fleet, and to see what became of it."""

import io
import json
import os
import resource
import sqlite3
import struct
import sys
from contextlib import closing, contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest.mock import patch

import pytest

from edgematch.audit.chain import Kind
from edgematch.people import Enrolled
from edgematch.samples import PIN, Sample
from edgematch.v1.admin_pb2 import Details
from edgematch_central.controller import Controller
from edgematch_central.registry import subjects
from edgematch_cli.main import main
from people import logged


class Saboteur:
    """Takes effect from the daemon's next start."""

    def __init__(self, daemon):
        self._orders = daemon.folder.with_name(f"{daemon.folder.name}-orders")
        self._orders.mkdir()
        (self._orders / "clocks").write_bytes(bytes(16))
        paths = [str(Path(__file__).with_name("sabotage")), os.environ.get("PYTHONPATH")]
        daemon.environment |= {
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            "SABOTAGE_ORDERS": str(self._orders),
        }
        self.error = self._skipped = 0

    def set_clock(self, error):
        """Make the wall clock wrong by this many seconds."""
        self.error = error
        self.skip(0)

    def skip(self, seconds):
        """Let time pass at once, for this daemon alone."""
        self._skipped += seconds
        with (self._orders / "clocks").open("r+b") as clocks:
            clocks.write(struct.pack("dd", self.error, self._skipped))

    def kill_at(self, point, victim, passes=0):
        order = self._orders / "order"
        order.write_text("." * passes + str(victim.process.pid))
        order.rename(self._orders / point)


@contextmanager
def full_disk(daemon):
    before = resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (0, before[1]))
    try:
        yield
    finally:
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, before)


@contextmanager
def cut_off(*edges):
    for edge in edges:
        edge.link.cut()
    try:
        yield
    finally:
        for edge in edges:
            edge.link.restore()


def run(fleet, *arguments, expect=0):
    """The real command, in this process to save starting one. Returns its output, parsed if it is JSON."""
    output, errors = io.StringIO(), io.StringIO()
    with (
        patch.dict(os.environ, {"EDGEMATCH_PROFILE": str(fleet.profile)} if fleet else {}),
        patch.object(sys, "argv", ["edgematch", *map(str, arguments)]),
        redirect_stdout(output),
        redirect_stderr(errors),
        pytest.raises(SystemExit) as ended,
    ):
        main()
    assert (ended.value.code or 0) == expect, output.getvalue() + errors.getvalue()
    if expect == 2:
        assert errors.getvalue().count("\n") == 1, errors.getvalue()
        return errors.getvalue()
    return json.loads(output.getvalue()) if "--json" in arguments else output.getvalue()


def status_of(fleet, edge):
    return next(each for each in run(fleet, "sync", "status", "--json") if each["name"] == edge.name)


class Badge:
    """A person with a PIN: a real decision that loads no matcher."""

    def __init__(self, fleet, subject, valid=3600):
        fleet.operator.put([Details(id=subject)])
        self.id, self.pin = subject, Sample(fleet.operator.issue_pin(subject, valid).code.encode(), kind=PIN)

    def at(self, edge, **options):
        return edge.sensor.verify(self.id, self.pin, **options)

    def passes(self, edge, times=1):
        answers = [self.at(edge) for _ in range(times)]
        assert all(answer.accepted for answer in answers), answers
        return [answer.transaction for answer in answers]


def assert_logged_once(fleet, transactions, *verify_options):
    fleet.wait_for_sync()
    found = [each.transaction for each in logged(fleet.operator, kinds=["decision"])]
    assert len(found) == len(set(found))
    assert set(transactions) <= set(found)
    findings = run(fleet, "audit", "verify", "--json", *verify_options)
    assert (findings["quarantined"], findings["missing"]) == (0, 0)


@contextmanager
def behind_its_back(fleet):
    """The controller's folder, opened beside the daemon."""
    with closing(Controller(fleet.controller.folder)) as central:
        yield central


def add_people(central, ids, template_bytes):
    """With random templates of a matcher that does not exist, which sync treats like any others."""
    with central.store.write("test") as write:
        everyone = []
        for subject_id in ids:
            subject = subjects.new_person(write, subject_id).subject
            subject.name = f"Name of {subject_id}"
            subject.enrolments.add(matcher="ballast", version="1", sample_kind="ballast")
            everyone.append(Enrolled(subject, [os.urandom(template_bytes)]))
            write.record(Kind.ENROL, subject.key)
        subjects.save(central, write, everyone)
    return [person.subject.key for person in everyone]


def sql(path, statement, *values):
    with closing(sqlite3.connect(path, timeout=30)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def cached_keys(edge):
    return {key for (key,) in sql(edge.folder / "cache.db", "SELECT key FROM subjects")}
