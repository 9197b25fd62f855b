"""The backup as a file, and what an auditor can tell about restores."""

import io
import os
import tarfile

import pytest
from sqlalchemy import delete, select

from edgematch.audit.chain import Kind, parse_record
from edgematch.audit.checker import Tampered
from edgematch.errors import BadInput
from edgematch.v1.admin_pb2 import Named
from edgematch.v1.log_pb2 import Entry
from edgematch.v1.state_pb2 import Empty
from edgematch_central import backup, passphrase
from edgematch_central.passphrase import Decrypting, Encrypting
from edgematch_central.storage.tables import log
from faults import run
from wired import WiredController, wired_pair

CHUNK = 2**20


@pytest.fixture
def pair(tmp_path, monkeypatch):
    monkeypatch.setattr(passphrase, "SCRYPT_COST", 2)
    with wired_pair(tmp_path) as both:
        yield both


def back_up(pair, name):
    file = pair.door.folder.with_name(name)
    backup.back_up(pair.controller.central.folder, file, "secret")
    return file


def restore(pair, file):
    folder = file.with_name(os.urandom(4).hex())
    name = backup.restore(file, folder, "secret").restore
    pair.controller.central.close()
    pair.controller = WiredController(folder)
    return name


def checkpoint(pair):
    return pair.controller.audit.Head(Empty()).checkpoint


def test_only_the_passphrase_opens_a_backup_and_a_failed_restore_leaves_nothing(tmp_path, monkeypatch):
    central, file, target = tmp_path / "central", tmp_path / "backup", tmp_path / "restored"
    run(None, "central", "init", central)
    (central / "notes").mkdir()
    (central / "notes/site.txt").write_text("kept too")
    monkeypatch.setenv("EDGEMATCH_PASSPHRASE", "Zoë")
    assert "outside" in run(None, "central", "backup", central, central / "backup", expect=2)
    run(None, "central", "backup", central, file)
    assert b"PRIVATE KEY" not in file.read_bytes() and file.stat().st_mode & 0o077 == 0
    assert "not empty" in run(None, "central", "restore", file, central, expect=2)
    assert "not an edgematch backup" in run(None, "central", "restore", __file__, target, expect=2)
    monkeypatch.setenv("EDGEMATCH_PASSPHRASE", "Zoe")
    assert "passphrase is wrong" in run(None, "central", "restore", file, target, expect=2)
    assert not target.exists()
    monkeypatch.setenv("EDGEMATCH_PASSPHRASE", "Zoe\u0308")
    assert "Lost if made since then" in run(None, "central", "restore", file, target)
    for name in ("authority.key", "sealing.key", "operator.toml", "central.toml", "notes/site.txt"):
        assert (target / name).read_bytes() == (central / name).read_bytes()
        assert (target / name).stat().st_mode & 0o077 == 0


def test_a_backup_cannot_write_outside_its_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(passphrase, "SCRYPT_COST", 2)
    with (
        (tmp_path / "backup").open("wb") as file,
        Encrypting(file, "secret") as sealed,
        tarfile.open(fileobj=sealed, mode="w|") as archive,
    ):
        archive.addfile(tarfile.TarInfo("../outside"), io.BytesIO())
    with pytest.raises(BadInput, match="no part of"):
        backup.restore(tmp_path / "backup", tmp_path / "restored", "secret")
    assert [path.name for path in tmp_path.iterdir()] == ["backup"]


@pytest.mark.parametrize("size", [0, CHUNK, 2 * CHUNK + 1])
def test_a_stream_that_was_cut_altered_or_reordered_does_not_open(size, tmp_path, monkeypatch):
    monkeypatch.setattr(passphrase, "SCRYPT_COST", 2)
    plain, path = os.urandom(size), tmp_path / "sealed"
    with path.open("wb") as file, Encrypting(file, "secret") as sealing:
        sealing.write(plain)
    sealed, start, step = path.read_bytes(), len(passphrase.MAGIC) + 16, CHUNK + 16

    def opened(data):
        path.write_bytes(data)
        with path.open("rb") as file:
            return io.BufferedReader(Decrypting(file, "secret")).read()

    assert opened(sealed) == plain
    spoilt = [sealed[:-1], sealed + b"\0", sealed[:-1] + bytes([sealed[-1] ^ 1])]
    if size:
        first, rest = sealed[start : start + step], sealed[start + step :]
        spoilt += [
            sealed[: start + step],
            sealed[:start] + rest,
            sealed[:start] + rest[:step] + first + rest[step:],
        ]
    for data in spoilt:
        with pytest.raises(BadInput, match="cannot open"):
            opened(data)


def test_restoring_the_wrong_backup_and_then_the_right_one_still_verifies(pair):
    older = back_up(pair, "older")
    for subject in "abc":
        pair.controller.give_pin(subject)
    newer = back_up(pair, "newer")
    restore(pair, older)
    meanwhile = checkpoint(pair)
    name = restore(pair, newer)
    findings = pair.controller.verify([name], [meanwhile])
    assert (findings.restores, findings.witnesses_lost_in_restores) == ([name], 1)


def test_a_second_restore_cannot_hide_behind_the_first(pair):
    first = restore(pair, back_up(pair, "first"))
    accepted = pair.controller
    hidden = pair.door.folder.with_name("hidden")
    backup.restore(pair.door.folder.with_name("first"), hidden, "secret")
    pair.controller = WiredController(hidden)
    with pytest.raises(Tampered, match="rewritten"):
        accepted.verify([first], [checkpoint(pair)])
    accepted.central.close()


def test_an_accepted_restore_does_not_excuse_a_rewrite_of_what_survived_it(pair):
    pair.controller.give_pin("ben")
    last_year = checkpoint(pair)
    name = restore(pair, back_up(pair, "backup"))
    assert pair.controller.verify([name], [last_year]).witnesses == 1
    # The same restore record, as if the backup had been older and Ben never enrolled.
    with pair.controller.central.store.write() as write:
        entries = list(
            map(Entry.FromString, write.connection.scalars(select(log.c.entry).order_by(log.c.position)))
        )
        write.connection.execute(delete(log))
        write.state.log_size, write.state.peaks, write.state.checkpoint = 0, b"", b""
        write.append([(each, parse_record(each.record)) for each in [*entries[:-4], entries[-1]]])
    assert pair.controller.logged()[-1].kind == Kind.RESTORE
    with pytest.raises(Tampered, match="--accept-restore"):
        pair.controller.verify([name], [last_year])


def test_a_person_added_while_a_backup_runs_is_known_to_be_in_it(pair, monkeypatch):
    def late_snapshot(*arguments, snapshot=backup.snapshot):
        pair.controller.give_pin("ben")
        snapshot(*arguments)

    monkeypatch.setattr(backup, "snapshot", late_snapshot)
    back_up(pair, "nightly")
    for subject in ("ada", "ben"):
        assert [each.file for each in pair.controller.people.Erase(Named(name=subject)).older_backups] == [
            "nightly"
        ]


def test_records_that_the_edge_has_pruned_are_counted_as_missing_after_a_restore(pair):
    file = back_up(pair, "backup")
    for _ in range(3):
        pair.door.verify("ada", pair.pin)
    pair.door.sync(pair.controller)
    assert pair.door.edge.outbox.prune(pair.door.edge.clock.running()) == 3
    kept = pair.door.verify("ada", pair.pin)
    name = restore(pair, file)
    pair.door.sync(pair.controller)
    assert [each.transaction for each in pair.controller.logged(kinds=["decision"])] == [kept.transaction]
    assert pair.controller.verify([name]).missing == 3
