"""Who may talk to the kiosk, and how often."""

import hmac
import math
import ssl
import time
from contextlib import suppress
from pathlib import Path

from aiohttp import web
from cachetools import LRUCache
from cryptography import x509

from edgematch import times
from edgematch.errors import BadInput
from edgematch.serving import log
from edgematch_edge.edge import Edge
from edgematch_edge.settings import KioskSettings, host_and_port, is_loopback

PAIRINGS_PER_MINUTE = 5
# The longest that browsers allow. Each visit renews it.
_PAIRED_SECONDS = 400 * times.DAY
_ADDRESSES_REMEMBERED = 4096


class RateLimit:
    """A minute's worth at once, and from then on evenly."""

    def __init__(self, per_minute: int) -> None:
        self._interval = times.MINUTE / per_minute
        self._paid_until: LRUCache[str | None, float] = LRUCache(_ADDRESSES_REMEMBERED)

    def take(self, who: str | None = None) -> None:
        now = time.monotonic()
        paid_until = max(self._paid_until.get(who, now), now) + self._interval
        if (wait := math.ceil(paid_until - now - times.MINUTE - 1e-6)) > 0:
            raise web.HTTPTooManyRequests(
                text=f"Too many tries. Please wait {wait} s.", headers={"Retry-After": str(wait)}
            )
        self._paid_until[who] = paid_until


class Guard:
    def __init__(self, settings: KioskSettings, edge: Edge) -> None:
        self.tls: ssl.SSLContext | None = None
        self._names: set[str] = set()
        if settings.certificate and settings.key:
            self.tls, self._names = _load_tls(edge.folder / settings.certificate, edge.folder / settings.key)
        self._sealer = edge.sealer
        # Made from the code, so it outlasts a restart, and a new code unpairs every tablet.
        self._token = settings.pairing_code and self._token_for(settings.pairing_code)
        # Browsers share cookies between the ports of a host.
        self._cookie = f"{'__Host-' if self.tls else ''}edgematch-{host_and_port(settings.listen)[1]}"
        self._requests, self._pairings = (
            RateLimit(settings.requests_per_minute),
            RateLimit(PAIRINGS_PER_MINUTE),
        )

    def check_origin(self, request: web.Request) -> None:
        """A foreign Host is another site's name pointed at this address, to pass as the same origin."""
        host = request.headers.get("Host", "").lower()
        if not self._is_ours(host):
            raise web.HTTPMisdirectedRequest(text="This kiosk does not answer to that name.")
        ours = f"{request.scheme}://{host}"
        # Browsers name the origin of every POST.
        if request.headers.get("Origin", None if request.method == "POST" else ours) != ours:
            raise web.HTTPForbidden(text="This kiosk answers only its own page.")

    def _is_ours(self, host: str) -> bool:
        name = host.strip("[]")
        if ":" in host and host.rpartition(":")[2].isdecimal():
            name = host.rpartition(":")[0].strip("[]")
        return is_loopback(name) or not self._names.isdisjoint([name, f"*.{name.partition('.')[2]}"])

    def check_paired(self, request: web.Request) -> None:
        if self._token and not _same(request.cookies.get(self._cookie, ""), self._token):
            raise web.HTTPUnauthorized(text="This device is not paired.")

    def check_rate(self, request: web.Request) -> None:
        self._requests.take(request.remote)

    def check_code(self, code: str) -> None:
        # For all addresses together, since a guesser may have many.
        self._pairings.take()
        right = not self._token or _same(self._token_for(code), self._token)
        log("kiosk_pairing", paired=right)
        if not right:
            raise web.HTTPForbidden(text="That is not the pairing code.")

    def pair(self, response: web.Response) -> web.Response:
        if self._token:
            response.set_cookie(
                self._cookie,
                self._token,
                max_age=_PAIRED_SECONDS,
                secure=bool(self.tls),
                httponly=True,
                samesite="Strict",
            )
        return response

    def _token_for(self, code: str) -> str:
        return self._sealer.fingerprint(b"kiosk", code.strip().encode()).hex()


def _same(given: str, token: str) -> bool:
    return given.isascii() and hmac.compare_digest(given, token)


def _load_tls(certificate: Path, key: Path) -> tuple[ssl.SSLContext, set[str]]:
    """Also the names and addresses that the certificate is for."""
    context, pem = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), certificate.read_bytes()
    try:
        # Without a password, OpenSSL would wait for one at the terminal.
        context.load_cert_chain(certificate, key, password="")
    except OSError:
        raise BadInput(
            f"kiosk: {key} is not the unencrypted PEM key of the certificate {certificate}"
        ) from None
    with suppress(x509.ExtensionNotFound):
        extensions = x509.load_pem_x509_certificate(pem).extensions
        names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        return context, {str(name.value).lower() for name in names}
    raise BadInput(f"kiosk: {certificate} has no subjectAltName, so no browser would trust it")
