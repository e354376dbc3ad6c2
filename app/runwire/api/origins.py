"""Which pages may call the routes and open the socket."""

import re
from fnmatch import fnmatchcase

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from starlette.datastructures import Headers
from starlette.types import Scope

from runwire.errors import Refusal
from runwire.settings import Settings

_LOOPBACK = r"https?://(([a-z0-9-]+\.)*localhost|127(\.\d{1,3}){3}|\[::1\])(:\d+)?"
_NO_ONE_ELSES = re.compile(r"([a-z0-9-]+\.)*localhost|\d{1,3}(\.\d{1,3}){3}|\[[0-9a-f:.]+\]")


def _listed(settings: Settings) -> list[str]:
    return [origin.rstrip("/").lower() for origin in settings.cors_origins or ()]


def install(app: FastAPI, settings: Settings) -> None:
    app.add_middleware(
        CORSMiddleware,
        allow_origins=_listed(settings),
        allow_origin_regex=_LOOPBACK if settings.cors_origins is None else None,
        allow_credentials="*" not in _listed(settings),
        allow_methods=["*"],
        allow_headers=["*"],
        expose_headers=["Retry-After"],
    )


def check_origin(settings: Settings, headers: Headers) -> None:
    """CORS stops neither a socket nor a plain POST. Only browsers send an `Origin`."""
    origin = headers.get("origin", "").lower()
    if not origin or origin.partition("://")[2] == headers.get("host", "").lower():
        return
    if headers.get("sec-fetch-site") == "same-origin":  # A proxy may have changed `Host`.
        return
    if settings.cors_origins is None and re.fullmatch(_LOOPBACK, origin):
        return
    if {origin, "*"}.isdisjoint(_listed(settings)):
        raise Refusal(403, "foreign_origin", "That page is not in RUNWIRE_CORS_ORIGINS.")


def check_host(settings: Settings, headers: Headers, scope: Scope) -> None:
    """A page can point its own name at this machine, and so pass for the same origin."""
    name = re.sub(r":\d*$", "", headers.get("host", "localhost").lower())
    if _NO_ONE_ELSES.fullmatch(name) or name in (scope.get("server") or ()):
        return
    if not any(fnmatchcase(name, allowed.lower()) for allowed in settings.allowed_hosts):
        message = "With no auth, the server answers only to the names in RUNWIRE_ALLOWED_HOSTS."
        raise Refusal(403, "foreign_host", message)
