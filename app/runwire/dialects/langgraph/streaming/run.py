"""One run's events, as LangGraph's frames.

Invariant: every reader converts the run from its first event, and drops the frames that its client
has had. So what it sends next never depends on where, or on which node, it has joined.
"""

from collections.abc import Collection, Sequence
from typing import Any

from runwire.dialects.langgraph.streaming.frames import LAST, Outbox
from runwire.dialects.langgraph.streaming.replies import Replies
from runwire.runs.reading.followed import FollowedRun, graph_call_id
from runwire.runs.reading.steps import NOTHING, Steps
from runwire.runs.reading.streams import Stream
from runwire.runs.services.node import Node
from runwire_protocol import events
from runwire_protocol.cues import StepCue, TaskCue, Written
from runwire_protocol.frames import Frame
from runwire_protocol.restate import is_only_a_means
from runwire_protocol.values import decode
from runwire_protocol.view import interrupts_in


def _starts(*types: str) -> tuple[bytes, ...]:
    """Every event is built with `type` as its first key, and every cue with `kind`."""
    return tuple(b'{"type":"%b"' % name.encode() for name in types)


_DELTAS = _starts("TEXT_MESSAGE_CONTENT", "TOOL_CALL_ARGS", "REASONING_MESSAGE_CONTENT")
_SNAPSHOT = _starts("MESSAGES_SNAPSHOT")
_STEP_CUES = tuple(b'{"type":"RAW","event":{"kind":"%b"' % kind for kind in (b"task", b"step"))
_OF_STEPS = _STEP_CUES + _starts("STEP_STARTED", "STEP_FINISHED", "RUN_FINISHED", "RUN_ERROR")
_OF_REPLIES = _SNAPSHOT + _starts(
    *("RAW", "TEXT_MESSAGE_START", "REASONING_MESSAGE_START"),
    *("TOOL_CALL_START", "TOOL_CALL_RESULT"),
)
_CUSTOM = _starts("CUSTOM")
_BYTES_AT_ONCE = 2**18


class RunFrames:
    def __init__(
        self, node: Node, run: FollowedRun, modes: Collection[str], outbox: Outbox
    ) -> None:
        self._run, self._modes, self._outbox = run, modes, outbox
        self._has_cues = run.streaming is not None
        self._replies = Replies(outbox) if "messages-tuple" in modes else None
        self._steps = Steps(node, run.thread_id, run.cursor + 1)
        self._wants_state = "values" in modes or "updates" in modes

    async def frames(self) -> Stream:
        replies, outbox = self._replies, self._outbox
        async for page in self._run.pages():
            for index, (cursor, data) in enumerate(page):
                assert cursor is not None
                if not data.startswith(_DELTAS):
                    await self._take(cursor, page, index)
                    if outbox.size > _BYTES_AT_ONCE:
                        yield outbox.take()
                elif replies:
                    replies.delta(cursor, data)
            if outbox.size:
                yield outbox.take()

    async def _take(self, cursor: int, page: Sequence[Frame], index: int) -> None:
        data = page[index].data
        if data.startswith(_SNAPSHOT):
            self._steps.shown.open_again()
        if data.startswith(_OF_STEPS):
            await self._at_step(cursor, page, index)
        elif self._replies and data.startswith(_OF_REPLIES):
            self._of_reply(self._replies, cursor, decode(data), page[index + 1 : index + 2])
        elif "custom" in self._modes and data.startswith(_CUSTOM):
            self._custom(cursor, decode(data))

    async def _at_step(self, cursor: int, page: Sequence[Frame], index: int) -> None:
        event, steps = decode(page[index].data), self._steps
        cue: StepCue | TaskCue | None = event.get("event")
        has_messages = steps.awaits_results or "messages" in (cue or ())
        if self._wants_state or (self._replies and has_messages):
            if not steps.has_read_up_to(cursor):
                await self._read_ahead(page[index:])
            await self._send_steps(cursor, event, cue)
        else:
            steps.pass_over(cursor, cue)
        if event["type"] == "RUN_ERROR" and self._modes:
            error = {"error": event["code"], "message": event["message"]}
            self._outbox.add((cursor, LAST - 1), "error", error)
        is_roots_start = event["type"] == "STEP_STARTED" and "subagentRunId" not in event
        if is_roots_start and self._replies and not self._has_cues:
            ids = {"thread_id": self._run.thread_id, "run_id": self._run.id}
            self._replies.uncued_metadata = ids | {"langgraph_node": event["stepName"]}

    async def _read_ahead(self, rest: Sequence[Frame]) -> None:
        """One query serves all the steps of a page."""
        cues = [decode(data)["event"] for _, data in rest if data.startswith(_STEP_CUES)]
        last = next(cursor for cursor, data in reversed(rest) if data.startswith(_OF_STEPS))
        assert last is not None
        if any(data.startswith(_SNAPSHOT) for _, data in rest):
            self._steps.shown.open_again()
        await self._steps.read_up_to(last, cues)

    async def _send_steps(self, cursor: int, event: Any, cue: StepCue | TaskCue | None) -> None:
        parts = await self._steps.before(cursor, cue)
        if event["type"] == "RUN_FINISHED" and (asked := interrupts_in(event)):
            parts += self._steps.at_pause(cursor, [interrupt["id"] for interrupt in asked])
        elif event.get("outcome") == events.SUCCESS:
            parts += self._steps.at_end_of_cued_run(cursor) if self._has_cues else []
            parts += self._steps.at_end()
        for number, (mode, namespace, load) in enumerate(parts):
            is_wanted = mode in self._modes and (cursor, number) > self._outbox.after
            if is_wanted and (data := await load()) is not NOTHING:
                self._outbox.add((cursor, number), mode.removesuffix("-tuple"), data, namespace)

    def _of_reply(self, replies: Replies, cursor: int, event: Any, later: Sequence[Frame]) -> None:
        match event["type"]:
            case "RAW":
                replies.cue(cursor, event["event"])
            case "TEXT_MESSAGE_START" | "REASONING_MESSAGE_START":
                replies.text_started(event)
            case "TOOL_CALL_START":
                replies.call_started(cursor, event)
            case "TOOL_CALL_RESULT":
                if replies.uncued_metadata and "subagentRunId" not in event:
                    call_id = graph_call_id(event["toolCallId"])
                    self._steps.await_result(call_id, replies.uncued_metadata)
            case "MESSAGES_SNAPSHOT":
                is_followed = any(frame.data.startswith(_SNAPSHOT) for frame in later)
                if not (is_followed and is_only_a_means(event)):
                    replies.transcript_replaced(cursor, event["messages"])

    def _custom(self, cursor: int, event: Any) -> None:
        written: Written | None = event.get("rawEvent")
        if not self._has_cues and event["name"] == "custom" and "subagentRunId" not in event:
            written = Written(namespace="")
        if written is not None:
            value = event["value"]
            data = {"name": written["name"], "value": value} if "name" in written else value
            self._outbox.add((cursor, 0), "custom", data, written["namespace"])
