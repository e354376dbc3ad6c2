"""Questions about AG-UI messages, held as the JSON that goes on the wire."""

from collections.abc import Sequence

from runwire_protocol.values import MAX_VALUE_BYTES, Json, Message, clip, digest, encode


def text_of(message: Message) -> str:
    """Give the text of a message, leaving out its attachments."""
    content = message.get("content") or ""
    if isinstance(content, list):
        return "\n".join(part["text"] for part in content if part["type"] == "text")
    return content if isinstance(content, str) else ""


def calls_of(message: Message) -> list[Json]:
    """Give the tool calls of a message."""
    return message.get("toolCalls") or []


def message_digest(message: Message) -> str:
    """Hash what a message says. Clients may drop marks and attachments, so those do not count."""
    calls = [[call["id"], call["function"]["arguments"]] for call in calls_of(message)]
    return digest([message["role"], text_of(message), calls])


def unanswered(messages: Sequence[Message]) -> list[tuple[Message, Json]]:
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


def marks(**values: object) -> Json:
    """Make the `metadata` that carries Runwire's marks."""
    return {"runwire": values}


def marks_of(holder: Json) -> Json:
    """Give the marks of a message, a tool call or an event."""
    found: Json = holder.get("metadata", {}).get("runwire", {})
    return found


def this_turn(messages: Sequence[Message]) -> Sequence[Message]:
    """Give the last user message and all after it."""
    users = (i for i in reversed(range(len(messages))) if messages[i]["role"] == "user")
    return messages[next(users, 0) :]
