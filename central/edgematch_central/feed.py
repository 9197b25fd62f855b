"""The feed: what an edge at a cursor still lacks, one page at a time.

It is state, not history. Policy comes first, then denials, then people, so an edge that is far
behind hears of a suspension before it hears of anyone new.
"""

from sqlalchemy import Connection, select

from edgematch.people import state_digest
from edgematch.v1.state_pb2 import Cursor, Scope
from edgematch.v1.sync_pb2 import Page
from edgematch_central.controller import Controller
from edgematch_central.registry import policies
from edgematch_central.registry.subjects import WITH_TEMPLATES, may_hold
from edgematch_central.storage.store import State
from edgematch_central.storage.tables import denials, subjects, templates

LARGEST_PAGE_BYTES = 2**22
SMALLEST_PAGE_BYTES = 2**13

_DENIALS = select(denials.c.revision, denials.c.payload, denials.c.signature).order_by(denials.c.revision)
_PEOPLE = (
    select(subjects.c.revision, subjects.c.key, subjects.c.groups, subjects.c.sealed, templates.c.sealed)
    .select_from(WITH_TEMPLATES)
    .order_by(subjects.c.revision)
)
_DENIAL_BYTES, _KEY_BYTES = 140, 20


def build_page(
    central: Controller,
    connection: Connection,
    state: State,
    cursor: Cursor,
    scope: Scope | None,
    budget: int,
) -> Page:
    """`scope` is None for an edge that is not approved: it gets denials alone, and is never caught up."""
    page = Page(cursor=cursor)
    page.cursor.head, page.cursor.mark = state.revision, state.mark
    if scope is not None and cursor.policy != state.policy_revision:
        page.policy.CopyFrom(policies.load(connection))
        page.cursor.policy = state.policy_revision
    room = budget // _DENIAL_BYTES
    due = connection.execute(_DENIALS.where(denials.c.revision > cursor.denials).limit(room)).all()
    for _, payload, signature in due:
        page.denials.add(payload=payload, signature=signature)
    page.cursor.denials = due[-1].revision if len(due) == room else state.revision
    if scope is not None and page.cursor.denials == state.revision:
        _add_people(central, connection, page, scope, budget - len(due) * _DENIAL_BYTES)
    return page


def _add_people(central: Controller, connection: Connection, page: Page, scope: Scope, budget: int) -> None:
    cursor = page.cursor
    if cursor.scope != scope or cursor.subjects == 0:
        # A wider scope needs people who did not change, and a narrower one must shed some.
        page.starts_pass, cursor.subjects = True, 0
        cursor.scope.CopyFrom(scope)
    if scope.everyone or scope.groups:
        with connection.execute(
            _PEOPLE.where(subjects.c.revision > cursor.subjects).execution_options(yield_per=64)
        ) as rows:
            for revision, key, groups, sealed_subject, sealed_templates in rows:
                if may_hold(scope, groups):
                    _, subject, unsealed = central.people.unit(key, sealed_subject, sealed_templates)
                    page.units.add(subject=subject, templates=unsealed)
                    budget -= len(subject) + len(unsealed)
                else:
                    page.dropped.append(key)
                    budget -= _KEY_BYTES
                if budget <= 0 and revision < cursor.head:
                    cursor.subjects = revision
                    return
    cursor.subjects, page.caught_up = cursor.head, True


def digest_of(connection: Connection, scope: Scope) -> bytes:
    """What the cache of an edge with this scope adds up to when it is right."""
    people = connection.execute(select(subjects.c.groups, subjects.c.digest))
    held = (digest for groups, digest in people if may_hold(scope, groups))
    return state_digest(held, connection.scalars(select(denials.c.payload)), policies.load(connection))
