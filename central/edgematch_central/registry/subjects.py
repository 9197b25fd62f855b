"""People's rows: finding, opening and saving them."""

import os
from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta
from typing import NoReturn

from sqlalchemy import ColumnElement, Connection, delete, insert, select

from edgematch import times
from edgematch.decision.rules import in_scope
from edgematch.errors import NotFound
from edgematch.names import check_id
from edgematch.people import Enrolled, content_digest
from edgematch.v1.state_pb2 import Scope, Subject
from edgematch_central.controller import Controller
from edgematch_central.storage.store import Write
from edgematch_central.storage.tables import subjects, templates

KEY_BYTES = 16

WITH_TEMPLATES = subjects.join(templates, subjects.c.key == templates.c.key)
_SEALED = select(subjects.c.key, subjects.c.sealed, templates.c.sealed).select_from(WITH_TEMPLATES)


def new_person(write: Write, subject_id: str) -> Enrolled:
    key, secret = os.urandom(KEY_BYTES), os.urandom(32)
    return Enrolled(Subject(key=key, id=check_id(subject_id), secret=secret, created_time=write.time), [])


def where(
    central: Controller, connection: Connection, *conditions: ColumnElement[bool]
) -> Iterator[Enrolled]:
    for row in connection.execute(_SEALED.where(*conditions).execution_options(yield_per=200)):
        yield central.people.enrolled(*row)


def _one(central: Controller, connection: Connection, condition: ColumnElement[bool]) -> Enrolled | None:
    row = connection.execute(_SEALED.where(condition)).one_or_none()
    return None if row is None else central.people.enrolled(*row)


def templates_for(central: Controller, matcher: str, version: str) -> Iterator[bytes]:
    with central.store.read() as connection:
        for person in where(central, connection):
            for enrolment, template in zip(person.subject.enrolments, person.templates, strict=True):
                if (enrolment.matcher, enrolment.version) == (matcher, version):
                    yield template


def with_key(central: Controller, connection: Connection, key: bytes) -> Enrolled | None:
    return _one(central, connection, subjects.c.key == key)


def find(central: Controller, connection: Connection, subject_id: str) -> Enrolled | None:
    lookup = central.people.lookup(check_id(subject_id))
    return _one(central, connection, subjects.c.lookup == lookup)


def get(central: Controller, connection: Connection, subject_id: str) -> Enrolled:
    return with_key(central, connection, key_of(central, connection, subject_id)) or _unknown(subject_id)


def key_of(central: Controller, connection: Connection, subject_id: str) -> bytes:
    lookup = central.people.lookup(check_id(subject_id))
    key: bytes = connection.scalar(select(subjects.c.key).where(subjects.c.lookup == lookup)) or _unknown(
        subject_id
    )
    return key


def _unknown(subject_id: str) -> NoReturn:
    raise NotFound(f"no subject has the id {subject_id!r}")


def ids_of(central: Controller, connection: Connection, keys: Collection[bytes]) -> dict[bytes, str]:
    rows = connection.execute(select(subjects.c.key, subjects.c.sealed).where(subjects.c.key.in_(keys)))
    return {key: central.people.subject(key, sealed).id for key, sealed in rows}


def save(central: Controller, write: Write, people: Sequence[Enrolled]) -> None:
    if not people:
        return
    keys = [person.subject.key for person in people]
    known = select(subjects.c.key, subjects.c.first_revision).where(subjects.c.key.in_(keys))
    first_revisions = dict(write.connection.execute(known).all())
    subject_rows, template_rows = [], []
    for person in people:
        subject, unit, revision = person.subject, person.unit(), write.next_revision()
        sealed_subject, sealed_templates = central.people.seal(subject, unit)
        lapsed = "" < subject.valid_until < last_valid_day(write.time)
        subject_rows.append(
            {
                "key": subject.key,
                "lookup": central.people.lookup(subject.id),
                "revision": revision,
                "first_revision": first_revisions.get(subject.key, revision),
                "groups": None if lapsed else "\n".join(subject.groups),
                "valid_until": subject.valid_until,
                "digest": content_digest(unit.subject, unit.templates),
                "sealed": sealed_subject,
            }
        )
        template_rows.append({"key": subject.key, "sealed": sealed_templates})
    for table, rows in ((subjects, subject_rows), (templates, template_rows)):
        if first_revisions:
            write.connection.execute(delete(table).where(table.c.key.in_(first_revisions)))
        write.connection.execute(insert(table), rows)


def last_valid_day(time: int) -> str:
    """The earliest date that it may still be, in some time zone."""
    return (times.to_datetime(time) - timedelta(hours=12)).date().isoformat()


def may_hold(scope: Scope, groups: str | None) -> bool:
    """Whether an edge with this scope gets the person with this `groups` column."""
    return groups is not None and in_scope(scope, groups.split("\n"))
