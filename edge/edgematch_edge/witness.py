"""The edge as a witness: it keeps the controller's checkpoints, and takes a new one only with proof
that it extends the last. The controller cannot then rewrite its log and have the fleet agree."""

import sqlite3
from contextlib import closing
from pathlib import Path

from edgematch import times
from edgematch.audit.merkle import proves_consistency
from edgematch.errors import BadInput, StorageError
from edgematch.serving import log
from edgematch.signing import PublicKey, open_signed
from edgematch.v1.log_pb2 import Checkpoint
from edgematch.v1.state_pb2 import Signed
from edgematch.v1.sync_pb2 import Page
from edgematch_edge.journal import JOURNAL_FILE, Journal

REPORTED_EPOCHS = 50

_LAST_OF_EACH_EPOCH = """
    SELECT signed FROM checkpoints
    WHERE number IN (SELECT max(number) FROM checkpoints GROUP BY epoch) ORDER BY number"""


class Witness:
    def __init__(self, journal: Journal, authority: PublicKey) -> None:
        self._journal, self._authority = journal, authority
        self.objection = ""
        kept = [Signed.FromString(signed) for (signed,) in journal.read(_LAST_OF_EACH_EPOCH)]
        self._last = {Checkpoint.FromString(signed.payload).epoch: signed for signed in kept}

    def latest(self) -> list[Signed]:
        return list(self._last.values())[-REPORTED_EPOCHS:]

    def consider(self, page: Page) -> None:
        new = open_signed(self._authority, page.checkpoint, Checkpoint)
        old = Checkpoint.FromString(self._last.get(new.epoch, Signed()).payload)
        # The controller has not heard of our last one yet, or this replica is a little behind.
        if page.proof_from != old.size or (
            new.size < old.size and new.time < old.time < new.time + 10 * times.SECOND
        ):
            return
        if not proves_consistency(old.size, old.root, new.size, new.root, page.proof):
            if not self.objection:
                log("checkpoint_refused", witnessed=old.size, offered=new.size)
            self.objection = (
                f"the controller's log contradicts the checkpoint witnessed at {times.iso(old.time)}"
            )
            return
        # One a day is kept, so that a restore leaves older ones that still vouch for what survived.
        row = new.epoch, new.time // (times.DAY * times.SECOND), page.checkpoint.SerializeToString()
        with self._journal.write() as connection:
            connection.execute(
                "INSERT OR REPLACE INTO checkpoints (epoch, day, signed) VALUES (?, ?, ?)", row
            )
        others = {epoch: signed for epoch, signed in self._last.items() if epoch != new.epoch}
        self._last, self.objection = others | {new.epoch: Signed.FromString(row[2])}, ""


def kept_checkpoints(folder: Path) -> list[Signed]:
    """Oldest first. Works whether or not the edge is running."""
    path = folder / JOURNAL_FILE
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as connection:
            rows = connection.execute("SELECT signed FROM checkpoints ORDER BY number").fetchall()
    except sqlite3.Error as error:
        raise StorageError(f"cannot read {path}: {error}") from error
    if not rows:
        raise BadInput("this edge has not witnessed a checkpoint yet")
    return [Signed.FromString(signed) for (signed,) in rows]
