"""Measures event streams by the bytes that they write, whichever route made them."""

from time import monotonic

from opentelemetry import trace
from starlette.datastructures import Headers, QueryParams
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from runwire.logs import log_context
from runwire.runs.services import meter
from runwire.runs.services.meter import Tally
from runwire.runs.telemetry.timing import Gaps, count_resume

# The first is no user's stream, and the feeds of the second are measured one by one.
_UNMEASURED = ("/probe", "/events")


class StreamTiming:
    """ASGI middleware."""

    def __init__(self, app: ASGIApp, tally: Tally) -> None:
        self._app, self._tally = app, tally

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        log_context.set({})  # A connection's next request may inherit the last one's context.
        exchange = _Exchange(scope, send, self._tally)
        try:
            await self._app(scope, receive, exchange.send)
        except Exception:
            if not exchange.answered:
                exchange.begin(500, is_stream=False)
            raise


class _Exchange:
    def __init__(self, scope: Scope, send: Send, tally: Tally) -> None:
        self._scope, self._send, self._tally = scope, send, tally
        self._asked_at = monotonic()
        self._gaps: Gaps | None = None
        self.answered = False

    async def send(self, message: Message) -> None:
        if self._gaps:
            body = message.get("body")
            if body and not body.startswith(b":"):  # A heartbeat is no event.
                self._gaps.note(body)
        elif not self.answered:
            media_type = Headers(raw=message.get("headers", [])).get("content-type", "")
            self.begin(message["status"], media_type.startswith("text/event-stream"))
        await self._send(message)

    def begin(self, status: int, is_stream: bool) -> None:
        self.answered = True
        scope = self._scope
        _name_thread(scope)
        route = getattr(scope.get("route"), "path", "")
        if route in _UNMEASURED:
            return
        if is_stream:
            self._tally.observe(meter.FIRST_BYTE, monotonic() - self._asked_at)
            self._gaps = Gaps(self._tally)
        can_resume = scope["method"] == "POST" or route.endswith("/events")
        if can_resume and _has_cursor(scope):
            count_resume(self._tally, status)


def _has_cursor(scope: Scope) -> bool:
    given = Headers(scope=scope).get("last-event-id")
    return (given or QueryParams(scope["query_string"]).get("after", "0")) != "0"


def _name_thread(scope: Scope) -> None:
    """Give the request's log lines, and the span that FastAPI makes, the ids in its path."""
    given = scope.get("path_params", {})
    ids = {name: given[name] for name in ("thread_id", "run_id") if name in given}
    log_context.set(ids)
    trace.get_current_span().set_attributes({f"runwire.{k}": value for k, value in ids.items()})
