"""The controller's registry and log, through the commands, on SQLite and on PostgreSQL."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import grpc
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import text

from edgematch.audit.chain import Kind
from edgematch.errors import BadInput, NotFound, StorageError
from edgematch.rpc import CONTROLLER_OPTIONS, is_serving
from edgematch.samples import Sample
from edgematch.v1.admin_pb2 import Details, EnrolRequest, PolicyChange
from edgematch_central.controller import Controller
from edgematch_central.storage import formats, tables
from people import Signer, logged, write_files


@pytest.fixture
def run(edgematch, each_fleet):
    def command(*arguments, expect=0):
        return edgematch(*arguments, expect=expect, env={"EDGEMATCH_PROFILE": str(each_fleet.profile)})

    return command


def test_enrol_show_and_list(run, tmp_path):
    files = write_files(tmp_path, Signer("=007").references)
    run(
        "subject",
        "enrol",
        "=007",
        "--matcher",
        "signature",
        "--name",
        "Zoë",
        "--consent",
        "2026-05-04T10:00Z",
        *files,
    )
    shown = json.loads(run("subject", "show", "=007", "--json").stdout)
    assert (shown["id"], shown["name"], shown["suspended"]) == ("=007", "Zoë", False)
    assert [(each["matcher"], each["consent_time"][:16]) for each in shown["enrolments"]] == [
        ("signature", "2026-05-04T10:00")
    ]
    assert shown in json.loads(run("subject", "list", "--json").stdout)
    assert "no subject has the id '007'" in run("subject", "show", "007", expect=2).stderr


def test_enrolment_refusals_name_the_file_and_store_nothing(each_fleet):
    operator, signer = each_fleet.operator, Signer("refused")
    good = [Sample(sample.data, name=f"good-{n}") for n, sample in enumerate(signer.references)]
    for samples, cause in [
        (good[:2], "too few samples"),
        ([*good[:4], good[1]._replace(name="copy")], "copy: a duplicate of good-1"),
        ([*good[:4], Signer("other").references[0]._replace(name="stranger")], "^stranger: "),
        ([*good[:4], Sample(b"", name="blank")], "^blank: "),
    ]:
        with pytest.raises(BadInput, match=cause):
            operator.enrol("refused", "signature", samples)
    version = operator.matcher("signature").version
    with pytest.raises(BadInput):
        operator.enrol_template(
            EnrolRequest(id="refused", matcher="signature", version=version, template=b"junk")
        )
    with pytest.raises(NotFound):
        operator.person("refused")


def test_enrolling_again_needs_replace_and_keeps_a_suspension(each_fleet):
    operator, signer = each_fleet.operator, Signer("again")
    signer.enrol(operator, name="First")
    operator.suspend("again")
    with pytest.raises(BadInput, match="--replace"):
        signer.enrol(operator)
    before = operator.person("again")
    after = operator.enrol("again", "signature", Signer("again").references, replace=True)
    assert (after.key, after.name, after.suspended) == (before.key, "First", True)
    assert len(after.enrolments) == 1 and after.enrolments[0].revision > before.enrolments[0].revision
    assert [each.kind for each in logged(operator, subject="again")] == ["enrol", "suspend", "enrol"]


def test_concurrent_writers_get_a_revision_and_a_record_each(each_fleet):
    operator = each_fleet.operator
    with ThreadPoolExecutor(8) as writers:
        changes = list(writers.map(lambda n: operator.put([Details(id=f"together-{n}")]), range(40)))
    revisions = sorted(change.revision for change in changes)
    assert revisions == list(range(revisions[0], revisions[0] + 40))
    assert sum((each.subject or "").startswith("together-") for each in logged(operator, kinds=["add"])) == 40


def test_one_persons_records_are_found_across_blocks_and_pages(each_fleet):
    operator = each_fleet.operator
    operator.put([Details(id="busy")])
    key = operator.person("busy").key
    with closing(Controller(each_fleet.controller.folder)) as central, central.store.write("test") as write:
        for number in range(tables.BLOCK_RECORDS + 100):
            write.record(Kind.UNLOCK, key if number % 4 == 0 else b"", number=number)
    found = logged(operator, subject="busy", kinds=["unlock"])
    assert [int(each.record.details["number"]) for each in found] == list(
        range(0, tables.BLOCK_RECORDS + 100, 4)
    )


def test_a_change_without_a_record_does_not_commit(each_fleet):
    before = each_fleet.operator.status().revision
    refused = pytest.raises(AssertionError, match="without an audit record")
    with (
        closing(Controller(each_fleet.controller.folder)) as central,
        refused,
        central.store.write() as write,
    ):
        write.next_revision()
    assert each_fleet.operator.status().revision == before


def test_policy_is_checked_shown_and_logged(run, each_fleet):
    shown = json.loads(run("policy", "set", "--offline-limit", "36h", "--json").stdout)
    assert (shown["offline_limit_seconds"], shown["lockout_failures"], shown["lockout_seconds"]) == (
        36 * 3600,
        5,
        30,
    )
    (record,) = logged(each_fleet.operator, kinds=["policy"])
    assert (record.record.operator, dict(record.record.details)) == (
        "admin",
        {"offline_limit_seconds": "129600.0"},
    )
    for bad in (float("nan"), -1, 0):
        with pytest.raises(BadInput):
            each_fleet.operator.change_policy(PolicyChange(offline_limit_seconds=bad))


def test_the_migrations_make_the_tables_that_the_code_uses(each_fleet):
    with closing(Controller(each_fleet.controller.folder)) as central, central.store.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []


def test_health_and_a_second_daemon(edgematch, each_fleet, tmp_path):
    folder, profile = each_fleet.controller.folder, each_fleet.operator.profile
    assert each_fleet.controller.stop() == 0
    shutil.copytree(folder, tmp_path / "twin")
    each_fleet.controller.start()
    credentials = grpc.ssl_channel_credentials(profile.authority, profile.key, profile.certificate)
    with grpc.secure_channel(each_fleet.address, credentials, CONTROLLER_OPTIONS) as channel:
        assert is_serving(channel)
    assert "already running" in edgematch("central", "run", folder, expect=2).stderr
    refusal = edgematch("central", "run", tmp_path / "twin", expect=2).stderr
    assert refusal.count("\n") == 1 and f"cannot listen on {each_fleet.address}" in refusal


def test_an_upgrade_copies_the_database_first_and_an_older_version_refuses_it(
    each_fleet, tmp_path, monkeypatch
):
    folder, newer = each_fleet.controller.folder, shutil.copytree(formats.MIGRATIONS, tmp_path / "migrations")
    each_fleet.operator.put([Details(id="upgraded")])
    current = max(path.name[:4] for path in (newer / "versions").glob("*.py"))
    (newer / "versions" / "9000_later.py").write_text(
        f"from alembic import op\nrevision, down_revision = '9000', '{current}'\n"
        "def upgrade():\n    op.execute('CREATE TABLE later (id INTEGER)')\n"
    )
    with monkeypatch.context() as patch:
        patch.setattr(formats, "MIGRATIONS", newer)
        central = Controller(folder)
    with closing(central):
        with pytest.raises(StorageError, match="from a newer edgematch"):
            Controller(folder)
        kept = shutil.copytree(folder, tmp_path / "kept", ignore=shutil.ignore_patterns("central.db*"))
        (kept / formats.BEFORE_UPGRADE.format(current)).rename(kept / "central.db")
        (kept / "central.toml").write_text('listen = "127.0.0.1:1"\nadvertise = ["127.0.0.1:1"]\n')
        with closing(Controller(kept)) as before, before.store.read() as connection:
            assert connection.scalar(text("SELECT count(*) FROM subjects")) == len(
                each_fleet.operator.people()
            )
        with central.store.write() as write:
            write.connection.execute(text("DROP TABLE later"))
            write.connection.execute(text(f"UPDATE alembic_version SET version_num = '{current}'"))
        central.scrub()
    assert list(folder.glob(formats.BEFORE_UPGRADE.format("*"))) == []
