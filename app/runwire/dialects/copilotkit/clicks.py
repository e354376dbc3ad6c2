"""A click on an A2UI surface, which a page posts as `forwardedProps.a2uiAction`.

Graphs expect it as a call of `log_a2ui_event` with its result. CopilotKit's middleware makes those
two messages up, under random ids. They are made here instead, from the action alone, so a client
chooses neither the tool nor the form of its result, and the same click always has the same ids.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ConfigDict, TypeAdapter
from pydantic.alias_generators import to_camel

from runwire.api.common import validate
from runwire.errors import Refusal
from runwire.runs.control.locked_thread import LockedThread
from runwire_protocol.frontend import Frontend
from runwire_protocol.marks import marks
from runwire_protocol.messages import CLICK_ID, Message, ToolCall, calls_of, this_turn, tool_result
from runwire_protocol.values import SAFE_CHARS, digest, encode, parse

TOOL = "log_a2ui_event"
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
    """Its id is a digest of what was clicked, `_`, and a digest of when."""
    result: Message

    @property
    def id(self) -> str:
        return self.call["id"]

    @property
    def ids(self) -> tuple[str, str]:
        return self.id, self.result["id"]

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
        return [one for one in messages if one["id"] not in self.ids]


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
    click_id = f"{CLICK_ID}{what}_{digest(action.get('timestamp') or run_id)}"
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
    """Give the run of the last click on the same thing, unless the page or the thread is past it.

    A page repeats its last click in all that it posts meanwhile, so one that does not come alone
    may be older than the history beside it.
    """
    twin = await thread.lookups.last_message_like(f"{click.id.rpartition('_')[0]}_")
    if twin is None or twin.run_id is None:
        return None
    if not await thread.lookups.is_over(twin.run_id):
        return twin.run_id
    # A page may keep the answer and not the click, as assistant-ui does.
    turn = {message["id"] for message in this_turn(thread.view.messages)}
    held = {message["id"] for message in click.left_out_of(posted)}
    had_answer = comes_alone and (not held or not held.isdisjoint(turn))
    return twin.run_id if twin.id in turn and not had_answer else None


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
