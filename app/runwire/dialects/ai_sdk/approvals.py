"""Interrupts as tool parts, and the decisions that a page posts on those. It does no I/O.

An interrupt about a call is that call's approval. Any other is a part of its own, with the same
states, so that a page answers both in one way.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from runwire.dialects.ai_sdk.parts import QUESTION, SETTLED, Part, call_key, is_tool
from runwire.runs.control.lookups import Interrupt
from runwire_protocol.interrupts.body import InterruptBody, marks_in, question_in
from runwire_protocol.interrupts.decisions import PayloadDecision, Resolution, VerdictDecision
from runwire_protocol.values import Json, encode

AUTOMATIC = "automatic-"
"""How the id of an approval starts that only says that its call needs none."""


@dataclass
class Approvals:
    version: int
    """The major version of the page's `ai`. 5 has no approvals, and 6 no automatic ones."""
    page_tools: Collection[str] = ()
    asked: Sequence[Interrupt] = ()
    """All of the thread's, oldest first."""
    _of_call: dict[str, Interrupt] = field(init=False)

    def __post_init__(self) -> None:
        decided = [one for one in self.asked if one.status == "resolved"]
        self._of_call = {one.body.get("toolCallId", ""): one for one in decided}

    def as_decided(self, part: Part, is_at_rest: bool = False) -> Part:
        """Give a call's part with what people have said of it. Any other part stays as it is."""
        if not is_tool(part.body):
            return part
        part = replace(part, is_pages=part.body["type"].removeprefix("tool-") in self.page_tools)
        if part.body["state"] == "input-available" and part.is_pages and not is_at_rest:
            # The page would run it at once, though it may yet be withdrawn or need an approval.
            return _with(part, state="input-streaming")
        decided = self._of_call.get(part.body["toolCallId"])
        if decided is None or decided.meaning.verdict is None or part.body["state"] not in SETTLED:
            return part
        if not decided.is_denied:
            return _with(part, approval=_approval(decided)) if self.version > 5 else part
        if self.version == 5:
            return part
        denied = _with(part, state="output-denied", approval=_approval(decided))
        denied.body.pop("output", None)
        denied.body.pop("errorText", None)
        return denied

    def at_rest(
        self,
        given: Iterable[Part],
        still_open: Sequence[InterruptBody],
        shown: Collection[str] = (),
        left_behind: Collection[str] = (),
    ) -> list[Part]:
        """Give the parts of a turn that has ended or paused.

        `shown` has the keys of the page's parts, and `left_behind` those before its last step. The
        SDK does not look for answers there, so a question about such a call gets a part of its own.
        """
        parts = {part.key: self.as_decided(part, is_at_rest=not still_open) for part in given}
        waiting = {key for key, part in parts.items() if _is_waiting(part)}
        asked_about = {call_key(one.body.get("toolCallId", "")) for one in self.asked}
        can_attach = self.version > 6 or (self.version == 6 and waiting <= asked_about)
        questions, has_approval = list(self.questions(shown, but=still_open)), False
        for body in still_open:
            key = call_key(body.get("toolCallId", ""))
            part = parts[key] if key in waiting and call_key(body["id"]) not in shown else None
            if part and part.is_pages and self._takes_output(body):
                parts[key] = _with(part, state="input-available")
            elif part and can_attach and key not in left_behind and _is_about(body, part):
                parts[key], has_approval = _asking(part, body), True
            else:
                questions.append(self._question(body))
                continue
            waiting.remove(key)
        for key in waiting if has_approval else ():
            parts[key] = self._needing_no_answer(parts[key])
        return [*parts.values(), *questions]

    def questions(
        self, shown: Collection[str], but: Sequence[InterruptBody] = ()
    ) -> Iterator[Part]:
        """They are not in the transcript, so only a page that has one is told what came of it."""
        left_out = {body["id"] for body in but}
        for one in self.asked:
            if call_key(one.id) not in shown or one.id in left_out:
                continue
            if one.status == "open":
                yield self._question(one.body)
                continue
            outcome: Json = {"state": "output-error", "errorText": f"It was {one.status}."}
            if one.is_denied and self.version > 5:
                outcome = {"state": "output-denied", "approval": _approval(one)}
            elif one.status == "resolved":
                outcome = {"state": "output-available", "output": one.resolution.payload}
            yield _question_part(one.body, outcome)

    def _takes_output(self, body: InterruptBody) -> bool:
        asking = _first_own_questions(self.asked).get(body["toolCallId"])
        return asking is not None and asking.id == body["id"]

    def _question(self, body: InterruptBody) -> Part:
        if self.version == 5:
            return _question_part(body, {"state": "input-available"})
        return _question_part(body, {"state": "approval-requested", "approval": {"id": body["id"]}})

    def _needing_no_answer(self, part: Part) -> Part:
        """The SDK sends approvals by itself only once each call of the step has a response."""
        call_id = part.body["toolCallId"]
        approval = {"id": AUTOMATIC + call_id, "approved": True, "isAutomatic": True}
        if decided := self._of_call.get(call_id):
            approval = _approval(decided)
        return _with(part, state="approval-responded", approval=approval)


def _with(part: Part, **fields: object) -> Part:
    return replace(part, body=part.body | fields)


def _is_waiting(part: Part) -> bool:
    return is_tool(part.body) and part.body["state"] not in SETTLED


def _is_about(body: InterruptBody, part: Part) -> bool:
    """A tool may ask about some other action than its own call."""
    return f"tool-{marks_in(body).get('tool')}" == str(part.body["type"])


def _asking(part: Part, body: InterruptBody) -> Part:
    """An approval is for the arguments that are shown, which another approver may have edited."""
    asking = _with(part, state="approval-requested", approval={"id": body["id"]})
    arguments = marks_in(body).get("args")
    if arguments is None or arguments == part.body.get("input"):
        return asking
    return replace(_with(asking, input=arguments), text=encode(arguments).decode())


def _approval(decided: Interrupt) -> Json:
    approval = {"id": decided.id, "approved": not decided.is_denied}
    reason = decided.resolution.reason
    return approval | {"reason": reason} if isinstance(reason, str) else approval


def _question_part(body: InterruptBody, state: Json) -> Part:
    asked = {"message": body.get("message", ""), "value": question_in(body)}
    if "responseSchema" in body:
        asked["responseSchema"] = body["responseSchema"]
    part = {"type": QUESTION, "toolCallId": body["id"], "input": asked}
    return Part(call_key(body["id"]), part | state, text=encode(asked).decode())


def _first_own_questions(asked: Sequence[Interrupt]) -> dict[str, Interrupt]:
    """By call, the first question of the tool's own code. A page has one output for a call."""
    own = [one for one in asked if "parameters" in one.marks and "toolCallId" in one.body]
    return {one.body["toolCallId"]: one for one in reversed(own)}


def decisions_in(
    calls: Iterable[Json], asked: Sequence[Interrupt], edits: dict[str, Json]
) -> Iterator[tuple[str, Resolution]]:
    """Give what posted tool parts decide, with the id of each interrupt, which may be unknown."""
    by_output = _first_own_questions(asked) | {one.id: one for one in asked}
    for call in calls:
        match call:
            case {
                "state": "approval-responded",
                "approval": {"id": str(approval_id), "approved": bool(approved)} as approval,
            } if not approval_id.startswith(AUTOMATIC):
                edit = edits.get(approval_id) if approved else None
                reason = _text(approval.get("reason"))
                yield approval_id, VerdictDecision.of(approved, edited_args=edit, reason=reason)
            case {"state": "output-available", "toolCallId": call_id} if call_id in by_output:
                if not call.get("preliminary"):
                    yield by_output[call_id].id, PayloadDecision(call.get("output"))
            case {"state": "output-error", "toolCallId": call_id} if call_id in by_output:
                reason = _text(call.get("errorText"))
                yield by_output[call_id].id, VerdictDecision.of(False, reason=reason)


def _text(value: object) -> str | None:
    return value if isinstance(value, str) else None
