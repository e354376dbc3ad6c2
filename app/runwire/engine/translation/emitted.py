"""What a graph's own code sends: custom events, stream writer output and progress."""

import contextlib
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage
from langgraph.config import get_stream_writer

from runwire.engine.context.state import StateRules
from runwire.engine.conventions import custom_events
from runwire.engine.record.drafts import Draft
from runwire.engine.translation.replies import Reply, ReplyContext
from runwire.engine.translation.tasks import Task
from runwire.engine.translation.transcript import Transcript
from runwire_protocol import events
from runwire_protocol.cues import Written
from runwire_protocol.marks import marks
from runwire_protocol.values import MAX_VALUE_BYTES, Json, encode, to_json


def report_progress(message: str | None = None, fraction: float | None = None) -> None:
    """Say how far the running tool call or node has come. `fraction` is from 0 to 1."""
    value = {"message": message, "fraction": fraction}
    with contextlib.suppress(RuntimeError, KeyError):  # Outside a graph, nobody is listening.
        get_stream_writer()({"name": events.PROGRESS, "value": value})


def is_named(written: Any) -> bool:
    return isinstance(written, Mapping) and written.keys() == {"name", "value"}


def named(written: Any) -> tuple[str, Any]:
    """Give the name and the value of the event for what a stream writer was given."""
    if is_named(written):
        return str(written["name"]), written["value"]
    return "custom", written


class Emitted:
    def __init__(self, context: ReplyContext, transcript: Transcript, rules: StateRules) -> None:
        self._context, self._log = context, context.log
        self._transcript, self._rules = transcript, rules

    def handle(
        self, name: str, given: Any, task: Task | None, call_id: str | None, cue: Written | None
    ) -> None:
        """`given` is strict JSON. An event whose value has the wrong shape is only passed on."""
        lane = task.lane if task else None
        value = given if isinstance(given, dict) else {}
        if custom_events.plain_name(name) == events.PROGRESS:
            self._progress(value, lane, call_id)
        elif message := custom_events.message_in(name, value):
            self._show(message, task)
        elif custom_events.shows_state(name):
            state = self._log.view.state
            self._transcript.show_state(state | self._rules.shown(value, state))
        else:
            self._pass_on(custom_events.name_for_clients(name), given, lane, cue)

    def _pass_on(self, name: str, value: Any, lane: str | None, cue: Written | None) -> None:
        # Clients act on the events named `runwire.…`, so a graph must not be able to send one.
        event = events.custom(to_json(name.replace("runwire.", "custom.runwire.", 1)), value, lane)
        if cue:
            event["rawEvent"] = cue
        if len(encode(event)) > MAX_VALUE_BYTES:
            event |= {"value": None, "metadata": marks(truncated=True)}
        self._log.emit(event)

    def _progress(self, given: Json, lane: str | None, call_id: str | None) -> None:
        value: Json = {}
        if call := self._context.ids.unanswered_call(call_id):
            value["toolCallId"] = call["id"]
        if given.get("message") is not None:
            value["message"] = str(given["message"])[:1000]
        if type(given.get("fraction")) in (int, float):
            value["fraction"] = min(max(given["fraction"], 0), 1)
        self._log.emit(events.custom(events.PROGRESS, value, lane))

    def _show(self, message: AIMessage, task: Task | None) -> None:
        """Like a model's reply, it stays only if its node returns it."""
        draft = Draft(task.path if task else "", saved=task is None, carry=False)
        Reply(self._context, draft, task.lane if task else None).finish(message)
