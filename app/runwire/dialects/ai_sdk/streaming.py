"""Following the log until a turn rests, as the chunks of its answer.

A stream fills one assistant message, and nothing in it can change another. So it ends where the
next turn begins, and says that the page is `stale`.
"""

import contextlib
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from runwire.dialects.ai_sdk import parts
from runwire.dialects.ai_sdk.approvals import Approvals
from runwire.dialects.ai_sdk.metadata import finish_reason, metadata_of, was_stopped
from runwire.dialects.ai_sdk.posted import UIMessage
from runwire.dialects.ai_sdk.writer import Writer
from runwire.runs.reading import streams, turns
from runwire.runs.reading.inlining import Inliner
from runwire.runs.services.node import Node
from runwire_protocol import events
from runwire_protocol.frames import Frame
from runwire_protocol.marks import marks_of
from runwire_protocol.messages import Message, ToolCall, calls_of, starts_turn, text_of
from runwire_protocol.values import decode, encode
from runwire_protocol.view import View

_DONE = Frame(None, b"[DONE]")
_OF_MESSAGES = ("TEXT_", "REASONING_", "TOOL_CALL_", "ACTIVITY_")


@dataclass(frozen=True, kw_only=True)
class Target:
    """Which turn a stream shows. With no `run_id` and no `user_id`, it is the view's last."""

    view: View
    """The thread as the request found it. The stream folds the log onto it."""
    run_id: str | None = None
    """A run that has yet to open, and whose turn it is."""
    retries: bool = False
    """That run takes back what its failed step had shown, before it starts a step."""
    user_id: str | None = None
    """The user message of a turn that is yet to begin, or that `is_past`."""
    is_past: bool = False
    page_tools: Collection[str] = ()
    posted: UIMessage | None = None
    """What the page has of the answer, if it goes on from that."""
    refusal: str | None = None
    """Why the answer is not made again. It is the chat's error, once the page has that back."""
    is_stale: bool = False


async def answer_stream(
    node: Node, stored: turns.Stored, target: Target, version: int
) -> streams.Stream:
    thread_id = stored.thread.id
    if not target.page_tools and target.user_id is None:
        target = replace(target, page_tools=await turns.frontend_tools(node, stored))
    answer = _Answer(node, thread_id, target, version)
    if target.is_past:
        await answer.go_back()
    else:
        await answer.begin_if_due()
        yield answer.frames()
        thread = await streams.find_thread(node, thread_id)
        feed = streams.thread_feed(node, thread, target.view.cursor, follow=False)
        async with contextlib.aclosing(feed):
            async for frames in feed:
                if not await answer.follow(frames):
                    break
                if made := answer.frames():
                    yield made
    await answer.end()
    yield [*answer.frames(), _DONE]


class _Answer:
    def __init__(self, node: Node, thread_id: str, target: Target, version: int) -> None:
        self._node, self._thread_id, self._target = node, thread_id, target
        self._view, self._version = target.view, version
        self._writer = Writer(version)
        self._writer.is_stale = target.is_stale
        self._approvals = Approvals(version, target.page_tools)
        self._has_begun = self._is_opening = self._has_new_state = False
        self._ending_asides: set[str] = set()
        self._user: Message | None = None
        self._calls: dict[str, tuple[Message, ToolCall]] = {}

    def frames(self) -> list[Frame]:
        if self._has_new_state:  # Each is the whole state, so a batch has only its last.
            self._has_new_state = False
            for part in self._state():
                self._writer.show(part)
        chunks, self._writer.chunks = self._writer.chunks, []
        return [Frame(None, encode(chunk)) for chunk in chunks]

    async def go_back(self) -> None:
        """Begin with the thread as it was at the end of an earlier turn."""
        messages = (await streams.load_whole(self._node, self._thread_id)).view.messages
        starts = [place for place, message in enumerate(messages) if starts_turn(message)]
        for start, stop in zip(starts, [*starts[1:], len(messages)], strict=True):
            if messages[start]["id"] == self._target.user_id:
                self._view = View(messages=messages[start:stop])
                await self._begin()

    async def begin_if_due(self) -> None:
        target, view = self._target, self._view
        if target.run_id not in (None, view.run_id):
            return
        if target.user_id is None or view.find(target.user_id):
            await self._begin()

    async def _begin(self) -> None:
        view, posted = self._view, self._target.posted
        self._has_begun = True
        self._user = view.find(parts.last_user_id(view.messages) or "")
        turn = self._turn()
        inlined = await Inliner(self._node.db, self._thread_id).messages(turn)
        view.messages = [*view.messages[: len(view.messages) - len(turn)], *inlined]
        await self._read_interrupts()
        if posted:
            self._writer.send("start", messageId=posted.id, messageMetadata={"interrupts": []})
            shown = {parts.call_key(call["toolCallId"]) for call in posted.calls}
            self._writer.adopt(posted.plain_parts, self._parts(shown, is_at_rest=False))
        else:
            self._writer.send("start", messageId=await self._answer_id())
        if view.running:
            self._show_all()
            for event in view.call_progress.values():
                self._pass_on(event)

    async def _answer_id(self) -> str:
        if self._user is None:
            return parts.answer_id(None)
        user_id = self._user["id"]
        record = (await turns.records_of(self._node, self._thread_id, [user_id])).get(user_id)
        return parts.answer_id(user_id, record.repeats if record else 0)

    async def _read_interrupts(self) -> None:
        """Most turns have had no call and no question, and cost no query."""
        if self._view.interrupts or self._target.posted or any(map(calls_of, self._turn())):
            asked = await turns.interrupts_of(self._node, self._thread_id)
            self._approvals = Approvals(self._version, self._target.page_tools, asked)

    def _turn(self) -> Sequence[Message]:
        """Give what follows the turn's user message, with any steers and what those led to."""
        if self._user is None:
            return self._view.messages
        if self._view.find(self._user["id"]) is None:
            return ()
        return self._view.messages[self._view.index.place_of(self._user["id"]) + 1 :]

    def _state(self) -> list[parts.Part]:
        part = parts.state_part(self._view.state)
        return [part] if self._view.state or part.key in self._writer.keys else []

    def _parts(self, shown: Collection[str], is_at_rest: bool) -> list[parts.Part]:
        view, approvals = self._view, self._approvals
        own = parts.parts_of(self._turn(), parts.unready_in(view))
        if is_at_rest:
            earlier = self._writer.keys_before_step
            return [*self._state(), *approvals.at_rest(own, view.interrupts, shown, earlier)]
        return [*self._state(), *map(approvals.as_decided, own), *approvals.questions(shown)]

    def _show_all(self, is_at_rest: bool = False) -> None:
        turn = self._turn()
        self._calls = {call["id"]: (reply, call) for reply in turn for call in calls_of(reply)}
        self._writer.show_only(self._parts(self._writer.keys, is_at_rest), is_at_rest)

    async def follow(self, frames: Sequence[Frame]) -> bool:
        """Take the log's next events. Tell whether the turn is still the thread's last."""
        batch = [decode(frame.data) for frame in frames]
        # What a snapshot is about to replace is not shown first, as it may be hard to take back.
        snapshots = (place for place, one in enumerate(batch) if one["type"] == "MESSAGES_SNAPSHOT")
        last_snapshot = max(snapshots, default=-1)
        # Text that was held comes whole, and only its end says that it is an aside.
        ends = (one for one in batch if one["type"] == "TEXT_MESSAGE_END")
        self._ending_asides = {end["messageId"] for end in ends if marks_of(end).get("aside")}
        for place, event in enumerate(batch):
            if self._begins_another_turn(event):
                self._writer.is_stale = True
                return False
            self._view.apply(event)
            if self._is_opening or event["type"] == "RUN_STARTED":
                if self._fails_to_open(event):
                    return False
                await self._follow_opening(event)
            elif not self._has_begun:
                await self.begin_if_due()
            elif place == last_snapshot:
                self._show_all()
            elif place > last_snapshot or not event["type"].startswith(_OF_MESSAGES):
                self._show(event)
        return True

    def _begins_another_turn(self, event: Any) -> bool:
        if event["type"] != "RUN_STARTED" or not self._has_begun:
            return False
        return any(map(starts_turn, events.messages_listed(event)))

    def _fails_to_open(self, event: Any) -> bool:
        is_target = self._view.run_id == self._target.run_id
        return event["type"] == "RUN_ERROR" and is_target and not self._target.retries

    async def _follow_opening(self, event: Any) -> None:
        """A run's first events may replace the transcript. Its state comes after them."""
        last = "STEP_STARTED" if self._target.retries and not self._has_begun else "STATE_SNAPSHOT"
        self._is_opening = event["type"] not in (last, *events.TERMINAL)
        if self._is_opening:
            return
        if self._has_begun:
            await self._read_interrupts()
            self._show_all()
        else:
            await self.begin_if_due()

    def _show(self, event: Any) -> None:
        view = self._view
        match event["type"]:
            case "TEXT_MESSAGE_CONTENT" | "REASONING_MESSAGE_CONTENT" | "TOOL_CALL_ARGS":
                self._show_delta(event)
            case "TEXT_MESSAGE_END" | "REASONING_MESSAGE_END":
                self._show_message(event["messageId"])
            case "ACTIVITY_SNAPSHOT" | "ACTIVITY_DELTA":
                self._show_message(event["messageId"])
            case "TOOL_CALL_START":
                self._calls[event["toolCallId"]] = view.open_calls[event["toolCallId"]]
                self._show_call(event["toolCallId"])
            case "TOOL_CALL_END":
                self._show_call(event["toolCallId"])
            case "TOOL_CALL_RESULT":
                self._show_call(event["toolCallId"], view.find(event["messageId"]))
            case "STATE_SNAPSHOT" | "STATE_DELTA":
                self._has_new_state = True
            case "CUSTOM" | "SUBAGENT_STARTED" | "SUBAGENT_FINISHED" | "SUBAGENT_ERROR":
                self._pass_on(event)

    def _show_delta(self, event: Any) -> None:
        """A part begins with its first delta, and again if the client has had to end it."""
        call_id, message_id = event.get("toolCallId"), event.get("messageId")
        key = parts.call_key(call_id) if call_id else parts.text_key(message_id)
        if message_id in self._ending_asides or self._writer.add(key, event["delta"]):
            return
        if call_id:
            self._show_call(call_id)
        else:
            self._show_message(message_id)

    def _show_message(self, message_id: str) -> None:
        message = self._view.find(message_id)
        for part in (
            parts.own_parts(message, message_id in self._view.open_texts) if message else ()
        ):
            self._writer.show(part)

    def _show_call(self, call_id: str, result: Message | None = None) -> None:
        if call_id in self._calls:
            part = parts.call_part(*self._calls[call_id], result, call_id in self._view.open_calls)
            self._writer.show(self._approvals.as_decided(part))

    def _pass_on(self, event: Any) -> None:
        """What the transcript does not keep is transient: only `onData` gets it."""
        if event["type"] == "CUSTOM":
            name = "progress" if event["name"] == events.PROGRESS else event["name"]
            self._writer.send(f"data-{name}", data=event["value"], transient=True)
            return
        lane = {
            "id": event["subagentRunId"],
            "status": event["type"].removeprefix("SUBAGENT_").lower(),
            "name": event.get("name"),
            "toolCallId": event.get("parentToolCallId"),
        }
        known = {key: value for key, value in lane.items() if value}
        self._writer.send("data-lane", data=known, transient=True)

    async def end(self) -> None:
        if not self._has_begun:
            self._end_unbegun()
            return
        view, writer = self._view, self._writer
        if view.interrupts:
            await self._read_interrupts()
        self._show_all(is_at_rest=True)
        writer.end()
        turn, newest = self._turn(), None if self._target.is_past else view
        user_now = view.find(self._user["id"]) if self._user else None
        has_changed = self._user and (not user_now or text_of(user_now) != text_of(self._user))
        is_stale = writer.is_stale or bool(has_changed) or any(map(starts_turn, turn))
        [usage] = await turns.usage_of(self._node, self._thread_id, [turn])
        metadata = metadata_of(usage, newest, is_stale)
        error = newest.error["message"] if newest and newest.error else self._target.refusal
        if error is not None:  # The client reads nothing after an error.
            writer.send("message-metadata", messageMetadata=metadata)
            writer.send("error", errorText=error)
        elif newest and was_stopped(newest):
            writer.send("abort")
        reason = {"finishReason": finish_reason(turn, newest)} if self._version > 5 else {}
        writer.send("finish", messageMetadata=metadata, **reason)

    def _end_unbegun(self) -> None:
        """The turn waits behind a pause, was stopped before it began, or could not begin."""
        view, writer, target = self._view, self._writer, self._target
        if target.is_past or any(one["id"] == target.user_id for one in view.waiting):
            metadata = metadata_of((), None if target.is_past else view, is_stale=True)
            answer_id = target.posted.id if target.posted else parts.answer_id(target.user_id)
            writer.send("start", messageId=answer_id)
            if target.posted:  # Its calls may all have answers, which the SDK would post again.
                writer.send("start-step")
                writer.send("finish-step")
            writer.send("finish", messageMetadata=metadata)
        elif view.error and view.run_id == target.run_id:
            writer.send("start")
            writer.send("error", errorText=view.error["message"])
        else:
            writer.send("start")
            writer.send("abort")
            writer.send("finish")
