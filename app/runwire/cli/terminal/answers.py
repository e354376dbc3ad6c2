"""What a line means that is typed at a question.

Invariant: `yes` and `no` are the commands `approve` and `deny`, unless the question's schema asks
for text. As text, "no" would be a yes to `if interrupt("Pay?"):`.
"""

import re
from dataclasses import dataclass
from typing import Any, TypeAlias

from ag_ui.core import Interrupt

from runwire.cli.terminal.questions import (
    BREAKPOINT,
    BUDGET,
    TOOL_CALL,
    changes_in,
    kind_of,
    marks_in,
)
from runwire.cli.terminal.screen import one_line
from runwire.cli.terminal.typed import parse_arguments, parse_value
from runwire.client import Ack, Client
from runwire.errors import RunwireError
from runwire_protocol.interrupts.checks import check_arguments
from runwire_protocol.interrupts.schemas import InvalidAnswer
from runwire_protocol.values import Json

WAIVER = "yes even if changed"
_YES = re.compile(r"(?:y|yes)(?P<waiver>,? even[ -]if[ -]changed)?[.!]*", re.IGNORECASE)
_NO = re.compile(r"(?:n|no)(?:[,.!]*|(?P<joint>[,:]\s*|[.!]*\s+)(?P<reason>.+))", re.IGNORECASE)
_EDIT = re.compile(r"(?:e\s+(?=\{)|edit(?:\s+|$|(?=\{)))(?P<changes>.*)", re.IGNORECASE)
# These words decide nothing. They only keep back a line that is likely to be meant as a verdict.
_LIKE_A_VERDICT = re.compile(
    r"\W*(?:(?:please|do|absolutely|definitely|certainly|rather|better|hell|oh)\W+)*"
    r"(?:yes|no+|nope|nah|not|never|nevermind|don\W?t|deny|denied|reject(?:ed)?|declined?"
    r"|refused?|cancel|abort|stop|wait|hold on|false)\b",
    re.IGNORECASE,
)
_ON_DENY = {"skip_call": "`no` skips the call.", "end_turn": "`no` ends the turn."}


@dataclass(frozen=True)
class Approve:
    edited_args: Json | None = None
    even_if_changed: bool = False

    async def send(
        self, client: Client, thread_id: str, interrupt_id: str, actor: str | None
    ) -> Ack:
        return await client.approve(
            thread_id,
            interrupt_id,
            edited_args=self.edited_args,
            even_if_changed=self.even_if_changed,
            actor=actor,
        )


@dataclass(frozen=True)
class Deny:
    reason: str | None

    async def send(
        self, client: Client, thread_id: str, interrupt_id: str, actor: str | None
    ) -> Ack:
        return await client.deny(thread_id, interrupt_id, reason=self.reason, actor=actor)


@dataclass(frozen=True)
class Resolve:
    payload: Any

    async def send(
        self, client: Client, thread_id: str, interrupt_id: str, actor: str | None
    ) -> Ack:
        return await client.resolve(thread_id, interrupt_id, self.payload, actor=actor)


Decision: TypeAlias = Approve | Deny | Resolve


def read(interrupt: Interrupt, line: str) -> Decision:
    """Give what the line means, or raise if that would be a guess."""
    if _asks_for_text(interrupt):
        return Resolve(_unquoted(line))
    if yes := _YES.fullmatch(line):
        return Approve(even_if_changed=bool(yes["waiver"]))
    no = _NO.fullmatch(line)
    if no:
        # "no, too dear" is a refusal with a reason, but "no onions" may answer an open question.
        is_plain_refusal = not no["reason"] or no["joint"][0] in ",:"
        if is_plain_refusal or not _may_be_open(interrupt):
            return Deny(no["reason"])
    if edit := _EDIT.fullmatch(line):
        return _edit(interrupt, edit["changes"])
    if line.startswith(("{", "[", '"')) or line in ("true", "false"):
        return Resolve(parse_value(line))
    # "yes, but only $5" must not pass for a yes.
    if is_approval(interrupt):
        raise RunwireError(f"Answer {choices(interrupt)}. /stop cancels the question.")
    if no or _LIKE_A_VERDICT.match(line):
        raise RunwireError(
            "The agent's code may take any text for a yes, so that was not sent. "
            "Answer `yes`, `no` or `no, REASON`, or put /answer in front to send it as it is."
        )
    return Resolve(parse_value(line))


def in_words(interrupt: Interrupt, text: str) -> Decision:
    """Give the answer that is exactly this text. For a tool call, it stands in for the result."""
    if not text:
        raise RunwireError("Write /answer TEXT.")
    if _takes_response(interrupt):
        return Resolve({"approved": False, "response": text})
    return Resolve(text)


def may_answer(line: str) -> bool:
    return not line.startswith("/") or line.startswith("/answer")


def is_approval(interrupt: Interrupt) -> bool:
    """Tell whether the question's schema has it decided by a yes or a no."""
    schema = interrupt.response_schema or {}
    return "approved" in _fields(interrupt) or schema.get("type") == "boolean"


def choices(interrupt: Interrupt) -> str:
    """Give the prompt, which offers only what the question takes."""
    if _asks_for_text(interrupt):
        return "answer (text)"
    if not is_approval(interrupt):
        no = "no[, reason]" if _may_be_open(interrupt) else "no [reason]"
        return f"yes, {no}, or an answer in text or JSON"
    fields, offered = _fields(interrupt), ["no [reason]"]
    verdict = fields.get("approved")
    if not isinstance(verdict, dict) or True in verdict.get("enum", [True]):
        offered.insert(0, "yes")
    if "editedArgs" in fields:
        offered.append("edit {JSON}")
    if _takes_response(interrupt):
        offered.append("/answer TEXT")
    *others, last = offered
    return f"{', '.join(others)} or {last}" if others else last


def hints(interrupt: Interrupt) -> list[str]:
    """Give what is worth knowing about the answers, beyond the prompt."""
    schema, found = interrupt.response_schema or {}, []
    if kind_of(interrupt) is None:
        if _fields(interrupt).keys() - {"approved"}:
            found.append(f"An answer in JSON may have: {_listed(_fields(interrupt))}")
        elif "enum" in schema:
            found.append(f"One of: {_listed(schema['enum'])}")
    if _asks_for_text(interrupt):
        return found
    on_deny = marks_in(interrupt).get("onDeny")
    if kind_of(interrupt) in (BREAKPOINT, BUDGET):
        on_deny = "end_turn"
    if on_deny in _ON_DENY:
        literal = "" if is_approval(interrupt) else ' `/answer no` gives the agent the word "no".'
        found.append(_ON_DENY[on_deny] + literal)
    if changes_in(interrupt):
        found.append(f"`{WAIVER}` approves whatever it asks when it goes on.")
    return found


def _listed(values: Any) -> str:
    return one_line(", ".join(map(str, values)))


def _fields(interrupt: Interrupt) -> Json:
    fields: Json = (interrupt.response_schema or {}).get("properties", {})
    return fields


def _may_be_open(interrupt: Interrupt) -> bool:
    """Tell whether it may be an open question, since nothing shows that it asks for permission."""
    marks = marks_in(interrupt)
    return not (is_approval(interrupt) or "tool" in marks or "answers" in marks)


def _takes_response(interrupt: Interrupt) -> bool:
    return kind_of(interrupt) == TOOL_CALL and "response" in _fields(interrupt)


def _asks_for_text(interrupt: Interrupt) -> bool:
    """Tell whether the graph has declared that it reads text, and no meaning for yes and no."""
    schema = interrupt.response_schema or {}
    if "answers" in marks_in(interrupt):
        return False
    if options := schema.get("enum"):
        return all(isinstance(option, str) for option in options)
    options = schema.get("anyOf", [schema])
    kinds = [option.get("type") for option in options if isinstance(option, dict)]
    return kinds in (["string"], ["string", "null"], [["string", "null"]])


def _unquoted(line: str) -> str:
    """Text may also be written as a JSON string."""
    value = parse_value(line) if line.startswith('"') else line
    return str(value)


def _edit(interrupt: Interrupt, changes: str) -> Approve:
    marks = marks_in(interrupt)
    if "tool" in marks and "args" not in marks:
        raise RunwireError("Edit these arguments with `runwire approvals approve`.")
    try:
        return Approve(edited_arguments(interrupt, marks.get("args"), changes))
    except RunwireError as error:
        if is_approval(interrupt):
            raise
        raise RunwireError(f"{error}\nTo send the line as text, put /answer in front.") from None


def edited_arguments(interrupt: Interrupt, shown: Any, changes: str) -> Json:
    """Give `editedArgs`, or raise if it may go unread and leave a yes to what was shown."""
    marks, is_declared = marks_in(interrupt), "editedArgs" in _fields(interrupt)
    if "tool" not in marks and not is_declared:
        raise RunwireError("This question has no arguments to edit.")
    edited = parse_arguments(changes, shown)
    # To a tool's own question, the server passes other keys on as part of the answer.
    if "onDeny" in marks and not is_declared:
        try:
            check_arguments(edited, [*(shown or ()), *marks.get("parameters", ())])
        except InvalidAnswer as error:
            raise RunwireError(one_line(str(error))) from None
    return edited
