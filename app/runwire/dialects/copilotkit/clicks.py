"""A click on an A2UI surface, which a page posts as `forwardedProps.a2uiAction`.

Graphs expect it as a call of `log_a2ui_event` with its result. CopilotKit's middleware makes those
two messages up, under random ids. They are made here instead, from the action alone, so a client
chooses neither the tool nor the form of its result, and the same click always has the same ids.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict, TypeAdapter
from pydantic.alias_generators import to_camel

from runwire.api.common import validate
from runwire.errors import Refusal
from runwire.runs.control.locked_thread import LockedThread
from runwire_protocol.frontend import Frontend
from runwire_protocol.marks import marks
from runwire_protocol.messages import CLICK_ID, Message, ToolCall, calls_of, tool_result
from runwire_protocol.values import SAFE_CHARS, Json, digest, encode, parse

TOOL = "log_a2ui_event"
DOUBLE_CLICK_MS = 500
_CALL_ID = "click_"


class _Action(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)

    name: str | None = None
    surface_id: str | None = None
    source_component_id: str | None = None
    context: dict[str, Any] | None = None


_ACTION = TypeAdapter(_Action)


@dataclass(frozen=True)
class Click:
    call: Message
    """Its id is a digest of what was clicked, `_`, and when, in milliseconds if the page says."""
    result: Message

    @property
    def id(self) -> str:
        return self.call["id"]

    def among(self, posted: Sequence[Message]) -> list[Message]:
        """Give the posted messages with the click's own, and without the middleware's."""
        [own] = calls_of(self.call)
        calls = (call for one in posted for call in calls_of(one))
        made_up = {call["id"] for call in calls if _is_made_up_for(own, call)}
        kept = {
            one["id"]: one
            for one in posted
            if made_up.isdisjoint([one.get("toolCallId"), *(call["id"] for call in calls_of(one))])
        }
        return list((kept | {self.id: self.call, self.result["id"]: self.result}).values())

    def left_out_of(self, messages: Sequence[Message]) -> list[Message]:
        return [one for one in messages if one["id"] not in (self.id, self.result["id"])]


def click_in(frontend: Frontend, run_id: str) -> Click | None:
    envelope = frontend.get("forwardedProps", {}).get("a2uiAction")
    action = envelope.get("userAction") if isinstance(envelope, dict) else None
    if action is None:
        return None
    said, arguments = _in_words(validate(_ACTION, action)), encode(action).decode()
    if len(arguments) > SAFE_CHARS:
        reason = f"`a2uiAction` may have at most {SAFE_CHARS:,} characters."
        raise Refusal(422, "invalid_request", reason)
    what = digest({key: value for key, value in action.items() if key != "timestamp"})
    click_id = f"{CLICK_ID}{what}_{_when(action, run_id)}"
    unique = digest(click_id)
    call: ToolCall = {
        "id": f"{_CALL_ID}{unique}",  # Some providers take no more than 40 characters.
        "type": "function",
        "function": {"name": TOOL, "arguments": arguments},
        "metadata": marks(label="Clicked"),
    }
    return Click(
        {"id": click_id, "role": "assistant", "content": "", "toolCalls": [call]},
        tool_result(f"a2ui-result-{unique}", call["id"], said, None, ok=True),
    )


async def run_of_twin(
    click: Click, thread: LockedThread, posted: Sequence[Message], comes_alone: bool
) -> str | None:
    """Give the run of the first click, if this one is the second half of a double click.

    It is, if the page made it at once and before it had the first one's answer. A page repeats its
    last click in all that it posts meanwhile, so one that does not come alone may be older than
    the history beside it.
    """
    what, _, when = click.id.rpartition("_")
    twin = await thread.lookups.last_message_like(f"{what}_")
    if twin is None or twin.run_id is None:
        return None
    twins_when = twin.id.rpartition("_")[2]
    has_twin = any(message["id"] == twin.id for message in posted)
    if when.isdecimal() and twins_when.isdecimal():
        if abs(int(when) - int(twins_when)) > DOUBLE_CLICK_MS:
            return None
    elif not click.left_out_of(posted):
        has_twin = True  # With neither a time nor a history, only a run under way tells.
    had_answer = has_twin and comes_alone and await thread.lookups.is_over(twin.run_id)
    return None if had_answer else twin.run_id


def _when(action: Json, run_id: str) -> str:
    stamp = action.get("timestamp")
    with contextlib.suppress(ValueError, OverflowError):
        if isinstance(stamp, str):
            return str(round(datetime.fromisoformat(stamp).timestamp() * 1000))
    return f"x{digest(stamp or run_id)}"


def _in_words(action: _Action) -> str:
    """Prompts are written for the middleware's very words."""
    name, surface = action.name or "unknown_action", action.surface_id or "unknown_surface"
    said = f'User performed action "{name}" on surface "{surface}"'
    if action.source_component_id:
        said += f" (component: {action.source_component_id})"
    return f"{said}. Context: {encode(action.context or {}).decode()}"


def _is_made_up_for(own: ToolCall, call: ToolCall) -> bool:
    if call["function"]["name"] != TOOL or call["id"].startswith(_CALL_ID):
        return False
    with contextlib.suppress(ValueError):
        return bool(parse(call["function"]["arguments"]) == parse(own["function"]["arguments"]))
    return False
