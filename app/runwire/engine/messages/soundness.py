"""Making a model's reply safe to act on.

Invariant: in a reply that reaches the graph, each call has an id of its own, and `tool_calls` names
a tool only with arguments that the model finished. What is sound already is given back untouched.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, AIMessageChunk
from langchain_core.messages.tool import invalid_tool_call, tool_call, tool_call_chunk

from runwire.engine.messages import broken
from runwire.engine.messages.convert import arguments_text
from runwire.engine.messages.endings import cut_reason
from runwire.engine.messages.halves import joined
from runwire_protocol.marks import CutReason
from runwire_protocol.values import digest

_Reply = TypeVar("_Reply", bound=AIMessage)

_CHECKED = "runwire_calls_checked"
"""In the metadata of a cut reply. Once its chunks are gone, its calls could only be guessed at."""


@dataclass(frozen=True)
class _Call:
    id: str | None
    name: str
    text: str
    """Its arguments, as the model wrote them."""
    is_usable: bool
    index: int | None = None


def sound_reply(reply: _Reply, may_stand_in: Callable[[str], bool]) -> _Reply:
    """`may_stand_in` tells of a tool's name whether a `ToolNode` would get its stand-in."""
    reply = joined(reply)
    if not reply.tool_calls and not reply.invalid_tool_calls:
        return reply
    reason, given = cut_reason(reply), _calls_of(reply)
    calls = _with_own_ids(_judged(reply, given, reason), reply.id)
    if reason == "length":  # After a filter or a refusal, to ask again would bring the same.
        calls = [_stand_in(c) if not c.is_usable and may_stand_in(c.name) else c for c in calls]
    is_as_parsed = sum(call.is_usable for call in calls) == len(reply.tool_calls)
    if calls == given and is_as_parsed and reason is None:
        return reply
    changes = _fields_for(calls, isinstance(reply, AIMessageChunk))
    changes["content"] = _with_ids(reply.content, given, calls)
    # OpenAI's package keeps its own copy of the calls here.
    extras = reply.additional_kwargs
    changes["additional_kwargs"] = {key: extras[key] for key in extras if key != "tool_calls"}
    if reason:
        changes["response_metadata"] = reply.response_metadata | {_CHECKED: True}
    return reply.model_copy(update=changes)


def _calls_of(reply: AIMessage) -> list[_Call]:
    if isinstance(reply, AIMessageChunk):
        # Its `tool_calls` will not do: LangChain has completed whatever was missing there.
        return [
            _Call(c["id"], c["name"] or "", c["args"] or "", _is_whole(c["args"]), c["index"])
            for c in reply.tool_call_chunks
        ]
    calls = [_Call(c["id"], c["name"], arguments_text(c["args"]), True) for c in reply.tool_calls]
    invalid = reply.invalid_tool_calls
    return calls + [_Call(c["id"], c["name"] or "", c["args"] or "", False) for c in invalid]


def _parsed(arguments: str | None) -> Any:
    return json.loads(arguments or "{}", strict=False)


def _is_whole(arguments: str | None) -> bool:
    try:
        return isinstance(_parsed(arguments), dict)
    except (ValueError, RecursionError):
        return False


def _judged(reply: AIMessage, calls: list[_Call], reason: CutReason | None) -> list[_Call]:
    """Give the calls, with those unusable that their arguments alone do not give away."""
    is_rejected = reason not in (None, "length")
    judged = [replace(c, is_usable=False) if is_rejected or not c.name else c for c in calls]
    if reason == "length" and _may_end_inside(calls[-1], reply):
        judged[-1] = replace(calls[-1], is_usable=False)
    return judged


def _may_end_inside(last: _Call, reply: AIMessage) -> bool:
    if isinstance(reply, AIMessageChunk):
        return not last.text
    # A provider that does not stream may give half the arguments as a whole object.
    return _CHECKED not in reply.response_metadata


def _with_own_ids(calls: list[_Call], reply_id: str | None) -> list[_Call]:
    """A new id is no random one, since a graph and LangChain may each add up the same chunks."""
    named: dict[str, _Call] = {}
    for place, call in enumerate(calls):
        call_id = call.id
        if not call_id or call_id in named:
            call_id = f"call_{digest([reply_id, place])[:24]}"
        named[call_id] = replace(call, id=call_id)
    return list(named.values())


def _stand_in(call: _Call) -> _Call:
    arguments = broken.stand_in_arguments(call.name, call.text)
    return replace(call, name=broken.STAND_IN, text=arguments_text(arguments), is_usable=True)


def _fields_for(calls: list[_Call], is_chunk: bool) -> dict[str, Any]:
    usable, unusable = [c for c in calls if c.is_usable], [c for c in calls if not c.is_usable]
    fields: dict[str, Any] = {
        "tool_calls": [tool_call(id=c.id, name=c.name, args=_parsed(c.text)) for c in usable],
        "invalid_tool_calls": [
            invalid_tool_call(id=c.id, name=c.name, args=c.text) for c in unusable
        ],
    }
    if is_chunk:
        fields["tool_call_chunks"] = [
            tool_call_chunk(id=c.id, name=c.name, args=_chunk_text(c), index=c.index) for c in calls
        ]
    return fields


def _chunk_text(call: _Call) -> str:
    if call.is_usable:
        return call.text
    return broken.UNPARSABLE + call.text.removeprefix(broken.UNPARSABLE)


def _with_ids(content: Any, given: list[_Call], calls: list[_Call]) -> Any:
    """Give the provider's own blocks the ids that their calls have now."""
    if isinstance(content, str):
        return content
    new_ids: dict[str | None, list[str | None]] = {}
    for old, new in zip(given, calls, strict=True):
        new_ids.setdefault(old.id or None, []).append(new.id)

    def renamed(block: Any) -> Any:
        if not isinstance(block, dict) or "name" not in block:
            return block
        key = "call_id" if "call_id" in block else "id"
        waiting = new_ids.get(block.get(key) or None)
        return block | {key: waiting.pop(0)} if waiting else block

    return [renamed(block) for block in content]


def unparsable_if_cut(reply: _Reply) -> _Reply:
    """Keep the parser of structured output from completing JSON that broke off."""
    if not cut_reason(reply) or _is_whole(reply.text):
        return reply
    return reply.model_copy(update={"content": _unparsable(reply.content)})


def _unparsable(content: Any) -> Any:
    """Some parsers read each block of text alone."""
    match content:
        case str():
            return broken.UNPARSABLE + content
        case list():
            return [_unparsable(block) for block in content]
        case {"type": "text", "text": text}:
            return content | {"text": _unparsable(text)}
    return content
