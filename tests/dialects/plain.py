"""The smallest dialect, as a pattern for real ones: text in, and one frame with the answer out."""

import contextlib

from fastapi import APIRouter, Request
from pydantic import TypeAdapter

from runwire.api.common import TheService, json_body, validate
from runwire.api.dialect import Dialect
from runwire.api.openapi import STREAM, takes
from runwire.runs.control.intents import Join, StartTurn
from runwire.runs.control.requests import RunRequest
from runwire.runs.reading.run_stream import answer_to
from runwire_protocol.commands import Model
from runwire_protocol.frames import Frame, Id
from runwire_protocol.messages import text_of, this_turn
from runwire_protocol.values import decode, encode
from runwire_protocol.view import View


class Said(Model):
    thread_id: Id
    id: Id
    """The client chooses it, so that the same request again is known for a repeat."""
    text: str


SAID = TypeAdapter(Said)
router = APIRouter()


async def find_intent(request, thread):
    """`new_messages` leaves out those that the thread has, and those that no client may send."""
    return StartTurn(thread.new_messages) if thread.new_messages else Join(None)


async def frames(node, request, ticket):
    """The fold deals with snapshots and withdrawn text. Failures and pauses must be passed on."""
    view = View()
    async with contextlib.aclosing(answer_to(node, ticket)) as answer:
        async for stored in answer:
            for frame in stored:
                view.apply(decode(frame.data))
    replies = [message for message in this_turn(view.messages) if message["role"] == "assistant"]
    result = {
        "text": text_of(replies[-1]) if replies else "",
        "error": view.error,
        "questions": [interrupt.get("message") for interrupt in view.interrupts],
    }
    yield [Frame(None, encode(result))]


PLAIN = Dialect(router, find_intent, frames)


@router.post("/plain/{agent}", openapi_extra=takes("Said", SAID), responses=STREAM)
async def run_agent(request: Request, service: TheService, agent: str):
    said = validate(SAID, await json_body(request))
    message = {"id": said.id, "role": "user", "content": said.text}
    posted = RunRequest(thread_id=said.thread_id, run_id=said.id, messages=[message])
    return await PLAIN.answer(service, agent, posted)
