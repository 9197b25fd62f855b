"""People whose rows no longer open. One such row must not stop the feed, and suspensions with it."""

from sqlalchemy import select, update

from edgematch.audit.chain import Kind
from edgematch.sealing import BrokenSeal
from edgematch.serving import log
from edgematch_central.controller import Controller
from edgematch_central.registry.subjects import WITH_TEMPLATES
from edgematch_central.storage.tables import subjects, templates


def set_aside(central: Controller) -> None:
    """Take them off every edge. Their rows stay as they are, for an operator to erase."""
    columns, broken = subjects.c, []
    rows = select(columns.revision, columns.key, columns.sealed, templates.c.sealed).select_from(
        WITH_TEMPLATES
    )
    with central.store.read() as connection:
        sent = rows.where(columns.groups.is_not(None)).execution_options(yield_per=200)
        for revision, key, *sealed in connection.execute(sent):
            try:
                central.people.unit(key, *sealed)
            except BrokenSeal:
                broken.append((revision, key))
    with central.store.write() as write:
        for revision, key in broken:
            # Another stream may have found it too.
            if write.connection.scalar(select(columns.key).where(columns.revision == revision)):
                unsent = update(subjects).values(groups=None, revision=write.next_revision())
                write.connection.execute(unsent.where(columns.revision == revision))
                write.record(Kind.DAMAGED, key)
                log("person_damaged", subject=key.hex())
