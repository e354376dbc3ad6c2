"""The route that gives an attachment or a large result by its address.

Invariant: a browser runs nothing that it gets here. A file's media type and name are a user's or a
model's words, so only the types listed here are passed on, and a name only as an escaped value.
"""

import asyncio
import contextlib
import re
from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Header, Response
from starlette.types import Receive, Scope, Send

from runwire.api.common import PathId, Service, TheService
from runwire.api.openapi import Responses
from runwire.api.problems import problem
from runwire.api.sse import until_disconnect
from runwire.errors import Refusal
from runwire.runs.reading import downloads
from runwire.runs.reading.downloads import Download

router = APIRouter(tags=["threads"])

_INERT = re.compile(
    r"text/plain|image/(png|jpeg|gif|webp|avif|bmp)"
    r"|audio/(mpeg|mp3|mp4|aac|wav|x-wav|ogg|webm|flac)|video/(mp4|mpeg|webm|ogg|quicktime)"
)
_GUARDS = {
    "Content-Security-Policy": "sandbox; default-src 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    # Else a foreign page could embed it with the user's cookies. A call by CORS is not affected.
    "Cross-Origin-Resource-Policy": "same-site",
    # A file never changes, but it may be taken back, and so may the right to read it.
    "Cache-Control": "private, no-cache, no-transform",
}
_RANGE = re.compile(r"bytes=([0-9]{0,18})-([0-9]{0,18})", re.IGNORECASE)
_NAME_CHARS = 200
_ANSWERS: Responses = {
    200: {"content": {"*/*": {}}},
    206: {"content": {"*/*": {}}},
    304: {},
}

_Given = Annotated[str | None, Header()]


@router.get("/threads/{thread_id}/files/{address}", responses=_ANSWERS)
async def get_file(
    service: TheService,
    thread_id: PathId,
    address: str,
    asked: Annotated[str, Header(alias="Range")] = "",
    if_range: _Given = None,
    if_none_match: _Given = None,
) -> Response:
    """An attachment's bytes or a large result's text, or one range of them."""
    download = await downloads.find(service.node, thread_id, address)
    tag, size = f'"{download.address}"', download.size
    headers = _GUARDS | {"ETag": tag, "Accept-Ranges": "bytes"}
    if if_none_match and (tag in if_none_match or if_none_match == "*"):
        return Response(status_code=304, headers=headers)
    part = range_in(asked, size) if if_range in (None, tag) else None
    if part is not None and not part:
        refused = problem(Refusal(416, "invalid_range", f"The file has {size} bytes."))
        refused.headers["Content-Range"] = f"bytes */{size}"
        return refused
    if part:
        headers["Content-Range"] = f"bytes {part.start}-{part.stop - 1}/{size}"
    service.check_serving()
    service.check_room()
    headers |= presentation(download.file.media_type, download.file.name)
    return _Bytes(service, download, part or range(size), 206 if part else 200, headers)


def range_in(header: str, size: int) -> range | None:
    """Give the bytes that are asked for. As HTTP allows, all but one sound range is ignored."""
    found = _RANGE.fullmatch(header)
    first, last = found.groups() if found else ("", "")
    if not first:
        return range(max(size - int(last), 0), size) if last else None
    if last and int(last) < int(first):
        return None
    return range(int(first), min(int(last) + 1, size) if last else size)


def presentation(media_type: str, name: str | None) -> dict[str, str]:
    kind = media_type.partition(";")[0].strip().lower()
    disposition = "inline"
    if not _INERT.fullmatch(kind):
        kind, disposition = "application/octet-stream", "attachment"
    if name:
        disposition += f"; filename*=UTF-8''{quote(name[-_NAME_CHARS:], safe='')}"
    charset = "; charset=utf-8" if kind == "text/plain" else ""
    return {"Content-Type": kind + charset, "Content-Disposition": disposition}


class _Bytes(Response):
    """It reads on only as fast as its client does. If it cannot finish, the connection is cut."""

    def __init__(
        self,
        service: Service,
        download: Download,
        part: range,
        status: int,
        headers: dict[str, str],
    ) -> None:
        self.status_code, self.background = status, None
        self.init_headers(headers | {"Content-Length": str(len(part))})
        self._service, self._download, self._part = service, download, part

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        gone = asyncio.create_task(until_disconnect(receive), name="runwire-file-disconnect")
        try:
            with self._service.streaming():
                start = {"status": self.status_code, "headers": self.raw_headers}
                await send({"type": "http.response.start", **start})
                with contextlib.suppress(TimeoutError, OSError, Refusal):
                    await self._send_body(send, gone)
        finally:
            gone.cancel()

    async def _send_body(self, send: Send, gone: asyncio.Task[None]) -> None:
        left = len(self._part)
        async with contextlib.aclosing(self._download.read(self._part)) as slices:
            async for data in slices:
                if gone.done():
                    return
                left -= len(data)
                async with asyncio.timeout(self._service.node.settings.stall_seconds):
                    await send({"type": "http.response.body", "body": data, "more_body": left > 0})
