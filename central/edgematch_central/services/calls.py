"""What every call goes through: who is calling, a worker thread, and errors turned into statuses."""

import asyncio
import functools
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from edgematch.certificates import Identity, identity_of
from edgematch.errors import NotAllowed
from edgematch.serving import Context, log, refuse
from edgematch_central.controller import Controller
from edgematch_central.presence import Attendance
from edgematch_central.registry import operators
from edgematch_central.registry.enrolment import Enroller
from edgematch_central.registry.operators import Role


@dataclass
class Service:
    central: Controller
    attendance: Attendance
    enroller: Enroller


S = TypeVar("S", bound=Service)
Request = TypeVar("Request")
Reply = TypeVar("Reply")
Handler = Callable[[S, Request, Context], Awaitable[Reply]]


def caller(context: Context) -> Identity:
    """Identity comes from the certificate that TLS checked, never from a message."""
    return identity_of(next(iter(context.auth_context()["x509_pem_cert"])))


def call(work: Callable[[S, Request, Identity], Reply]) -> Handler[S, Request, Reply]:
    """A handler whose `work` checks the caller itself."""

    @functools.wraps(work)
    async def handle(service: S, request: Request, context: Context) -> Reply:
        identity = caller(context)
        try:
            return await asyncio.to_thread(work, service, request, identity)
        except Exception as error:
            if isinstance(error, NotAllowed):
                log(
                    "call_refused",
                    call=work.__name__,
                    holder=identity.holder,
                    name=identity.name,
                    cause=str(error),
                )
            await refuse(context, error)

    return handle


def at_most(count: int) -> Callable[[Handler[S, Request, Reply]], Handler[S, Request, Reply]]:
    """For calls that a whole fleet makes at once: the rest wait without a thread, so others get one."""

    def decorate(handler: Handler[S, Request, Reply]) -> Handler[S, Request, Reply]:
        places = asyncio.Semaphore(count)

        @functools.wraps(handler)
        async def in_turn(service: S, request: Request, context: Context) -> Reply:
            async with places:
                return await handler(service, request, context)

        return in_turn

    return decorate


def operator_call(*roles: Role) -> Callable[[Callable[[S, Request, str], Reply]], Handler[S, Request, Reply]]:
    """A handler for administrators and for `roles`, which is given the operator's name."""

    def decorate(work: Callable[[S, Request, str], Reply]) -> Handler[S, Request, Reply]:
        @functools.wraps(work)
        def checked(service: S, request: Request, identity: Identity) -> Reply:
            with service.central.store.read() as connection:
                operators.authorise(connection, identity, roles)
            return work(service, request, identity.name)

        return call(checked)

    return decorate
