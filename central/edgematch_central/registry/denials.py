"""Issuing denials, and relearning forgotten ones from an edge. Both have their effect in `_enact`."""

import os
from collections.abc import Collection, Sequence

from google.protobuf.message import DecodeError
from sqlalchemy import ColumnElement, Connection, delete, insert, select, update

from edgematch.audit.chain import Kind
from edgematch.denials import Denials
from edgematch.errors import BadInput
from edgematch.signing import open_signed, sign
from edgematch.v1.state_pb2 import Denial, Signed
from edgematch_central.controller import Controller
from edgematch_central.storage import tables
from edgematch_central.storage.store import Write
from edgematch_central.storage.tables import denials

ID_BYTES = 12
REVOKED, REPLACED = "revoked", "replaced"


def issue(central: Controller, write: Write, denial: Denial) -> Denial:
    denial.id, denial.time = os.urandom(ID_BYTES), write.time
    _enact(write, denial, sign(central.authority.key, denial))
    return denial


def adopt(central: Controller, edge: str, returned: Sequence[Signed]) -> None:
    try:
        offered = {Denial.FromString(signed.payload).id: signed for signed in returned}
    except DecodeError:
        raise BadInput("a returned denial is unreadable") from None
    with central.store.read() as connection:
        unknown = _unknown(connection, offered)
    forgotten = {each: open_signed(central.public_key, offered[each], Denial) for each in unknown}
    if not forgotten:
        return
    with central.store.write() as write:
        for each in _unknown(write.connection, forgotten):
            denial = forgotten[each]
            _enact(write, denial, offered[each])
            about_person = denial.kind in (Denial.SUSPEND, Denial.RESUME, Denial.ERASE)
            what = Denial.Kind.Name(denial.kind).lower()
            write.record(Kind.DENIAL_RETURNED, denial.target if about_person else b"", denial=what, edge=edge)


def _unknown(connection: Connection, ids: Collection[bytes]) -> list[bytes]:
    known = set(connection.scalars(select(denials.c.id).where(denials.c.id.in_(list(ids)))))
    return [each for each in ids if each not in known]


def _enact(write: Write, denial: Denial, signed: Signed) -> None:
    execute, revision, target = write.connection.execute, write.next_revision(), denial.target
    row = {"id": denial.id, "revision": revision, "target": target}
    execute(insert(denials), row | {"payload": signed.payload, "signature": signed.signature})
    if denial.kind == Denial.ERASE:
        for table in (tables.subjects, tables.templates, tables.tickets, tables.failures, tables.traces):
            execute(delete(table).where(table.c.key == target))
        write.state.erased_revision = revision
    elif denial.kind in (Denial.REVOKE_EDGE, Denial.REPLACE_EDGE):
        state = REVOKED if denial.kind == Denial.REVOKE_EDGE else REPLACED
        edges = tables.edges
        execute(update(edges).where(edges.c.serial == target, edges.c.state != REVOKED).values(state=state))
        write.state.edges_version += 1
    elif denial.kind == Denial.REVOKE_OPERATOR:
        execute(update(tables.operators).where(tables.operators.c.serial == target).values(revoked=True))


def against(connection: Connection, target: bytes) -> list[tuple[Denial, Signed]]:
    rows = connection.execute(
        select(denials.c.payload, denials.c.signature).where(denials.c.target == target)
    )
    return [
        (Denial.FromString(payload), Signed(payload=payload, signature=signature))
        for payload, signature in rows
    ]


def about(connection: Connection, keys: Collection[bytes]) -> Denials:
    return where(connection, denials.c.target.in_(keys))


def where(connection: Connection, condition: ColumnElement[bool]) -> Denials:
    return Denials(map(Denial.FromString, connection.scalars(select(denials.c.payload).where(condition))))
