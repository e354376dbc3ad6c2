"""The forms that a message has in a state, once that is JSON: an object, or a pair."""

from typing import Any, NamedTuple

from langchain_core.messages import AIMessage, HumanMessage

from runwire.engine.messages import convert
from runwire_protocol.messages import Message, Role
from runwire_protocol.values import Json, to_json

_ROLES: dict[str, Role] = {
    **dict.fromkeys(("human", "user", "HumanMessageChunk"), "user"),
    **dict.fromkeys(("ai", "assistant", "AIMessageChunk"), "assistant"),
    **dict.fromkeys(("tool", "function", "ToolMessageChunk"), "tool"),
    **dict.fromkeys(("system", "developer", "SystemMessageChunk"), "system"),
}
OPEN_FIELDS = {
    *("type", "role", "id", "name", "content", "metadata", "usage_metadata"),
    *("tool_calls", "invalid_tool_calls", "tool_call_id", "status"),
}
_OPEN_PARTS = {
    "additional_kwargs": ("metadata", "reasoning_content"),
    # A client reads content blocks by these.
    "response_metadata": ("model_provider", "output_version"),
}


class Said(NamedTuple):
    """A message in either form."""

    role: Role
    fields: Json
    """A pair's are its `role` and its `content`."""

    @property
    def id(self) -> str:
        return str(self.fields.get("id") or "")

    @property
    def text(self) -> str:
        content = self.fields["content"]
        if not isinstance(content, list):
            return content if isinstance(content, str) else ""
        metadata = self.fields.get("response_metadata")
        kind = AIMessage if self.role == "assistant" else HumanMessage
        blocks = [block for block in content if isinstance(block, str | dict)]
        known = metadata if isinstance(metadata, dict) else {}
        return convert.text_in(kind(blocks, response_metadata=known))

    @property
    def calls(self) -> list[Json]:
        calls = self.fields.get("tool_calls")
        return [call for call in calls if isinstance(call, dict)] if isinstance(calls, list) else []

    @property
    def call_id(self) -> str:
        """That of the call which it answers, or else of the first that it makes."""
        first = next((call.get("id") for call in self.calls), None)
        return str(self.fields.get("tool_call_id") or first or "")


def read_object(value: Json) -> Said | None:
    if "content" not in value:
        return None
    name = value.get("role") or value.get("type")
    role = _ROLES.get(name) if isinstance(name, str) else None
    if role is None and value.get("type") == "chat":  # Any other speaker is an assistant.
        role = "assistant"
    return Said(role, value) if role else None


def read_pair(value: Any) -> Said | None:
    if type(value) is not list or len(value) != 2 or not isinstance(value[0], str):
        return None
    return read_object({"role": value[0], "content": value[1]})


def is_conversation(items: list[Any]) -> bool:
    has_object = any(read_object(one) for one in items if type(one) is dict)
    return has_object or all(map(read_pair, items))


def saying(said: Said, shown: Message) -> Json:
    """Give the message with what the transcript has in place of all that it says."""
    theirs = to_json(convert.to_graph(shown))
    kept = ("type", "role", "id", "name", "tool_call_id", "status", "usage_metadata")
    return {
        key: value if key in kept else theirs[key]
        for key, value in said.fields.items()
        if key in kept or key in theirs
    }


def without_private_fields(fields: Json, has_open_artifact: bool) -> Json:
    """Keep what the transcript has too. A dict of the graph's own making is only data."""
    if "additional_kwargs" not in fields:
        return fields
    kept = {key: value for key, value in fields.items() if key in OPEN_FIELDS}
    for key, names in _OPEN_PARTS.items():
        part = fields.get(key)
        kept[key] = {name: part[name] for name in names if isinstance(part, dict) and name in part}
    if "artifact" in fields:
        kept["artifact"] = fields["artifact"] if has_open_artifact else None
    return kept
