"""The body of `useChat`'s POST, checked and made plain.

A page posts its whole history. Only its end can say something: the user messages that no answer
follows, and the decisions and outputs on tool parts. The rest only shows what the page has.
"""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, with_config
from pydantic.alias_generators import to_camel
from typing_extensions import TypedDict

from runwire.api.common import validate
from runwire.dialects.agui.posted import IfBusy, Post, parse_post
from runwire.dialects.ai_sdk.content import content_of, text_of_output
from runwire.dialects.ai_sdk.parts import is_answer_id, is_tool, user_id_in
from runwire.errors import Refusal
from runwire_protocol.frames import Id
from runwire_protocol.marks import own_in
from runwire_protocol.values import Json, digest


@with_config(extra="allow")
class UIPart(TypedDict):
    type: str


class UIMessage(BaseModel):
    id: str
    role: Literal["system", "user", "assistant"]
    parts: list[UIPart]
    metadata: Any = None

    @property
    def plain_parts(self) -> list[Json]:
        return [dict(part) for part in self.parts]

    @property
    def calls(self) -> list[Json]:
        return [part for part in self.plain_parts if is_tool(part)]


class ChatBody(BaseModel):
    """Any other field reaches the graph among its `forwarded_props`."""

    model_config = ConfigDict(alias_generator=to_camel, extra="allow")

    id: Id
    messages: list[UIMessage] | None = None
    message: UIMessage | None = None
    """The newest message alone, in place of `messages`."""
    trigger: Literal[
        "submit-message",
        "regenerate-message",
        "submit-user-message",
        "regenerate-assistant-message",
    ] = "submit-message"
    """The SDK sends the first two. Its guide to custom bodies has the others."""
    message_id: str | None = None
    tools: list[Json] | dict[str, Json] | None = None
    context: Json | None = None
    state: Json | None = None
    if_busy: IfBusy | None = None
    actor: Id | None = None
    edited_args: Annotated[dict[str, Json], Field(description="By the approval's id.")] = {}


CHAT = TypeAdapter(ChatBody)
_ID = TypeAdapter[str](Id)


@dataclass(frozen=True)
class Chat:
    """A POST, with what admission reads of it in AG-UI's form."""

    body: ChatBody
    post: Post
    history: Sequence[UIMessage]
    """The page's messages, up to the one that the POST is about."""
    takes_history: bool
    """The agent has `import_messages`."""

    @property
    def regenerates(self) -> bool:
        return self.body.trigger.startswith("regenerate")

    @property
    def edits(self) -> bool:
        last = self.history[-1] if self.history else None
        is_named = last is not None and last.role == "user" and last.id == self.body.message_id
        return is_named and not self.regenerates

    @property
    def answer(self) -> UIMessage | None:
        """The assistant's message to which the page will add what it is sent."""
        last = self.history[-1] if self.history else None
        return last if last and last.role == "assistant" and not self.regenerates else None

    @property
    def user_ids(self) -> list[str]:
        return [message.id for message in self.history if message.role == "user"]

    @property
    def turn_id(self) -> str | None:
        """The user message of the turn that the page is at. An answer alone names it too."""
        if user_ids := self.user_ids:
            return user_ids[-1]
        named = self.answer.id if self.answer else self.body.message_id
        return user_id_in(named or "") or None

    @property
    def said_ids(self) -> list[str]:
        """Those of the user messages that no answer follows."""
        return [message.id for message in _unanswered(self.history) if message.role == "user"]


def parse_chat(given: object, takes_history: bool) -> Chat:
    body = validate(CHAT, given)
    history = body.messages or ([body.message] if body.message else [])
    ids = [message.id for message in history]
    if body.message_id in ids:
        history = history[: ids.index(body.message_id) + 1]
    chat = Chat(body, Post(thread_id=body.id, run_id=str(uuid.uuid4())), history, takes_history)
    if body.messages is None and body.message is None and not chat.regenerates:
        raise Refusal(422, "invalid_request", "The body needs `messages`, or one `message`.")
    if not chat.user_ids and chat.turn_id:
        validate(_ID, chat.turn_id)
    run_input = {
        "threadId": body.id,
        "runId": chat.post.run_id,
        "messages": list(_messages(chat)),
        "state": body.state,
        "tools": _tools(body.tools),
        "forwardedProps": body.model_extra,
    }
    # The SDK has no shared state of its own, so each posted key is meant.
    post = parse_post(run_input, if_busy=body.if_busy or "enqueue", state_cursor=0)
    post = replace(post, context=body.context or {}, resume=list(_may_decide(chat)))
    return replace(chat, post=post)


def _may_decide(chat: Chat) -> Iterator[Json]:
    """Admission has the log tell of a request's decisions, also if they start no run."""
    for message in chat.history:
        for call in message.calls:
            if message is chat.answer or call.get("state") == "approval-responded":
                yield {"toolCallId": call["toolCallId"]}


def _unanswered(history: Sequence[UIMessage]) -> list[UIMessage]:
    return list(takewhile(lambda message: message.role != "assistant", reversed(history)))[::-1]


def _tools(tools: list[Json] | dict[str, Json] | None) -> Iterator[Json]:
    """A page may list them as AG-UI does, or key them by name as the SDK does."""
    if isinstance(tools, dict):
        tools = [tool | {"name": name} for name, tool in tools.items()]
    for tool in tools or ():
        schema = tool.get("inputSchema") or tool.get("parameters")
        yield {
            "name": tool.get("name"),
            "description": tool.get("description") or "",
            "parameters": schema or {"type": "object", "properties": {}},
        }


def _messages(chat: Chat) -> Iterator[Json]:
    history = chat.history[-1:] if chat.edits else chat.history
    said = set(chat.said_ids)
    last_answer = next((m for m in reversed(history) if m.role == "assistant"), None)
    for message in history:
        if message.role == "user" or (message.role == "system" and chat.takes_history):
            yield _said(message, with_files=chat.takes_history or message.id in said)
        elif chat.takes_history and not is_answer_id(message.id):
            yield from _imported(message)
        elif message is last_answer:
            yield from _results(message.calls)


def _said(message: UIMessage, with_files: bool) -> Json:
    content = content_of(message.plain_parts, with_files and message.role == "user")
    if message.role == "system" and isinstance(content, list):
        content = "\n".join(str(part["text"]) for part in content)
    said = {"id": message.id, "role": message.role, "content": content}
    return said | {"metadata": own} if (own := own_in(message.metadata)) else said


def _results(calls: list[Json]) -> Iterator[Json]:
    """Admission takes only those of calls that the graph has left to the page."""
    for call in calls:
        call_id = call["toolCallId"]
        result = {"id": f"result-{digest(call_id)}", "role": "tool", "toolCallId": call_id}
        if call.get("state") == "output-available" and not call.get("preliminary"):
            yield result | {"content": text_of_output(call.get("output"))}
        elif call.get("state") == "output-error":
            yield result | {"content": "", "error": call.get("errorText") or "The tool failed."}


def _imported(answer: UIMessage) -> Iterator[Json]:
    """Give an answer of another server's as one reply for each step, with its tools' results."""
    steps: list[list[Json]] = [[]]
    for part in answer.plain_parts:
        if part["type"] == "step-start":
            steps.append([])
        else:
            steps[-1].append(part)
    for number, step in enumerate(steps):
        text = "".join(str(part.get("text", "")) for part in step if part["type"] == "text")
        calls = [part for part in step if is_tool(part) and not part.get("providerExecuted")]
        if text or calls:
            reply = {"id": f"{answer.id}-{number}", "role": "assistant", "content": text}
            yield reply | {"toolCalls": [_call(part) for part in calls]}
            yield from _results(calls)


def _call(part: Json) -> Json:
    name = part.get("toolName") or part["type"].removeprefix("tool-")
    function = {"name": name, "arguments": text_of_output(part.get("input") or {})}
    return {"id": part["toolCallId"], "type": "function", "function": function}
