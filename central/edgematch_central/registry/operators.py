"""Operators: who they are, what they may do, and until when."""

from collections.abc import Collection
from enum import StrEnum
from typing import Any

from sqlalchemy import Connection, Row, delete, insert, select

from edgematch import times
from edgematch.audit.chain import Kind
from edgematch.certificates import Holder, Identity
from edgematch.errors import BadInput, NotAllowed, NotFound
from edgematch.names import check_name
from edgematch.signing import PublicKey
from edgematch.v1.admin_pb2 import Changed, OperatorInfo
from edgematch.v1.state_pb2 import Denial
from edgematch_central.controller import Controller
from edgematch_central.registry import denials
from edgematch_central.storage.store import Write
from edgematch_central.storage.tables import invitations, operators, tickets


class Role(StrEnum):
    ADMINISTRATOR = "administrator"
    ENROLLER = "enroller"
    AUDITOR = "auditor"


def issue(
    central: Controller, write: Write, name: str, role: str, valid_seconds: float, key: PublicKey
) -> tuple[OperatorInfo, bytes]:
    if role not in list(Role):
        raise BadInput(f"the role must be one of {', '.join(Role)}")
    identity = central.authority.issue(Holder.OPERATOR, check_name(name, "an operator's name"), key)
    expiry = times.after(write.time, valid_seconds)
    row = {"name": name, "role": str(role), "issued_time": write.time, "expiry_time": expiry}
    write.connection.execute(insert(operators), row | {"serial": identity.serial, "revoked": False})
    write.record(Kind.OPERATOR_ISSUED, name=name, role=role, until=times.iso(expiry))
    info = OperatorInfo(name=name, role=role, state="active", issued_time=write.time, expiry_time=expiry)
    return info, identity.certificate


def authorise(connection: Connection, identity: Identity, roles: Collection[Role]) -> None:
    if identity.holder != Holder.OPERATOR:
        raise NotAllowed(f"this call is for operators, and the certificate is an {identity.holder}'s")
    row = connection.execute(select(operators).where(operators.c.serial == identity.serial)).one_or_none()
    if row is None:
        raise NotAllowed(
            f"the controller does not know {identity.name}'s profile; it may be newer than a restore"
        )
    if _state(row) != "active":
        when = "" if row.revoked else f" (at {times.iso(row.expiry_time)}); `operator issue` makes a new one"
        if when and row.role == Role.ADMINISTRATOR:
            when += ", and so does `central recover` on the controller's host"
        raise NotAllowed(f"{identity.name}'s profile is {_state(row)}{when}")
    if row.role != Role.ADMINISTRATOR and row.role not in roles:
        raise NotAllowed(f"{identity.name} is an {row.role}, and may not do this")


def _state(row: Row[Any]) -> str:
    return "revoked" if row.revoked else "expired" if row.expiry_time <= times.now() else "active"


def listing(connection: Connection) -> list[OperatorInfo]:
    return [
        OperatorInfo(
            name=row.name,
            role=row.role,
            state=_state(row),
            issued_time=row.issued_time,
            expiry_time=row.expiry_time,
        )
        for row in connection.execute(select(operators).order_by(operators.c.name, operators.c.issued_time))
    ]


def revoke(central: Controller, write: Write, name: str) -> Changed:
    """Revokes every profile with that name, and voids the tokens and tickets that are not used yet."""
    rows = write.connection.execute(select(operators)).all()
    if all(row.name != name for row in rows):
        raise NotFound(f"no operator is called {name!r}")
    if not any(
        row.name != name and row.role == Role.ADMINISTRATOR and _state(row) == "active" for row in rows
    ):
        raise BadInput(f"{name} is the last administrator; issue another first")
    due = [row.serial for row in rows if row.name == name and not row.revoked]
    for serial in due:
        denials.issue(central, write, Denial(kind=Denial.REVOKE_OPERATOR, target=serial))
        write.record(Kind.OPERATOR_REVOKED, name=name)
    for table in (invitations, tickets):
        write.connection.execute(delete(table).where(table.c.operator == name))
    return Changed(revision=write.state.revision, count=len(due))
