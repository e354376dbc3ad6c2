"""Which origins may call the routes and open the socket, and which hosts are answered.

Invariant: a browser adds a user's cookies to any site's request. So they count only for the
server's own origin, for origins that are listed by name, and on a developer's own machine.
"""

import ipaddress
import re
from enum import Enum, auto
from fnmatch import fnmatchcase
from functools import partial

from fastapi.middleware.cors import CORSMiddleware
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Receive, Scope, Send

from runwire.errors import Refusal
from runwire.project import Cors
from runwire.settings import Settings

TRUST = "runwire.trust"
HAS_LOGIN = "runwire.has_login"
"""Whether the host app's own code decides who gets in, which it may do by a cookie."""

_LOOPBACK = re.compile(r"(https?://)?(([a-z0-9-]+\.)*localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?")
_LOCALHOST_OR_ADDRESS = re.compile(
    r"([a-z0-9-]+\.)*localhost|\d{1,3}(\.\d{1,3}){3}|\[[0-9a-f:.]+\]"
)
_EXPOSED = (
    *("Retry-After", "Content-Range", "Content-Disposition", "ETag"),
    *("Location", "Content-Location", "X-Pagination-Next", "X-Pagination-Total"),
)
_PROXY_HEADERS = ("forwarded", "x-forwarded-for", "x-forwarded-host", "x-forwarded-proto")


class Trust(Enum):
    """What the site that made a request may do."""

    FULL = auto()
    WITHOUT_COOKIES = auto()
    """It may call with a token of its own."""
    SENT_COOKIES = auto()
    """As `WITHOUT_COOKIES`, but this request has some."""
    NONE = auto()


class Origins:
    """ASGI middleware that answers for CORS, and notes the origin's `Trust` for the gate."""

    def __init__(
        self, app: ASGIApp, settings: Settings, asked: Cors | None = None, only_notes: bool = False
    ) -> None:
        """`asked` is the project's. With `only_notes`, the app answers for CORS itself."""
        self._allows_loopback = settings.cors_origins is None and asked is None
        self._asked = asked = _with_settings(asked or Cors(), settings)
        self._listed = {origin.rstrip("/").lower() for origin in asked.allow_origins}
        self._methods = {method.upper() for method in asked.allow_methods}
        cors = partial(
            CORSMiddleware,
            app,
            allow_methods=sorted(self._methods),
            allow_headers=asked.allow_headers,
            expose_headers=[*_EXPOSED, *asked.expose_headers],
            max_age=asked.max_age,
        )
        anyone = ["*"] if "*" in self._listed else []
        self._apps: dict[Trust, ASGIApp] = {
            Trust.FULL: cors(allow_origin_regex=".*", allow_credentials=True),
            Trust.WITHOUT_COOKIES: cors(allow_origins=anyone, allow_origin_regex=".*"),
            Trust.SENT_COOKIES: cors(),
            Trust.NONE: cors(),
        }
        if only_notes:
            self._apps = dict.fromkeys(Trust, app)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        scope[TRUST] = self._trust(
            Headers(scope=scope), scope[HAS_LOGIN], scope.get("method", "POST")
        )
        await self._apps[scope[TRUST]](scope, receive, send)

    def _trust(self, headers: Headers, has_login: bool, method: str) -> Trust:
        """A socket takes commands, so its `method` is POST."""
        origin = headers.get("origin", "").lower()
        # Only browsers send an `Origin`.
        if not origin or _is_own_origin(origin, headers):
            return Trust.FULL
        if method != "OPTIONS" and self._methods.isdisjoint({"*", method}):
            return Trust.NONE
        is_listed = origin in self._listed - {"*"}
        if is_listed and self._asked.allow_credentials:
            return Trust.FULL
        pattern = self._asked.allow_origin_regex
        if is_listed or (pattern and pattern.fullmatch(origin)):
            return _without_cookies(headers)
        is_local_origin = bool(_LOOPBACK.fullmatch(origin))
        is_allowed = "*" in self._listed or (is_local_origin and self._allows_loopback)
        if not is_allowed:
            return Trust.NONE
        if is_local_origin and _is_local_server(headers, has_login):
            return Trust.FULL
        return _without_cookies(headers)


def _with_settings(asked: Cors, settings: Settings) -> Cors:
    """The deployment's own list of origins takes the place of the project's."""
    if settings.cors_origins is None:
        return asked
    listed = {"allow_origins": settings.cors_origins, "allow_origin_regex": None}
    return asked.model_copy(update={**listed, "allow_credentials": True})


def _without_cookies(headers: Headers) -> Trust:
    return Trust.SENT_COOKIES if _has_browser_credentials(headers) else Trust.WITHOUT_COOKIES


def _is_own_origin(origin: str, headers: Headers) -> bool:
    """A proxy may have changed `Host`, so the browser's word comes first."""
    if site := headers.get("sec-fetch-site"):
        return site == "same-origin"
    return origin.partition("://")[2] == headers.get("host", "").lower()


def _is_local_server(headers: Headers, has_login: bool) -> bool:
    """Tell whether a site on loopback has called a server on the same machine."""
    is_proxied = any(name in headers for name in _PROXY_HEADERS)
    if is_proxied or not _LOOPBACK.fullmatch(headers.get("host", "").lower()):
        return False
    # A proxy in production may set `Host` to loopback and add nothing. With a login at stake,
    # the browser must confirm that the call stayed within one site.
    return not has_login or headers.get("sec-fetch-site") == "same-site"


def _has_browser_credentials(headers: Headers) -> bool:
    """A browser also repeats a password that it was once given, but never a bearer token."""
    scheme = headers.get("authorization", "").partition(" ")[0].lower()
    return "cookie" in headers or scheme in ("basic", "digest", "negotiate", "ntlm")


def check_host(settings: Settings, headers: Headers, scope: Scope) -> None:
    """A foreign site can point its own name at this machine, and so pass for the same origin."""
    name = re.sub(r":\d*$", "", headers.get("host", "localhost").lower())
    if _LOCALHOST_OR_ADDRESS.fullmatch(name) or name in (scope.get("server") or ()):
        return
    if not any(fnmatchcase(name, allowed.lower()) for allowed in settings.allowed_hosts):
        message = "With no auth, the server answers only to the names in RUNWIRE_ALLOWED_HOSTS."
        raise Refusal(403, "foreign_host", message)


def check_address(settings: Settings, scope: Scope) -> None:
    """Under another ASGI server, only a request shows that Runwire listens beyond loopback."""
    try:
        address = ipaddress.ip_address((scope.get("server") or [""])[0])
    except ValueError:  # A Unix socket, or a test client.
        return
    if isinstance(address, ipaddress.IPv6Address):
        address = address.ipv4_mapped or address
    if not address.is_loopback and not settings.no_auth:
        message = (
            "With no auth, the server answers only on loopback. Set RUNWIRE_JWT_SECRET or "
            "RUNWIRE_JWKS_URL, pass `auth`, or set RUNWIRE_NO_AUTH=true if something else guards "
            "the port."
        )
        raise Refusal(403, "auth_required", message)
