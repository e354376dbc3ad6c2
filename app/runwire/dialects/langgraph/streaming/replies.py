"""What models say in a run, from its logged events. So guardrails hold as they do for AG-UI."""

from collections.abc import Sequence

from runwire.dialects.langgraph.streaming.chunks import Reply, Strand
from runwire.dialects.langgraph.streaming.frames import Outbox
from runwire.runs.reading.followed import PART, graph_call_id, removal_of
from runwire_protocol.cues import ModelCue
from runwire_protocol.event_types import CallStart, TextStart
from runwire_protocol.marks import marks_of
from runwire_protocol.messages import Message, calls_of, text_of
from runwire_protocol.values import Json, encode

_DELTA, _LANE = b',"delta":', b',"subagentRunId":'
_BLANK = b'""'


class Replies:
    def __init__(self, outbox: Outbox) -> None:
        self._outbox = outbox
        self._replies: dict[str, Reply] = {}
        self._strands: dict[bytes, Strand] = {}
        """By how the events of its deltas start."""
        self.uncued_metadata: Json | None = None
        """In a run with no cues, that of the step which is under way."""

    def delta(self, cursor: int, event: bytes) -> None:
        start, _, rest = event.partition(_DELTA)
        if (strand := self._strands.get(start)) is None:
            return
        piece = rest[:-1].partition(_LANE)[0]
        if piece == _BLANK:  # It has been taken back.
            return
        strand.pieces.append(piece)
        reply = strand.reply
        if reply.is_whole:
            return
        if strand.call:
            self._send(cursor, 0, reply, strand.newest_of_call())
        else:
            before, rest = strand.template
            self._outbox.add_encoded((cursor, 0), before, piece, rest)

    def cue(self, cursor: int, cue: ModelCue) -> None:
        if cue["kind"] == "reply":
            reply = Reply(cue["id"], cue["namespace"], cue["metadata"], cue["is_whole"])
            self._replies[reply.id] = reply
        elif cue["kind"] == "block":
            self._replies[cue["id"]].blocks[cue["of"]] = cue["block"]
        elif cue["kind"] == "names_first":
            self._replies[cue["id"]].names_first = True
        elif cue["kind"] == "unused":
            self._forget(cue["ids"])
        else:
            reply = self._replies[cue["id"]]
            self._send(cursor, 0, reply, reply.last(cue))

    def _forget(self, reply_ids: Sequence[str]) -> None:
        for key in reply_ids:
            self._replies.pop(key, None)
        self._strands = {
            start: strand
            for start, strand in self._strands.items()
            if strand.reply.id in self._replies
        }

    def text_started(self, event: TextStart) -> None:
        message_id, role = event["messageId"], event["role"]
        is_text = role == "assistant"
        reply_id = message_id if is_text else message_id.rpartition(PART)[0]
        if reply_id and (reply := self._reply(reply_id, event.get("subagentRunId"))):
            kind = "text" if is_text else "reasoning"
            strand = reply.strands.setdefault(kind, Strand(reply, kind))
            delta_type = "TEXT_MESSAGE_CONTENT" if is_text else "REASONING_MESSAGE_CONTENT"
            self._follow(strand, {"type": delta_type, "messageId": message_id})

    def call_started(self, cursor: int, event: CallStart) -> None:
        call_id = event["toolCallId"]
        if marks_of(event).get("provider"):  # It is no call that the graph or a client is to make.
            return
        if reply := self._reply(event["parentMessageId"], event.get("subagentRunId")):
            index = sum(strand.kind == "call" for strand in reply.strands.values())
            call = {"name": event["toolCallName"], "id": graph_call_id(call_id), "index": index}
            reply.strands[call_id] = strand = Strand(reply, "call", call)
            self._follow(strand, {"type": "TOOL_CALL_ARGS", "toolCallId": call_id})
            if reply.names_first:
                strand.pieces.append(_BLANK)
                self._send(cursor, 0, reply, strand.newest_of_call())

    def _reply(self, reply_id: str, lane: str | None) -> Reply | None:
        if reply_id not in self._replies and self.uncued_metadata and lane is None:
            self._replies[reply_id] = Reply(reply_id, "", self.uncued_metadata)
        return self._replies.get(reply_id)

    def _follow(self, strand: Strand, start: Json) -> None:
        self._strands[encode(start)[:-1]] = strand
        strand.reply.is_removed = False

    def transcript_replaced(self, cursor: int, messages: Sequence[Message]) -> None:
        """Take back each reply that is gone or has changed, and send a changed one anew."""
        by_id = {message["id"]: message for message in messages}
        for number, reply in enumerate(self._replies.values()):
            shown = by_id.get(reply.id)
            is_gone = shown is None and f"{reply.id}{PART}reasoning" not in by_id
            has_changed = shown is not None and _take_changes(reply, shown)
            if not reply.strands or not (is_gone or has_changed):
                continue
            if not reply.is_removed:
                self._send(cursor, 2 * number, reply, removal_of(reply.id))
            reply.is_removed = is_gone
            if is_gone:
                for strand in reply.strands.values():
                    strand.pieces.clear()
            else:
                self._send(cursor, 2 * number + 1, reply, reply.whole())

    def _send(self, cursor: int, number: int, reply: Reply, message: Json) -> None:
        self._outbox.add((cursor, number), "messages", [message, reply.metadata], reply.namespace)


def _take_changes(reply: Reply, shown: Message) -> bool:
    """Have a reply say what the transcript does, and tell whether it did not."""
    texts = {call["id"]: call["function"]["arguments"] for call in calls_of(shown)}
    texts["text"] = text_of(shown)
    if texts["text"]:
        reply.strands.setdefault("text", Strand(reply, "text"))
    has_changed = False
    for key, strand in list(reply.strands.items()):
        if strand.kind == "reasoning" or strand.text == texts.get(key):
            continue
        has_changed = True
        if key in texts:
            strand.pieces = [encode(texts[key])]
        else:
            del reply.strands[key]
    return has_changed
