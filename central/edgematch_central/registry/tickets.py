"""One-time tickets, with which a person enrols at an edge."""

import secrets

from sqlalchemy import Connection, delete, insert, select

from edgematch import times
from edgematch.audit.chain import Kind
from edgematch.errors import NotAllowed
from edgematch.v1.admin_pb2 import Code, CodeRequest
from edgematch.v1.edge_pb2 import Ticket
from edgematch_central.controller import Controller
from edgematch_central.registry import policies, subjects
from edgematch_central.storage.store import Write
from edgematch_central.storage.tables import tickets

# No letters that look like digits or like each other.
_TICKET_ALPHABET = "23456789ABCDEFGHJKMNPQRSTVWXYZ"
_TICKET_LENGTH = 12


def ticket_fingerprint(central: Controller, code: str) -> bytes:
    return central.sealer.fingerprint(b"ticket", "".join(filter(str.isalnum, code.upper())).encode())


def issue_ticket(central: Controller, operator: str, request: CodeRequest) -> Code:
    with central.store.read() as connection:
        policies.current_matcher(central, connection, request.matcher)
    with central.store.write(operator) as write:
        return _issue(central, write, request)


def _issue(central: Controller, write: Write, request: CodeRequest) -> Code:
    key = subjects.key_of(central, write.connection, request.id)
    letters = "".join(secrets.choice(_TICKET_ALPHABET) for _ in range(_TICKET_LENGTH))
    code = Code(
        code=f"{letters[:4]}-{letters[4:8]}-{letters[8:]}",
        expiry_time=times.after(write.time, request.valid_seconds),
    )
    # A new ticket voids a lost one. One for another matcher stays, as a door may need both.
    write.connection.execute(
        delete(tickets).where(tickets.c.key == key, tickets.c.matcher == request.matcher)
    )
    row = {"key": key, "fingerprint": ticket_fingerprint(central, code.code), "matcher": request.matcher}
    write.connection.execute(
        insert(tickets), row | {"expiry_time": code.expiry_time, "operator": write.operator}
    )
    write.record(Kind.TICKET, key, matcher=request.matcher, until=times.iso(code.expiry_time))
    return code


def describe_ticket(central: Controller, connection: Connection, code: str) -> tuple[Ticket, str]:
    """The ticket, and the operator who issued it."""
    query = select(tickets).where(tickets.c.fingerprint == ticket_fingerprint(central, code))
    row = connection.execute(query).one_or_none()
    person = row and row.expiry_time > times.now() and subjects.with_key(central, connection, row.key)
    if not row or not person:
        raise NotAllowed("this ticket is unknown, has been used or has expired")
    matcher = policies.current_matcher(central, connection, row.matcher).matcher
    ticket = Ticket(
        subject=person.subject.id,
        name=person.subject.name,
        matcher=matcher.name,
        version=matcher.version,
        sample_kind=matcher.sample_kind,
        min_samples=matcher.min_samples,
        max_samples=matcher.max_samples,
    )
    return ticket, row.operator
