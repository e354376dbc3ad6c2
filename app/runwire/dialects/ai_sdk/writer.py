"""The chunks that bring a page's message to given parts. It does no I/O.

Invariant: `_shown` is what the stock client holds once it has applied every chunk so far. The
format only appends, but for tool and data parts, and for `reset-step`, which empties the last
step. What those cannot put right makes the message `stale`.

Releases of `ai` up to 7.0.0 refuse a field that they do not know, so chunks have only the oldest.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice

from runwire.dialects.ai_sdk.content import text_of_output
from runwire.dialects.ai_sdk.parts import SETTLED, Part, Step, call_key, is_tool
from runwire_protocol.values import Json

_MOST_OUT_OF_ORDER = 100
"""How far ahead a posted part is looked for. A page has its parts nearly in the thread's order."""
_TEXTS = ("text", "reasoning")
_CALL = ("type", "toolCallId", "input", "title", "providerExecuted")


class Writer:
    def __init__(self, version: int) -> None:
        self._version = version
        self.chunks: list[Json] = []
        """Those that are yet to be sent."""
        self.is_stale = False
        self._shown: dict[str, Part] = {}
        self._deltas: dict[str, list[str]] = {}
        """For each part that the client is streaming, what has been added to its `text`."""
        self._step: Step | None = None
        self._is_step_open = False

    @property
    def keys(self) -> Collection[str]:
        return self._shown.keys()

    @property
    def keys_before_step(self) -> set[str]:
        return self._shown.keys() - self._step.parts.keys() if self._step else set()

    def send(self, kind: str, **fields: object) -> None:
        self.chunks.append({"type": kind, **fields})

    def adopt(self, posted: Sequence[Json], parts: Sequence[Part]) -> None:
        """Start from the message that a page has posted, which should have some of these parts."""
        by_key = {part.key: part for part in parts}
        unmatched = {key: part for key, part in by_key.items() if _has_no_id(part)}
        for number, body in enumerate(posted):
            if body["type"] == "step-start":
                self._step = Step()
                continue
            part = self._recognise(body, by_key, unmatched) or Part(f"unknown:{number}", body)
            self._shown[part.key] = part
            if part.key in unmatched and part.text == unmatched[part.key].text:
                del unmatched[part.key]
            if self._step:
                self._step.add(part)

    def _recognise(
        self, body: Json, parts: dict[str, Part], unmatched: dict[str, Part]
    ) -> Part | None:
        if is_tool(body):
            key = call_key(body["toolCallId"])
            part = parts.get(key, Part(key, body))
            is_same = body.get("state") != "input-streaming"
            is_same &= body.get("input") == part.body.get("input")
            return Part(key, body, part.reply, part.text if is_same else "")
        if body["type"].startswith("data-"):
            return Part(f"{body['type']}:{body.get('id')}", body)
        # A text that went on later is several of the page's parts.
        for part in islice(unmatched.values(), _MOST_OUT_OF_ORDER):
            had = self._shown.get(part.key)
            if part.body["type"] != body["type"]:
                continue
            if body["type"] in _TEXTS:
                text = f"{had.text if had else ''}{body.get('text')}"
                if part.text.startswith(text):
                    return replace(part, text=text)
            elif all(body.get(key) == value for key, value in part.body.items()):
                return part
        return None

    def show_only(self, parts: Sequence[Part], is_at_rest: bool = False) -> None:
        """Show these parts, and take back as much of all else as the client allows."""
        wanted = {part.key: part for part in parts}
        wrong = {key for key in self._shown if not self._can_become(key, wanted.get(key))}
        if self._version > 6 and self._step and wrong & self._step.parts.keys():
            wrong -= self._step.parts.keys()
            self._reset_step(self._step)
        for key in wrong:
            self._end_text(key)
            del self._shown[key]
            self.is_stale = True
        for part in parts:
            self.show(part, is_at_rest)

    def _can_become(self, key: str, part: Part | None) -> bool:
        had = self._up_to_date(key)
        if part is None:
            return False
        return had.body["type"] not in _TEXTS or part.text.startswith(had.text)

    @contextmanager
    def _only_in_version_7(self) -> Iterator[None]:
        """An older client that has not said so fails at these chunks, and is left marked stale."""
        self.send("message-metadata", messageMetadata={"stale": True})
        yield
        self.send("message-metadata", messageMetadata={"stale": self.is_stale})

    def _reset_step(self, step: Step) -> None:
        with self._only_in_version_7():
            self.send("reset-step")
        for key in step.parts:
            self._shown.pop(key, None)
        self._deltas, self._step = {}, Step()

    def _up_to_date(self, key: str) -> Part:
        part = self._shown[key]
        if deltas := self._deltas.get(key):
            part.text += "".join(deltas)
            deltas.clear()
        return part

    def add(self, key: str, delta: str) -> bool:
        """Add to a part that is streaming, and tell whether there is one."""
        if (deltas := self._deltas.get(key)) is None:
            return False
        deltas.append(delta)
        body = self._shown[key].body
        if body["type"] in _TEXTS:
            self.send(f"{body['type']}-delta", id=key.partition(":")[2], delta=delta)
        else:
            self.send("tool-input-delta", toolCallId=body["toolCallId"], inputTextDelta=delta)
        return True

    def show(self, part: Part, is_at_rest: bool = False) -> None:
        had = self._up_to_date(part.key) if part.key in self._shown else None
        if part.body["type"] in _TEXTS:
            self._show_text(part, had)
        elif is_tool(part.body):
            self._show_call(part, had, is_at_rest)
        elif had is None:
            self._place(part)
            self.chunks.append(part.body)
        elif had.body.get("data") != part.body.get("data"):
            had.body = part.body
            self.chunks.append(part.body)

    def _place(self, part: Part, text: str = "") -> Part:
        """Note a part that the client is about to add to its message."""
        needs_step = self._step.ends_before(part) if self._step else "data" not in part.body
        if needs_step:
            self._start_step()
        placed = self._shown[part.key] = Part(part.key, dict(part.body), part.reply, text)
        if self._step:
            self._step.add(placed)
        return placed

    def _start_step(self) -> None:
        # Before version 7, `finish-step` makes the client forget the parts that are streaming.
        if self._is_step_open and not self._deltas:
            self.send("finish-step")
        self.send("start-step")
        self._step, self._is_step_open = Step(), True

    def _show_text(self, part: Part, had: Part | None) -> None:
        shown = had.text if had else ""
        if rest := part.text[len(shown) :]:
            if part.key not in self._deltas:
                self._place(part, shown)
                origin = _only(part.body, "providerMetadata")
                self.send(f"{part.body['type']}-start", id=part.key.partition(":")[2], **origin)
                self._deltas[part.key] = []
            self.add(part.key, rest)
        if part.body["state"] == "done":
            self._end_text(part.key)

    def _end_text(self, key: str) -> None:
        if key in self._deltas:
            kind = self._up_to_date(key).body["type"]
            del self._deltas[key]
            if kind in _TEXTS:
                self.send(f"{kind}-end", id=key.partition(":")[2])

    def _show_call(self, part: Part, had: Part | None, is_at_rest: bool) -> None:
        """The client runs `onToolCall` at each `tool-input-available`.

        So the input goes as a delta, and that chunk not for a call that the page may have run, or
        must not run yet.
        """
        if had is None:
            had = self._place(part)
            had.body.pop("approval", None)
            self._start_call(part, had)
        elif had.text != part.text and not (
            part.key in self._deltas and part.text.startswith(had.text)
        ):
            # The client looks for a call's input only in the last step.
            if self._step and part.key in self._step.parts:
                self._start_call(part, had)
            else:
                had.text, self.is_stale = part.text, True
        if rest := part.text[len(had.text) :]:
            self.add(part.key, rest)
        if part.body["state"] == "input-streaming":
            return
        self._end_text(part.key)
        is_gated = "approval" in part.body and not part.is_pages and "input" in part.body
        if is_gated and had.body.get("state") == "input-streaming" and "output" not in part.body:
            self._show_state(
                _only(part.body, *_CALL) | {"state": "input-available"}, had.body, True
            )
        self._show_state(part.body, had.body, is_at_rest)

    def _start_call(self, part: Part, had: Part) -> None:
        self.send("tool-input-start", **self._naming(part.body))
        had.body = _only(had.body, "type", "toolCallId", "approval") | {"state": "input-streaming"}
        had.text, self._deltas[part.key] = "", []

    def _naming(self, body: Json) -> Json:
        optional = ("providerExecuted", "title") if self._version > 5 else ("providerExecuted",)
        return _only(body, "toolCallId", *optional) | {"toolName": body["type"].partition("-")[2]}

    def _show_state(self, body: Json, had: Json, is_at_rest: bool) -> None:
        state, had_state, call = body["state"], had.get("state"), _only(body, "toolCallId")
        if state == "input-available":
            # The page may be ahead: it has approved a call that now runs, or has given an output.
            is_approved = str(had_state).startswith("approval-") and not is_at_rest
            if had_state == state or had_state in SETTLED or is_approved:
                return
            self.send("tool-input-available", **self._naming(body), input=body["input"])
        elif state.startswith("approval-"):
            self._show_approval(body, had)
        elif _outcome(body) != _outcome(had):
            # Someone else has decided first, and otherwise.
            self.is_stale |= {_verdict(had), _verdict(body)} == {True, False}
            if state == "output-denied" and "approval" not in had:
                self.send("tool-approval-request", approvalId=body["approval"]["id"], **call)
            self.send(f"tool-{state}", **call, **_only(body, "output", "errorText"))
        had |= _only(body, "state", "output", "errorText", "approval")

    def _show_approval(self, body: Json, had: Json) -> None:
        approval = body["approval"]
        is_same = (
            had.get("state") == body["state"] and _approval_in(had).get("id") == approval["id"]
        )
        is_response = body["state"] == "approval-responded"
        if is_same or (is_response and self._version < 7):
            return
        about = {"approvalId": approval["id"], "toolCallId": body["toolCallId"]}
        if not is_response:
            self.send("tool-approval-request", **about)
            return
        with self._only_in_version_7():
            self.send("tool-approval-request", **about, **_only(approval, "isAutomatic"))
            said = _only(approval, "approved", "reason")
            self.send("tool-approval-response", approvalId=approval["id"], **said)

    def end(self) -> None:
        for key in list(self._deltas):
            self._end_text(key)
        if self._step and self._step.looks_unsent:
            self._start_step()
        if self._is_step_open:
            self.send("finish-step")


def _has_no_id(part: Part) -> bool:
    """Tell whether a page would have the part with nothing that leads to its key."""
    is_empty = part.body["type"] in _TEXTS and not part.text
    return not (is_empty or is_tool(part.body) or "data" in part.body)


def _only(body: Json, *keys: str) -> Json:
    return {key: body[key] for key in keys if key in body}


def _outcome(body: Json) -> tuple[object, str | None]:
    said = body.get("errorText" if body.get("state") == "output-error" else "output")
    return body.get("state"), None if body.get("state") == "output-denied" else text_of_output(said)


def _approval_in(body: Json) -> Json:
    approval = body.get("approval")
    return approval if isinstance(approval, dict) else {}


def _verdict(body: Json) -> bool | None:
    approved = _approval_in(body).get("approved")
    return approved if isinstance(approved, bool) else None
