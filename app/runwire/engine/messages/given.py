"""The messages in a job's input. They are in LangChain's forms, and come from a client."""

from typing import Any, cast

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
)

from runwire.engine.messages import convert, providers
from runwire_protocol.frames import check_id
from runwire_protocol.marks import Metadata
from runwire_protocol.messages import Message
from runwire_protocol.values import Json


def items_in(value: Any) -> list[Any]:
    """`add_messages` takes one message as well as a list. JSON has no tuples, only lists."""
    if value is None:
        return []
    return value if isinstance(value, list) and not convert.is_role_pair(value) else [value]


def read(item: Any) -> BaseMessage | None:
    """Give the message that LangChain takes an item for, if any."""
    try:
        message = convert_to_messages([item])[0]
        return _with_own_fields(message) if isinstance(item, dict) else message
    except Exception:  # Each malformed part has an error of its own.
        return None


def _with_own_fields(message: BaseMessage) -> BaseMessage:
    """LangChain takes these fields of a reply that is sent back for a provider's extras."""
    extras = dict(message.additional_kwargs)
    own = {key: extras.pop(key) for key in extras.keys() & {"usage_metadata", "invalid_tool_calls"}}
    if not own or type(message) is not AIMessage:
        return message
    return AIMessage.model_validate(dict(message) | own | {"additional_kwargs": extras})


def has_other_role(item: Any) -> bool:
    """Tell whether LangChain, or a provider's client, would take it as anyone's but a user's."""
    if isinstance(item, dict) and item.get("role", "user") not in ("user", "human"):
        return True
    return not isinstance(read(item), HumanMessage | None)


def as_stored(given: BaseMessage, usual_id: str) -> Message:
    """Give a message as the transcript holds it. Raises `ValueError` if it cannot."""
    message: Message = {"id": check_id(given.id or usual_id), "role": "user"}
    if given.name:
        message["name"] = given.name
    if own := convert.metadata_in(given):
        message["metadata"] = cast(Metadata, own)
    match given:
        case HumanMessage():
            message["content"] = _content(given)
        case SystemMessage():
            message |= {"role": "system", "content": convert.text_in(given)}
        case ToolMessage():
            message |= {"role": "tool", "toolCallId": given.tool_call_id}
            message["content"] = _content(given)
        case AIMessage():
            message |= {"role": "assistant", "content": convert.text_in(given)}
            if calls := convert.calls_in(given):
                message["toolCalls"] = [
                    {"id": key, "type": "function", "function": {"name": name, "arguments": args}}
                    for key, name, args in calls
                ]
        case _:
            raise ValueError(f"a message of type {given.type!r} cannot be given")
    return message


def _content(message: BaseMessage) -> str | list[Json]:
    if isinstance(message.content, str):
        return message.content
    return [_part(block) for block in providers.blocks(message)]


def _part(block: Json) -> Json:
    if block.get("type") == "text" and isinstance(block.get("text"), str):
        return {"type": "text", "text": block["text"]}
    if part := providers.part_for(block):
        return part
    raise ValueError("a content block is text, or an image, audio, video or file with its source")
