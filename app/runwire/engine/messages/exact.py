"""Messages that reach a graph just as a client has written them, in LangChain's own form.

The transcript's form has no room for a provider's blocks or for `additional_kwargs`. So a message
that has those is stored in both forms: one to be shown, and one for the graph.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import (
    BaseMessage,
    HumanMessage,
    RemoveMessage,
    ToolMessage,
    message_chunk_to_message,
    message_to_dict,
    messages_from_dict,
)

from runwire.engine.messages import convert, given, providers
from runwire_protocol.files import parts_of
from runwire_protocol.messages import Message
from runwire_protocol.values import Json, to_json

_LONG = 1024


@dataclass(frozen=True)
class ExactMessage:
    id: str
    shown: Message | None
    """As the transcript would hold it. One that only removes another message has no such form."""
    stored: Json
    """What `load` makes the graph's message of."""
    is_plain: bool = False
    """`shown` says all that it says."""
    has_own_blocks: bool = False
    """It has a block that is neither text nor an attachment, and might pass for a tool's result."""

    def without_attachments(self) -> Json:
        """Give `stored` less the bytes of its attachments, which are stored with `shown`."""
        sources = _sources_in(self.shown)

        def cut(text: str) -> Any:
            for place, source in enumerate(sources):
                if len(source) > _LONG and text.endswith(source):
                    return {"$attachment": [text.removesuffix(source), place]}
            return text

        return _mapped(self.stored, cut) if sources else self.stored


def read(item: Any, usual_id: str) -> ExactMessage | None:
    """Give the message that an item is, if any. Raises `ValueError` if it cannot be shown."""
    message = given.read(item)
    if message is None:
        return None
    message = message_chunk_to_message(message).model_copy(update={"id": message.id or usual_id})
    assert message.id is not None
    stored = to_json(message_to_dict(message))
    if isinstance(message, RemoveMessage):
        return ExactMessage(message.id, None, stored)
    showable = _without_own_blocks(message)
    shown = given.as_stored(showable, usual_id)
    has_own_blocks = showable is not message or not _has_only_usual_blocks(message)
    is_plain = convert.to_graph(shown) == message
    return ExactMessage(message.id, shown, stored, is_plain, has_own_blocks)


def load(stored: Json, shown: Message | None = None) -> BaseMessage:
    """`shown` has the attachments, if it is stored without them."""
    if sources := _sources_in(shown):
        stored = _with_sources(stored, sources)
    if stored["type"] == "remove":
        return RemoveMessage(stored["data"]["id"])
    return messages_from_dict([stored])[0]


def _sources_in(shown: Message | None) -> list[str]:
    return (
        [part["source"]["value"] for part in parts_of(shown) if "source" in part] if shown else []
    )


def _mapped(value: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(value, dict):
        return {key: _mapped(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_mapped(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _with_sources(value: Any, sources: list[str]) -> Any:
    match value:
        case {"$attachment": [str(start), int(place)]} if 0 <= place < len(sources):
            return start + sources[place]
        case dict():
            return {key: _with_sources(item, sources) for key, item in value.items()}
        case list():
            return [_with_sources(item, sources) for item in value]
    return value


def _without_own_blocks(message: BaseMessage) -> BaseMessage:
    if isinstance(message.content, str) or not isinstance(message, HumanMessage | ToolMessage):
        return message
    blocks = providers.blocks(message)
    usual = [block for block in blocks if _is_text(block) or providers.part_for(block)]
    return message if len(usual) == len(blocks) else message.model_copy(update={"content": usual})


def _is_text(block: Json) -> bool:
    return block.get("type") == "text" and isinstance(block.get("text"), str)


def _has_only_usual_blocks(message: BaseMessage) -> bool:
    """It goes by the blocks as they are written, which is how a provider will read them."""
    usual = ("text", "image", "image_url", "audio", "input_audio", "video", "file", "document")
    blocks = [block for block in message.content if isinstance(block, dict)]
    return all(block.get("type") in usual for block in blocks)
