"""Making room in a conversation that has outgrown a limit, so that it can take another turn.

The longest messages are cut down to their start. Each keeps its id and its calls, so a history that
was sound stays so.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage

from runwire.engine.record.log import Log
from runwire_protocol.files import size_shown
from runwire_protocol.messages import Message, calls_of, text_of, this_turn

T = TypeVar("T")

CUT = "… [The rest was too large to keep.]"
_KEPT_CHARS = 1000


def shrink_history(history: list[Any], size_of: Callable[[Any], int], room: int) -> list[Any]:
    """Bring a graph's history down to `room` bytes. If no message is long, its oldest turns go."""
    history = _shorten_longest(history, size_of(history) - room, size_of, _shortened)
    excess = size_of(history) - room
    for index, message in enumerate(history):
        if excess <= 0 and (index == 0 or isinstance(message, HumanMessage)):
            return history[index:]
        excess -= size_of(message)
    return []


def shrink_turn(log: Log, room: int) -> None:
    """Revise what the agent has said in this turn, until the transcript has `room` bytes."""
    messages = log.view.messages
    excess = sum(map(size_shown, messages)) - room
    said = [m for m in this_turn(messages) if m["role"] in ("assistant", "reasoning", "tool")]
    shorter = _shorten_longest(said, excess, size_shown, _shown_shortened)
    for old, new in zip(said, shorter, strict=True):
        if new is not old:
            log.record.drafts.revise(new)


def _shorten_longest(
    messages: Sequence[T], excess: int, size_of: Callable[[T], int], shorten: Callable[[T], T]
) -> list[T]:
    result, sizes = list(messages), list(map(size_of, messages))
    for index in sorted(range(len(result)), key=sizes.__getitem__, reverse=True):
        if excess <= 0 or sizes[index] <= 2 * _KEPT_CHARS:
            break
        result[index] = shorten(result[index])
        excess -= sizes[index] - size_of(result[index])
    return result


def _shortened(message: Any) -> Any:
    """A graph's `messages` may hold anything."""
    if not isinstance(message, BaseMessage):
        return message
    kept = message.model_dump(include={"id", "name", "role", "tool_call_id", "status"})
    if isinstance(message, AIMessage):
        calls = [*message.tool_calls, *message.invalid_tool_calls]
        kept["tool_calls"] = [{"id": c["id"], "name": c["name"] or "", "args": {}} for c in calls]
    return type(message)(content=message.text[:_KEPT_CHARS] + CUT, **kept)


def _shown_shortened(message: Message) -> Message:
    short = message | {"content": text_of(message)[:_KEPT_CHARS] + CUT}
    if calls := calls_of(message):
        short["toolCalls"] = [c | {"function": c["function"] | {"arguments": "{}"}} for c in calls]
    return short
