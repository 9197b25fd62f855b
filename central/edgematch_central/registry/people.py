"""What operators do to people, other than enrol and erase them."""

import secrets
from collections.abc import Sequence
from datetime import date

from sqlalchemy import Connection, select

from edgematch import times
from edgematch.audit.chain import Kind
from edgematch.decision.decide import pin_digest
from edgematch.errors import BadInput
from edgematch.names import check_id, check_text
from edgematch.site.details import check_groups, check_period
from edgematch.v1.admin_pb2 import Changed, Code, Details, PeoplePage
from edgematch.v1.state_pb2 import Denial, Pin, Subject
from edgematch_central.controller import Controller
from edgematch_central.registry import denials, policies, subjects
from edgematch_central.storage import tables
from edgematch_central.storage.store import Write

PAGE_PEOPLE = 2000
MAX_PEOPLE_PER_CALL = 5000
PIN_DIGITS = 8
LONGEST_PIN_SECONDS = 366 * times.DAY


def changed(write: Write, count: int = 1) -> Changed:
    return Changed(revision=write.state.revision, count=count)


def describe(connection: Connection, listed: Sequence[Subject]) -> PeoplePage:
    """`listed` is in the order of keys, and leaves none out between its ends."""
    described = PeoplePage()
    if not listed:
        return described
    standing = denials.where(connection, tables.denials.c.target.between(listed[0].key, listed[-1].key))
    current = {model.matcher: model.version for model in policies.load(connection).models if model.current}
    for subject in listed:
        person = described.people.add(
            id=subject.id,
            name=subject.name,
            key=subject.key,
            valid_from=subject.valid_from,
            valid_until=subject.valid_until,
            created_time=subject.created_time,
            pin_expiry_time=subject.pin.expiry_time,
        )
        person.groups.extend(subject.groups)
        for enrolment in subject.enrolments:
            person.enrolments.append(enrolment)
            if current.get(enrolment.matcher, enrolment.version) != enrolment.version:
                person.enrol_again.append(enrolment.matcher)
        for suspension in standing.suspensions(subject.key):
            person.suspended = True
            person.suspended_by_hand |= not suspension.by_import
    return described


def page(central: Controller, connection: Connection, after: bytes) -> PeoplePage:
    columns = tables.subjects.c
    query = (
        select(columns.key, columns.sealed)
        .where(columns.key > after)
        .order_by(columns.key)
        .limit(PAGE_PEOPLE)
    )
    listed = [central.people.subject(*row) for row in connection.execute(query).all()]
    described = describe(connection, listed)
    described.next = listed[-1].key if len(listed) == PAGE_PEOPLE else b""
    return described


def put(central: Controller, write: Write, wanted: Sequence[Details]) -> Changed:
    _check_count(wanted)
    by_lookup = {central.people.lookup(check_id(details.id)): details for details in wanted}
    if len(by_lookup) < len(wanted):
        raise BadInput("the same id is given twice")
    known = subjects.where(central, write.connection, tables.subjects.c.lookup.in_(by_lookup))
    existing = {central.people.lookup(person.subject.id): person for person in known}
    different = []
    for lookup, details in by_lookup.items():
        person = existing.get(lookup) or subjects.new_person(write, details.id)
        try:
            altered = _apply(details, person.subject)
        except BadInput as error:
            raise BadInput(f"subject {details.id!r}: {error}") from None
        if altered or lookup not in existing:
            different.append(person)
            write.record(
                Kind.CHANGE if lookup in existing else Kind.ADD, person.subject.key, fields=" ".join(altered)
            )
    subjects.save(central, write, different)
    return changed(write, len(different))


def _apply(details: Details, subject: Subject) -> list[str]:
    """Returns the names of the fields that this changed."""
    altered = []
    for name, check in (("name", check_text), ("valid_from", _check_date), ("valid_until", _check_date)):
        value = check(getattr(details, name), name.replace("_", " "))
        if details.HasField(name) and value != getattr(subject, name):  # type: ignore[arg-type]
            setattr(subject, name, value)
            altered.append(name)
    check_period(subject.valid_from, subject.valid_until)
    if details.HasField("groups") and (groups := check_groups(details.groups.names)) != list(subject.groups):
        subject.groups[:] = groups
        altered.append("groups")
    return altered


def _check_date(text: str, what: str) -> str:
    try:
        return date.fromisoformat(text).isoformat() if text else ""
    except ValueError:
        raise BadInput(f"{what} must be a date such as 2027-03-31, not {text!r}") from None


def _check_count(people: Sequence[object]) -> None:
    if len(people) > MAX_PEOPLE_PER_CALL:
        raise BadInput(f"one call takes at most {MAX_PEOPLE_PER_CALL} people")


def _keys_of(central: Controller, connection: Connection, ids: Sequence[str]) -> list[bytes]:
    _check_count(ids)
    columns, by_lookup = tables.subjects.c, {central.people.lookup(check_id(each)): each for each in ids}
    query = select(columns.lookup, columns.key).where(columns.lookup.in_(by_lookup))
    found = dict(connection.execute(query).all())
    return [
        found.get(lookup) or subjects.key_of(central, connection, by_lookup[lookup]) for lookup in by_lookup
    ]


def suspend(central: Controller, write: Write, ids: Sequence[str], by_import: bool) -> Changed:
    keys = _keys_of(central, write.connection, ids)
    standing = denials.about(write.connection, keys)
    # One made by hand is added even beside an import's, so that the next import cannot lift it.
    due = [key for key in keys if all(each.by_import != by_import for each in standing.suspensions(key))]
    for key in due:
        denials.issue(central, write, Denial(kind=Denial.SUSPEND, target=key, by_import=by_import))
        write.record(Kind.SUSPEND, key, by="import" if by_import else "hand")
    return changed(write, len(due))


def resume(central: Controller, write: Write, ids: Sequence[str], by_import: bool) -> Changed:
    keys = _keys_of(central, write.connection, ids)
    standing, count = denials.about(write.connection, keys), 0
    for key in keys:
        if lifts := [each.id for each in standing.suspensions(key) if each.by_import or not by_import]:
            denials.issue(central, write, Denial(kind=Denial.RESUME, target=key, lifts=lifts))
            write.record(Kind.RESUME, key, by="import" if by_import else "hand")
            count += 1
    return changed(write, count)


def forgive_failures(write: Write, subject: Subject) -> None:
    subject.unlock_time = max(write.time, subject.unlock_time + 1)


def unlock(central: Controller, write: Write, subject_id: str) -> Changed:
    person = subjects.get(central, write.connection, subject_id)
    forgive_failures(write, person.subject)
    subjects.save(central, write, [person])
    write.record(Kind.UNLOCK, person.subject.key)
    return changed(write)


def issue_pin(central: Controller, write: Write, subject_id: str, valid_seconds: float) -> Code:
    if valid_seconds > LONGEST_PIN_SECONDS:
        raise BadInput("a PIN can be valid for at most a year")
    person = subjects.get(central, write.connection, subject_id)
    subject, code = person.subject, Code()
    subject.ClearField("pin")
    if valid_seconds:
        digits = f"{secrets.randbelow(10**PIN_DIGITS):0{PIN_DIGITS}}"
        code = Code(code=digits, expiry_time=times.after(write.time, valid_seconds))
        subject.pin.CopyFrom(Pin(digest=pin_digest(subject, digits.encode()), expiry_time=code.expiry_time))
        forgive_failures(write, subject)
    subjects.save(central, write, [person])
    write.record(Kind.PIN, subject.key, until=times.iso(code.expiry_time) if valid_seconds else "withdrawn")
    return code


def drop_lapsed(central: Controller) -> None:
    """Take people off the edges once their last day has ended in every time zone."""
    columns = tables.subjects.c
    ended = columns.valid_until != "", columns.valid_until < subjects.last_valid_day(times.now())
    due = select(columns.key).where(columns.groups.is_not(None), *ended).limit(MAX_PEOPLE_PER_CALL)
    while True:
        with central.store.write() as write:
            keys = list(write.connection.scalars(due))
            lapsed = list(subjects.where(central, write.connection, columns.key.in_(keys)))
            subjects.save(central, write, lapsed)
            for key in keys:
                write.record(Kind.LAPSED, key)
        if len(lapsed) < MAX_PEOPLE_PER_CALL:
            return
