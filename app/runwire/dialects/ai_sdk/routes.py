"""The routes of `useChat`: send and resume. And the two that it lacks: load and stop."""

import uuid
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Request, Response
from pydantic import TypeAdapter

from runwire.api.common import (
    PathId,
    QueryId,
    Service,
    TheNode,
    TheService,
    json_body,
    json_response,
)
from runwire.api.dialect import Dialect
from runwire.api.openapi import NO_CONTENT, STREAM, gives, gives_any, takes
from runwire.api.sse import EventStream
from runwire.dialects.agui.posted import Post
from runwire.dialects.ai_sdk.interpret import interpret, open_decisions, stop_id
from runwire.dialects.ai_sdk.loading import load_messages
from runwire.dialects.ai_sdk.posted import CHAT, Chat, parse_chat
from runwire.dialects.ai_sdk.streaming import Target, answer_stream
from runwire.errors import Refusal, no_such
from runwire.runs.control import admission, commands
from runwire.runs.control.intents import Intent, Join
from runwire.runs.control.locked_thread import LockedThread
from runwire.runs.control.requests import RunRequest, Ticket
from runwire.runs.reading import streams, turns
from runwire.runs.services.node import Node
from runwire_protocol.commands import Resolve, Stop, Verdict
from runwire_protocol.copilotkit import StopResult
from runwire_protocol.interrupts.decisions import VerdictDecision
from runwire_protocol.values import Json, encode

router = APIRouter(prefix="/ai-sdk/{agent}", tags=["ai-sdk"])

STOP_WAIT_SECONDS = 5


async def _version(ai_sdk_version: Annotated[int, Header(ge=5)] = 7) -> int:
    return ai_sdk_version


TheVersion = Annotated[int, Depends(_version)]
"""The major version of the page's `ai`, which sends none by itself."""


def _check_agent(node: Node, agent: str) -> None:
    if agent not in node.agents:
        raise no_such("agent")


def _check_thread(thread_agent: str | None, agent: str) -> None:
    if thread_agent and thread_agent != agent:
        raise Refusal(409, "wrong_agent", "That thread belongs to another agent.")


@dataclass
class _Found:
    """The thread as admission has found it, and the turn that answers."""

    stored: turns.Stored | None = None
    target: Target | None = None


@dataclass(frozen=True, kw_only=True)
class _Sending(Post):
    chat: Chat
    version: int
    found: _Found = field(default_factory=_Found)


async def _find_intent(sending: _Sending, thread: LockedThread) -> Intent:
    sending.found.stored = thread.stored
    intent, sending.found.target = await interpret(sending.chat, thread)
    return intent


def _frames(node: Node, sending: _Sending, _: Ticket) -> streams.Stream:
    stored, target = sending.found.stored, sending.found.target
    assert stored
    assert target, "Each request has an id of its own, so none is a repeat."
    return answer_stream(node, stored, target, sending.version)


AI_SDK = Dialect(router, _find_intent, _frames)


def _as_ui_stream(response: Response) -> Response:
    response.headers["x-vercel-ai-ui-message-stream"] = "v1"
    return response


def _stream(service: Service, stored: turns.Stored, target: Target, version: int) -> Response:
    frames = answer_stream(service.node, stored, target, version)
    return _as_ui_stream(EventStream(service, frames, outlives_token=True))


@router.post("", openapi_extra=takes("ChatBody", CHAT), responses=STREAM)
async def send(request: Request, service: TheService, agent: str, version: TheVersion) -> Response:
    """The `api` of the AI SDK's `DefaultChatTransport`. It answers with a UI message stream."""
    node = service.node
    _check_agent(node, agent)
    chat = parse_chat(await json_body(request), node.agents[agent].import_messages)
    sending = _Sending(**vars(chat.post), chat=chat, version=version)
    try:
        return _as_ui_stream(await AI_SDK.answer(service, agent, sending))
    except Refusal as refusal:
        was_kept_out = refusal.code == "forbidden" and sending.found.stored is None
        if not (was_kept_out and await _decide_as_guest(node, agent, chat)):
            raise
    stored = await streams.load(node, chat.post.thread_id)
    return _stream(service, stored, Target(view=stored.view, posted=chat.answer), version)


async def _decide_as_guest(node: Node, agent: str, chat: Chat) -> bool:
    """A policy may let someone approve who may not run the thread. Tell whether this is such."""
    if chat.answer is None or await streams.is_unused(node, chat.post.thread_id):
        return False
    thread = await streams.find_thread(node, chat.post.thread_id)
    _check_thread(thread.agent, agent)
    decisions = list(open_decisions(chat, await turns.interrupts_of(node, thread.id)))
    for interrupt_id, decision in decisions:
        fields = {"id": str(uuid.uuid4()), "threadId": thread.id, "interruptId": interrupt_id}
        command: Verdict | Resolve
        if isinstance(decision, VerdictDecision):
            said = dict(decision.fields)
            kind = "approve" if said.pop("approved") else "deny"
            command = Verdict.model_validate(fields | said | {"type": kind})
        else:
            said = {"type": "resolve", "status": "resolved", "payload": decision.payload}
            command = Resolve.model_validate(fields | said)
        ack = await commands.admit(node, command)
        if ack["status"] == "rejected" and (code := ack["error"]["code"]) != "already_decided":
            raise Refusal(403 if code == "forbidden" else 422, code, ack["error"]["message"])
    return bool(decisions)


@router.get("/{thread_id}/stream", responses=STREAM | NO_CONTENT)
async def resume(
    service: TheService,
    agent: str,
    thread_id: PathId,
    version: TheVersion,
    after: Annotated[int | None, Query(ge=0, lt=2**63)] = None,
) -> Response:
    """The answer that is under way, from its start, or else 204.

    `after` is the `cursor` of the page's load. An answer that has ended since is then given too.
    """
    node = service.node
    _check_agent(node, agent)
    if await streams.is_unused(node, thread_id):
        return Response(status_code=204)
    stored = await streams.load(node, thread_id)
    _check_thread(stored.thread.agent, agent)
    has_moved = after is not None and after < stored.view.cursor
    if stored.thread.status != "running" and not has_moved:
        return Response(status_code=204)
    is_stale = after is not None and await turns.has_new_run(node, stored, after)
    target = Target(view=stored.view, run_id=stored.thread.active_run_id, is_stale=is_stale)
    return _stream(service, stored, target, version)


@router.get("/{thread_id}/messages", responses=gives_any("UIMessages", TypeAdapter(list[Json])))
async def load(node: TheNode, agent: str, thread_id: PathId, version: TheVersion) -> Response:
    """The thread as a list of `UIMessage`s, which is empty if there is no such thread yet."""
    _check_agent(node, agent)
    messages = []
    if not await streams.is_unused(node, thread_id):
        stored = await turns.load_opened(node, thread_id)
        _check_thread(stored.thread.agent, agent)
        messages = await load_messages(node, stored, version)
    return Response(encode(messages), 200, {"Cache-Control": "no-store"}, "application/json")


@router.post("/{thread_id}/stop", responses=gives(StopResult))
async def stop(node: TheNode, agent: str, thread_id: PathId, message: QueryId = None) -> Response:
    """Stop all that runs, waits or is paused. `message` is stopped even if it arrives later."""
    _check_agent(node, agent)

    async def start_nothing(_: RunRequest, thread: LockedThread) -> Intent:
        return Join(None)

    if message:
        note = RunRequest(thread_id=thread_id, run_id=stop_id(message))
        await admission.admit(node, agent, note, start_nothing)
    elif await streams.is_unused(node, thread_id):
        return json_response(StopResult(stopped=False))
    thread = await streams.find_thread(node, thread_id)
    _check_thread(thread.agent, agent)
    if thread.status == "idle":
        return json_response(StopResult(stopped=False))
    command = Stop.model_validate({"id": str(uuid.uuid4()), "type": "stop", "threadId": thread_id})
    first = await commands.admit(node, command)
    ack = await commands.outcome(node, thread_id, first, STOP_WAIT_SECONDS)
    return json_response(StopResult(stopped=ack["status"] != "rejected"))
