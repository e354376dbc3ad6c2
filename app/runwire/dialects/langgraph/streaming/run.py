"""One run's events, as LangGraph's frames.

Invariant: every reader converts the run from its first event, and drops the frames that its client
has had. So what it sends next never depends on where, or on which node, it has joined.
"""

from collections.abc import Collection
from typing import Any

from runwire.dialects.langgraph.streaming.frames import LAST, Outbox
from runwire.dialects.langgraph.streaming.replies import Replies
from runwire.runs.reading.followed import FollowedRun
from runwire.runs.reading.streams import Stream
from runwire.runs.services.node import Node
from runwire_protocol.cues import Written
from runwire_protocol.restate import is_only_a_means
from runwire_protocol.values import decode


def _starts(*types: str) -> tuple[bytes, ...]:
    return tuple(b'{"type":"%b"' % name.encode() for name in types)


_DELTAS = _starts("TEXT_MESSAGE_CONTENT", "TOOL_CALL_ARGS", "REASONING_MESSAGE_CONTENT")
_SNAPSHOT = _starts("MESSAGES_SNAPSHOT")
_ALWAYS_READ = _starts("RAW", "STEP_STARTED", "STEP_FINISHED", "RUN_FINISHED", "RUN_ERROR")
_READ_FOR = {
    "messages-tuple": (
        *_starts("TEXT_MESSAGE_START", "REASONING_MESSAGE_START", "TOOL_CALL_START"),
        *_starts("TOOL_CALL_RESULT"),
        *_SNAPSHOT,
    ),
    "custom": _starts("CUSTOM"),
}


class RunFrames:
    def __init__(
        self, node: Node, run: FollowedRun, modes: Collection[str], outbox: Outbox
    ) -> None:
        self._run, self._outbox, self._has_cues = run, outbox, run.streaming is not None
        self._ids = {"thread_id": run.thread_id, "run_id": run.id}
        self._replies = Replies(outbox) if "messages-tuple" in modes else None
        self._read = _ALWAYS_READ + tuple(s for mode in modes for s in _READ_FOR.get(mode, ()))

    async def frames(self) -> Stream:
        replies = self._replies
        async for page in self._run.pages():
            for index, (cursor, data) in enumerate(page):
                assert cursor is not None
                if data.startswith(_DELTAS):
                    if replies:
                        replies.delta(cursor, data)
                elif data.startswith(self._read):
                    following = page[index + 1].data if index + 1 < len(page) else b""
                    self._take(cursor, decode(data), following.startswith(_SNAPSHOT))
            if self._outbox.size:
                yield self._outbox.take()

    def _take(self, cursor: int, event: Any, snapshot_follows: bool) -> None:
        if event["type"] == "CUSTOM":
            self._custom(cursor, event)
        elif event["type"] == "RUN_ERROR":
            error = {"error": event["code"], "message": event["message"]}
            self._outbox.add((cursor, LAST - 1), "error", error)
        elif replies := self._replies:
            match event["type"]:
                case "RAW" if event["event"]["kind"] in ("reply", "block", "replied"):
                    replies.cue(cursor, event["event"])
                case "TEXT_MESSAGE_START" | "REASONING_MESSAGE_START":
                    replies.text_started(event)
                case "TOOL_CALL_START":
                    replies.call_started(event)
                case "MESSAGES_SNAPSHOT" if not (snapshot_follows and is_only_a_means(event)):
                    replies.transcript_replaced(cursor, event["messages"])
                case "STEP_STARTED" if not self._has_cues and "subagentRunId" not in event:
                    replies.uncued_metadata = self._ids | {"langgraph_node": event["stepName"]}

    def _custom(self, cursor: int, event: Any) -> None:
        written: Written | None = event.get("rawEvent")
        if not self._has_cues and event["name"] == "custom" and "subagentRunId" not in event:
            written = Written(namespace="")
        if written is not None:
            value = event["value"]
            data = {"name": written["name"], "value": value} if "name" in written else value
            self._outbox.add((cursor, 0), "custom", data, written["namespace"])
