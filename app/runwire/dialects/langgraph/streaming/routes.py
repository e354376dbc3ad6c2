"""The routes that join the stream of a run or of a thread."""

from typing import Annotated
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Header, Query, Response
from pydantic import TypeAdapter, ValidationError

from runwire.api.common import PathId, TheService
from runwire.api.openapi import STREAM
from runwire.api.sse import EventStream
from runwire.dialects.langgraph.runs.answers import Followed, path_of
from runwire.dialects.langgraph.runs.body import own_thread_id
from runwire.dialects.langgraph.streaming import feeds
from runwire.dialects.langgraph.streaming.frames import LAST, START
from runwire.dialects.langgraph.streaming.options import MODES, THREAD_MODES, checked, place_in
from runwire.runs.reading import noted_runs, tickets
from runwire.runs.reading.streams import find_thread

router = APIRouter()

_Modes = Annotated[list[str] | None, Query()]
_LastEventId = Annotated[str | None, Header()]
_NAMES = TypeAdapter(list[str])


@router.get("/threads/{thread_id}/runs/{run_id}/stream", response_class=Response, responses=STREAM)
async def join_run_stream(
    service: TheService,
    thread_id: PathId,
    run_id: PathId,
    stream_mode: _Modes = None,
    cancel_on_disconnect: bool = False,
    last_event_id: _LastEventId = None,
) -> Response:
    """A run's frames from its start, or after `Last-Event-ID`, to its end.

    The JS SDK's `checkpoint_id` and `namespace` only offer to do with less. It gets all frames.
    """
    after = place_in(last_event_id) or START
    await noted_runs.find(service.node, thread_id, run_id)
    ticket = await tickets.ticket_for(service.node, thread_id, run_id, after[0] or None)
    await tickets.is_spent(service.node, ticket, None)  # It refuses a run that is pruned.
    modes = checked(_names_in(stream_mode), MODES)
    service.check_room()
    frames = feeds.of_run(service.node, ticket, modes=modes, after=after)
    answer = EventStream(service, frames, outlives_token=True)
    # The Python SDK reconnects to this very address, with none of its parameters.
    query = [("stream_mode", mode) for mode in modes]
    query += [("cancel_on_disconnect", "true")] if cancel_on_disconnect else []
    answer.headers["Location"] = f"{path_of(ticket)}/stream?{urlencode(query)}".rstrip("?")
    answer.headers["Content-Location"] = path_of(ticket)
    return Followed(answer, service.node, ticket, cancels=True) if cancel_on_disconnect else answer


@router.get("/runs/{run_id}/stream", response_class=Response, responses=STREAM)
async def join_lone_run_stream(
    service: TheService,
    run_id: PathId,
    stream_mode: _Modes = None,
    cancel_on_disconnect: bool = False,
    last_event_id: _LastEventId = None,
) -> Response:
    """The same, for a run that was started with no thread."""
    asked = stream_mode, cancel_on_disconnect, last_event_id
    return await join_run_stream(service, own_thread_id(run_id), run_id, *asked)


@router.get("/threads/{thread_id}/stream", response_class=Response, responses=STREAM)
async def join_thread_stream(
    service: TheService,
    thread_id: PathId,
    stream_mode: _Modes = None,
    stream_modes: _Modes = None,
    last_event_id: _LastEventId = None,
) -> Response:
    """The frames of a thread's runs from now on, or after `Last-Event-ID`. It does not end."""
    after = place_in(last_event_id)
    thread = await find_thread(service.node, thread_id, (after or START)[0] or None)
    modes = checked(_names_in(stream_modes or stream_mode) or ["run_modes"], THREAD_MODES)
    service.check_room()
    frames = feeds.of_thread(service.node, thread, modes, after or (thread.head, LAST))
    response = EventStream(service, frames, greets=True)
    query = urlencode([("stream_mode", mode) for mode in modes])
    response.headers["Location"] = f"/threads/{quote(thread_id, safe='')}/stream?{query}"
    return response


def _names_in(values: list[str] | None) -> list[str]:
    """The SDKs send a list as a repeated parameter, as JSON, or joined by commas."""
    names: list[str] = []
    for value in values or ():
        try:
            names += _NAMES.validate_json(value)
        except ValidationError:
            names += filter(None, value.split(","))
    return names
