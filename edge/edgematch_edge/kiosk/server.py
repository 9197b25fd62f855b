"""The kiosk over HTTP: the page's files, and four calls that take and give JSON."""

import asyncio
import logging
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.resources import files
from typing import TypeVar

from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler
from pydantic import BaseModel, Field, ValidationError

from edgematch.errors import BadInput, NotAllowed, Unreachable
from edgematch.serving import log
from edgematch_edge.kiosk.desk import Attempt, Desk, EnrolmentStep
from edgematch_edge.kiosk.guard import Guard
from edgematch_edge.settings import KioskSettings, host_and_port
from edgematch_edge.troubles import cause_of

MAX_REQUEST_BYTES = 4 * 2**20
READ_SECONDS = 10
IDLE_SECONDS = 75
STOP_SECONDS = 2
_PARSED_AT_ONCE_BYTES = 2**16

_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Permissions-Policy": "camera=(self), microphone=()",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Server": "edgematch",
}

Body = TypeVar("Body", bound=BaseModel)


class Pairing(BaseModel):
    code: str = Field(max_length=1000)


class Server:
    def __init__(self, settings: KioskSettings, guard: Guard, desk: Desk) -> None:
        self._address, self._guard, self._desk = settings.listen, guard, desk
        self._files = {file.name: file.read_bytes() for file in (files(__package__) / "page").iterdir()}

    @asynccontextmanager
    async def listening(self) -> AsyncIterator[None]:
        app = web.Application(middlewares=[self._guarded], client_max_size=MAX_REQUEST_BYTES)
        app.router.add_get("/{name:[^/]*}", self._file)
        for call in (self._pair, self._state, self._verify, self._enrol):
            app.router.add_post(f"/api/{call.__name__.lstrip('_')}", call)
        app.on_response_prepare.append(_add_headers)
        # aiohttp logs the bytes of a request that it cannot parse, and they may hold an id.
        silent = logging.Logger(__name__, logging.CRITICAL)
        runner = web.AppRunner(
            app,
            access_log=None,
            logger=silent,
            auto_decompress=False,
            keepalive_timeout=IDLE_SECONDS,
            shutdown_timeout=STOP_SECONDS,
        )
        await runner.setup()
        try:
            await self._bind(runner)
            yield
        finally:
            await runner.cleanup()

    async def _bind(self, runner: web.AppRunner) -> None:
        site = web.TCPSite(runner, *host_and_port(self._address), ssl_context=self._guard.tls)
        try:
            await site.start()
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno and error.errno > 0 else error.strerror
            raise BadInput(f"kiosk: cannot listen on {self._address}: {cause}") from None
        log("kiosk_listening", url=site.name)

    @web.middleware
    async def _guarded(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        self._guard.check_origin(request)
        try:
            return await handler(request)
        except web.HTTPException:
            raise
        except Unreachable:
            # The cause names the controller's address, which is not for passers-by.
            return web.Response(status=503, text="Enrolling needs the network. Please try again later.")
        except Exception as error:
            status = 403 if isinstance(error, NotAllowed) else 400 if isinstance(error, BadInput) else 503
            return web.Response(status=status, text=cause_of(error))

    async def _file(self, request: web.Request) -> web.Response:
        name = request.match_info["name"] or "index.html"
        if name not in self._files:
            raise web.HTTPNotFound()
        return web.Response(body=self._files[name], content_type=_TYPES[name.split(".")[-1]], charset="utf-8")

    async def _pair(self, request: web.Request) -> web.Response:
        self._guard.check_rate(request)
        self._guard.check_code((await _read(request, Pairing)).code)
        return self._guard.pair(web.json_response({}))

    async def _state(self, request: web.Request) -> web.Response:
        self._guard.check_paired(request)
        return self._guard.pair(web.json_response(self._desk.describe()))

    async def _verify(self, request: web.Request) -> web.Response:
        return web.json_response(await self._desk.verify(await self._admitted(request, Attempt)))

    async def _enrol(self, request: web.Request) -> web.Response:
        return web.json_response(await self._desk.enrol(await self._admitted(request, EnrolmentStep)))

    async def _admitted(self, request: web.Request, kind: type[Body]) -> Body:
        self._guard.check_paired(request)
        self._guard.check_rate(request)
        return await _read(request, kind)


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


async def _read(request: web.Request, kind: type[Body]) -> Body:
    if request.content_type != "application/json":
        raise web.HTTPUnsupportedMediaType(text="Send JSON.")
    if (size := request.content_length or 0) > MAX_REQUEST_BYTES:
        raise web.HTTPRequestEntityTooLarge(MAX_REQUEST_BYTES, size, text="That is too large to send.")
    try:
        async with asyncio.timeout(READ_SECONDS):
            body = await request.read()
        if len(body) <= _PARSED_AT_ONCE_BYTES:
            return kind.model_validate_json(body)
        return await asyncio.to_thread(kind.model_validate_json, body)
    except (OSError, HttpProcessingError, web.RequestPayloadError):
        raise web.HTTPRequestTimeout(text="The request did not arrive whole.") from None
    except ValidationError:
        raise web.HTTPBadRequest(text="The request is not understood.") from None
