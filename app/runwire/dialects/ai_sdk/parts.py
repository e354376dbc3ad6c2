"""What a turn's answer holds, and where its steps begin. It does no I/O.

Loading and streaming both take their parts from here, so the two agree.
"""

import contextlib
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from runwire.dialects.ai_sdk.content import file_part, output_in, parts_in
from runwire_protocol.marks import marks_of
from runwire_protocol.messages import Message, ToolCall, activity_of, calls_of, starts_turn, text_of
from runwire_protocol.values import Json, parse
from runwire_protocol.view import View

QUESTION = "tool-interrupt"
"""The type of the part that stands for an interrupt which no call's part can show."""
SETTLED = ("output-available", "output-error", "output-denied")
_ANSWER_ID = re.compile(r"(?P<user>.*)~answer\d*", re.DOTALL)


@dataclass
class Part:
    key: str
    """It tells the part from all others of its answer."""
    body: Json
    """The part as a `UIMessage` has it."""
    reply: str = ""
    """The model's reply that it belongs to. A part that never begins a step has none."""
    text: str = ""
    """What of it streams: its text, or a call's arguments."""
    is_pages: bool = False
    """It is the call of a tool that the page runs."""


def answer_id(user_id: str | None, repeats: int = 0) -> str:
    """An answer is named for the user message that it follows, if there is one.

    One that is made again gets a new id, by which a second request to replace the old one is known.
    """
    return f"{user_id or ''}~answer{repeats or ''}"


def is_answer_id(message_id: str) -> bool:
    return _ANSWER_ID.fullmatch(message_id) is not None


def user_id_in(message_id: str) -> str:
    """Give the user message that an answer's id names. Any other id is given back."""
    match = _ANSWER_ID.fullmatch(message_id)
    return match["user"] if match else message_id


def last_user_id(messages: Sequence[Message]) -> str | None:
    return next((message["id"] for message in reversed(messages) if starts_turn(message)), None)


def is_tool(part: Json) -> bool:
    has_type = part["type"].startswith("tool-") or part["type"] == "dynamic-tool"
    return has_type and isinstance(part.get("toolCallId"), str)


def text_key(message_id: str) -> str:
    return f"text:{message_id}"


def call_key(call_id: str) -> str:
    return f"call:{call_id}"


def unready_in(view: View) -> set[str]:
    return view.open_texts.keys() | view.open_calls.keys()


def parts_of(messages: Sequence[Message], unready: Collection[str] = ()) -> Iterator[Part]:
    """Give the parts of a turn's messages. `unready` has the texts and calls that are not whole."""
    results = {m["toolCallId"]: m for m in messages if m["role"] == "tool"}
    artifacts = {call_id: m for m in messages if (call_id := activity_of(m).get("toolCallId"))}
    # Only text has the mark, but all of its lane is an aside.
    asides = {m.get("subagentRunId") for m in messages if marks_of(m).get("aside")} - {None}
    for message in messages:
        is_artifact = "toolCallId" in activity_of(message)
        made = [] if is_artifact else list(own_parts(message, message["id"] in unready))
        for call in calls_of(message):
            made.append(call_part(message, call, results.get(call["id"]), call["id"] in unready))
            if call["id"] in artifacts:
                made += own_parts(artifacts[call["id"]])
        # A reply's sources are known at its end, which comes after its calls.
        made.sort(key=lambda part: "sourceId" in part.body)
        is_aside = message.get("subagentRunId") in asides
        yield from (replace(part, reply="") if is_aside else part for part in made)


def own_parts(message: Message, is_open: bool = False) -> Iterator[Part]:
    """Give a message's parts, but for its calls. A tool's result is in its call's part."""
    if message["role"] in ("assistant", "reasoning"):
        yield _text_part(message, is_open)
        yield from _sources(message)
    elif message["role"] == "activity":
        yield _activity_part(message)
    elif message["role"] == "user" and not starts_turn(message):
        yield data_part("user", message["id"], {"parts": parts_in(message.get("content"))})


def data_part(name: str, part_id: str, data: Any) -> Part:
    return Part(f"data-{name}:{part_id}", {"type": f"data-{name}", "id": part_id, "data": data})


def state_part(state: Json) -> Part:
    return data_part("state", "state", state)


def _reply_of(message: Message) -> str:
    """The id of a reply's reasoning or attachment is the reply's, and then a name of its own."""
    return "" if marks_of(message).get("aside") else message["id"].partition("~part:")[0]


def _text_part(message: Message, is_open: bool) -> Part:
    """What is said aside is not the answer, so it shows as reasoning."""
    text, is_aside = text_of(message), marks_of(message).get("aside")
    body: Json = {"type": "text", "text": text, "state": "streaming" if is_open else "done"}
    if is_aside or message["role"] == "reasoning":
        body |= {"type": "reasoning", "id": message["id"]}
    origin = {"aside": is_aside, "lane": message.get("subagentRunId"), "name": message.get("name")}
    if known := {key: value for key, value in origin.items() if value}:
        body["providerMetadata"] = {"runwire": known}
    return Part(text_key(message["id"]), body, _reply_of(message), text)


def _sources(message: Message) -> Iterator[Part]:
    seen: set[str | None] = set()
    for citation in marks_of(message).get("citations", ()):
        title = citation.get("title")
        body: Json
        if url := citation.get("url"):
            body = {"type": "source-url", "url": url} | ({"title": title} if title else {})
        else:
            body = {"type": "source-document", "mediaType": "text/plain", "title": title or ""}
        if (url or title) not in seen:
            source_id = f"{message['id']}-{len(seen)}"
            seen.add(url or title)
            yield Part(f"source:{source_id}", body | {"sourceId": source_id})


def _activity_part(message: Message) -> Part:
    content, kind = activity_of(message), message["activityType"]
    is_file = kind == "attachment" and content.get("status") == "ready"
    if is_file and (file := file_part(content["data"])):
        file.pop("filename", None)  # The stream's chunk has no place for it.
        return Part(f"file:{message['id']}", file, _reply_of(message))
    return data_part("artifact", message["id"], {"kind": kind, **content})


def call_part(message: Message, call: ToolCall, result: Message | None, is_unready: bool) -> Part:
    marks, arguments = marks_of(call), call["function"]["arguments"]
    body: Json = {"type": f"tool-{call['function']['name']}", "toolCallId": call["id"]}
    if not is_unready:
        arguments = arguments or "{}"
    with contextlib.suppress(ValueError):
        body["input"] = parse(arguments)
    if "label" in marks:
        body["title"] = marks["label"]
    if marks.get("provider"):
        body["providerExecuted"] = True
    if result:
        body |= _outcome(result)
    else:
        is_whole = not is_unready and "input" in body and not marks.get("partial")
        body["state"] = "input-available" if is_whole else "input-streaming"
    return Part(call_key(call["id"]), body, _reply_of(message), arguments)


def _outcome(result: Message) -> Json:
    if result.get("error") or marks_of(result).get("status") == "failed":
        return {"state": "output-error", "errorText": result.get("error") or text_of(result)}
    return {"state": "output-available", "output": output_in(result.get("content"))}


def _is_asking(part: Part) -> bool:
    state = part.body.get("state")
    return state == "approval-requested" or (part.body["type"] == QUESTION and state not in SETTLED)


class Step:
    """The parts since the last `step-start`.

    A step lasts until all its calls have their results and another reply begins. The client can
    take back only its last step, so steps are no shorter than that.
    """

    def __init__(self, parts: Iterable[Part] = ()) -> None:
        self.parts: dict[str, Part] = {}
        self._replies: set[str] = set()
        for part in parts:
            self.add(part)

    def add(self, part: Part) -> None:
        self.parts[part.key] = part
        self._replies.add(part.reply)

    def _states(self) -> set[str]:
        return {str(p.body.get("state")) for p in self.parts.values() if is_tool(p.body)}

    def ends_before(self, part: Part) -> bool:
        if part.body["type"] == QUESTION:
            # The SDK sends answers by itself only once no other call of the last step is open.
            return bool(self.parts) and not any(map(_is_asking, self.parts.values()))
        if not part.reply or part.reply in self._replies:
            return False
        states = self._states()
        return bool(states) and states <= {*SETTLED}

    @property
    def looks_unsent(self) -> bool:
        """If an answer ended so, the SDK's `sendAutomaticallyWhen` would post it without end."""
        states = self._states()
        return bool(states) and states <= {*SETTLED, "approval-responded"}
