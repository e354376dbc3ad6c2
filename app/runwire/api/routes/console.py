"""The web console: files that `web/console` builds, which hold no data and so need no token.

Every address here is relative, so the console works under any prefix, a proxy's included.
"""

from pathlib import Path

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse, HTMLResponse, RedirectResponse

from runwire.api.openapi import gives_media
from runwire.errors import Refusal

router = APIRouter(include_in_schema=False)

BUILD = Path(__file__).parents[1] / "dist"

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
    "img-src 'self' data: blob:; media-src data: blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_GUARDS = {
    "Content-Security-Policy": _POLICY,
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}
_NOT_BUILT = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Runwire</title>
<h1>Runwire is running, but its console was not built</h1>
<p>Building it takes Node.js 20.19 or later, with npm. Install those, and then:</p>
<ul>
<li>In a clone of the repository, run <code>make run</code> again.</li>
<li>Otherwise, repeat your install command with <code>--force-reinstall --no-cache-dir</code>.</li>
</ul>
<p>All else works without it: see <a href="docs">the routes</a>, or try <code>runwire chat</code>.
</html>
"""


@router.get("/", responses={307: {}})
async def home() -> Response:
    return RedirectResponse("console")


@router.get("/console/", responses={307: {}})
async def console_with_slash() -> Response:
    return RedirectResponse("../console")


@router.get("/console", responses=gives_media("text/html"))
def console() -> Response:
    index = BUILD / "index.html"
    text = index.read_text("utf-8") if index.is_file() else _NOT_BUILT
    return HTMLResponse(text, headers=_GUARDS | {"Cache-Control": "no-cache"})


@router.get(
    "/console/{name}", responses=gives_media("text/javascript", "text/css", "image/svg+xml")
)
def console_file(name: str) -> Response:
    """A file's name holds a hash of its content, so it may be kept for ever."""
    file = next((file for file in BUILD.glob("console/*") if file.name == name), None)
    if file is None:
        raise Refusal(404, "not_found", "The console has no such file. Reload its page.")
    return FileResponse(file, headers=_GUARDS | {"Cache-Control": "max-age=31536000, immutable"})
