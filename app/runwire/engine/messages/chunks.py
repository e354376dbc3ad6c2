"""The JSON of the messages in LangGraph's `messages` stream, as LangChain makes it."""

from collections.abc import Sequence

from langchain_core.messages import AIMessageChunk, RemoveMessage
from langchain_core.messages.tool import tool_call_chunk

from runwire_protocol.values import Json, to_json

EMPTY_CHUNK: Json = AIMessageChunk(content="").model_dump()


def parsed_calls(pieces: Sequence[Json]) -> Json:
    """Give the fields of a chunk with these pieces of calls: a `name`, `args`, `id` and `index`."""
    chunk = AIMessageChunk(content="", tool_call_chunks=[tool_call_chunk(**one) for one in pieces])
    fields = {"tool_calls", "invalid_tool_calls", "tool_call_chunks"}
    parsed: Json = to_json(chunk.model_dump(include=fields))
    return parsed


def removal_of(message_id: str) -> Json:
    return RemoveMessage(id=message_id).model_dump()
