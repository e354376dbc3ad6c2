"""AG-UI's messages and tool calls, as the plain dicts that go on the wire."""
# The keys are spelled as on the wire.
# ruff: noqa: N815

from collections.abc import Sequence
from typing import Literal, NotRequired, TypeAlias, TypedDict

from runwire_protocol.addresses import address_of_text
from runwire_protocol.marks import Marked, marks, marks_of
from runwire_protocol.values import MAX_VALUE_BYTES, Json, clip, digest, encode

Role = Literal["user", "assistant", "system", "developer", "reasoning", "tool", "activity"]
MessageContent: TypeAlias = str | list[Json] | Json
"""Text, a list of parts if there are attachments, or an activity's object."""

BLOCKED = "[This message was blocked.]"
"""What stands in place of a text that a guardrail has refused."""
CLICK_ID = "a2ui-click-"
"""How the id starts of the message that stands for a user's click on an A2UI surface."""


class FunctionCall(TypedDict):
    name: str
    arguments: str
    """JSON text, which is incomplete while it streams."""


class ToolCall(Marked):
    id: str
    type: Literal["function"]
    function: FunctionCall


class Message(Marked):
    """One type serves every role, since most code reads a whole transcript."""

    id: str
    role: Role
    content: NotRequired[MessageContent]
    """Only an assistant's message that has nothing but calls is without it."""
    name: NotRequired[str]
    subagentRunId: NotRequired[str]
    """The lane that it was made in."""
    toolCalls: NotRequired[list[ToolCall]]
    """An assistant's."""
    toolCallId: NotRequired[str]
    """The call that a tool's message is the result of."""
    error: NotRequired[str]
    """Why a frontend's tool failed, on the result that it posts."""
    activityType: NotRequired[str]


def text_of(message: Message) -> str:
    """Give the text of a message, leaving out its attachments."""
    return text_in_content(message.get("content"))


def text_in_content(content: MessageContent | None) -> str:
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if part["type"] == "text")
    return content if isinstance(content, str) else ""


def activity_of(message: Message) -> Json:
    """Give the content of an activity. Any other message has an empty one."""
    content = message.get("content")
    return content if isinstance(content, dict) else {}


def calls_of(message: Message) -> list[ToolCall]:
    return message.get("toolCalls") or []


def in_lane(message: Message, lane: str | None) -> Message:
    """Give the message as one of that lane, where `None` is the root graph."""
    return message if lane is None else message | {"subagentRunId": lane}


def tool_result(
    message_id: str, call_id: str, content: MessageContent, lane: str | None, ok: bool
) -> Message:
    """Make a tool's message, marked with its status."""
    message: Message = {"id": message_id, "role": "tool", "toolCallId": call_id, "content": content}
    message["metadata"] = marks(status="succeeded" if ok else "failed")
    return in_lane(message, lane)


def activity(message_id: str, kind: str, content: Json, lane: str | None) -> Message:
    """Make the message that shows an artifact or an attachment."""
    return in_lane(
        {"id": message_id, "role": "activity", "activityType": kind, "content": content}, lane
    )


def message_digest(message: Message) -> str:
    """Hash what a message says. Clients may drop marks and attachments, so those do not count."""
    address = address_of_text(message.get("content")) if message["role"] == "tool" else None
    if address and address.digest:
        return address.digest
    calls = [[call["id"], call["function"]["arguments"]] for call in calls_of(message)]
    return digest([message["role"], text_of(message), calls])


def unanswered(messages: Sequence[Message]) -> list[tuple[Message, ToolCall]]:
    """Give each tool call that has no result, with the message that made it."""
    answered = {message.get("toolCallId") for message in messages}
    return [
        (message, call)
        for message in messages
        for call in calls_of(message)
        if call["id"] not in answered
    ]


def showable(message: Message) -> Message:
    """Give the message, or its text alone if it is too large for a frame."""
    if len(encode(message)) <= MAX_VALUE_BYTES:
        return message
    return {**message, "content": clip(text_of(message)), "metadata": marks(truncated=True)}


def starts_turn(message: Message) -> bool:
    """Tell whether a user has sent this message, or clicked. A graph may add one in their role."""
    if message["role"] == "assistant":
        return message["id"].startswith(CLICK_ID)
    return message["role"] == "user" and not marks_of(message).get("fromGraph")


def start_of_turn(messages: Sequence[Message]) -> int:
    """Give the index of the last message that a user has sent, or else 0."""
    return next((i for i in reversed(range(len(messages))) if starts_turn(messages[i])), 0)


def this_turn(messages: Sequence[Message]) -> Sequence[Message]:
    return messages[start_of_turn(messages) :]
