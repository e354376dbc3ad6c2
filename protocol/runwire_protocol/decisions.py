"""What a decision means for the interrupt that it answers.

Invariant: a denial reaches a graph only in a form that the graph has declared. Where it has
declared none, no value is safe: graphs write `if answer`, `answer != "no"`, or ignore it.

An interrupt is its `body`, which clients are shown, and its `source`, which says where in the graph
it comes from. `runwire.engine.interrupts.builder` makes both.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

from runwire_protocol import inbox
from runwire_protocol.messages import marks_of
from runwire_protocol.patch import same
from runwire_protocol.values import Json

Verdict: TypeAlias = Literal["approved", "denied"]
Effect: TypeAlias = Literal["answer", "skip_call", "end_turn"]
Form: TypeAlias = Literal["middleware", "breakpoint", "inbox", "agent", "approved", "boolean"]

# These forms offer clients the payload of `approve` and `deny` as their schema.
_OFFER_VERDICTS = ("middleware", "breakpoint", "inbox")

DENIED = "A person denied this call, so it was not made."
DENIED_PARTWAY = "A person denied a later step of this call. What it did before that step stands."


class InvalidAnswer(ValueError):
    """An answer that the interrupt does not take."""


@dataclass(frozen=True)
class Decision:
    """What a person sent."""

    payload: Any = None
    is_verdict: bool = False
    """It came as `approve` or `deny`, and so stands for whatever answer the graph takes."""
    even_if_changed: bool = False

    def field(self, name: str) -> Any:
        return self.payload.get(name) if isinstance(self.payload, dict) else None

    @property
    def says(self) -> Verdict | None:
        """What the payload looks like, whatever the graph may make of it."""
        approved = self.field("approved") if isinstance(self.payload, dict) else self.payload
        if isinstance(approved, bool):
            return "approved" if approved else "denied"
        return None


@dataclass(frozen=True)
class Meaning:
    verdict: Verdict | None
    """`None` is for a free answer, which only the graph knows how to read."""
    effect: Effect = "answer"
    answer: Any = None
    """What `interrupt()` is to return."""
    arguments: Json | None = None
    """What takes the place of the arguments that were shown."""
    terms: Any = None
    """What several approvers must agree on: not their reasons, nor how each spells a yes."""

    def agrees_with(self, other: "Meaning") -> bool:
        if "denied" in (self.verdict, other.verdict):
            return self.verdict == other.verdict
        return same(self.terms, other.terms)


def question_of(body: Json, source: Json) -> Any:
    """Give the value that the graph gave to `interrupt()`, before any approver's edit."""
    return source.get("question", body["metadata"]["langgraph"]["raw"])


def form_of(body: Json, source: Json) -> Form | None:
    """Tell how an interrupt declares its answer, if it does."""
    if source["kind"] == "breakpoint":
        return "breakpoint"
    schema = body.get("responseSchema", {})
    return declared_form(question_of(body, source), schema, "answers" in source)


def declared_form(question: Any, schema: Json, agent_has_answers: bool) -> Form | None:
    if middleware_mode(question):
        return "middleware"
    if inbox.requests_in(question):
        return "inbox"
    if _has_approved(schema):
        return "approved"
    if _is_boolean(schema):
        return "boolean"
    return "agent" if agent_has_answers else None


def middleware_mode(question: Any) -> Literal["batch", "call"] | None:
    """Tell whether the approval middleware asks, and whether about all calls or one."""
    match question:
        case {"action_requests": _, "review_configs": _}:
            return "batch"
        case {"type": "tool_approval", "tool_call_id": _}:
            return "call"
    return None


def schema_for(question: Any, response_schema: Any) -> Json | None:
    """Give the schema of a question's answer: that of `interrupt()`, or else the question's own."""
    fields = question if isinstance(question, dict) else {}
    schema = response_schema or fields.get("responseSchema") or fields.get("response_schema")
    return schema if is_schema(schema) else None


def is_schema(schema: Any) -> bool:
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError:
        return False
    return isinstance(schema, dict)


def meaning_of(body: Json, source: Json, decision: Decision) -> Meaning:
    form = form_of(body, source)
    is_literal = _is_literal(form, decision)
    verdict = _verdict(form, source, decision)
    if verdict == "denied" and is_literal:
        return Meaning("denied", answer=decision.payload)
    if verdict == "denied":
        return _denial(form, body, source, decision)

    decision = _with_earlier_edit(body, source, decision)
    shown = marks_of(body).get("args")
    arguments = own = _as_arguments(body, source, _edit_in(form, decision))
    if own is None and "edited" in source:
        arguments = shown  # They are another approver's, and the call still has its first ones.
    answer = decision.payload
    # The inbox's `accept` would mean those first arguments.
    if not is_literal or (form == "inbox" and arguments is not own):
        answer = _approval(form, body, source, decision, arguments)
    gist = _gist(form, verdict, answer if own is None else _without(answer, "editedArgs"))
    terms = [shown if arguments is None else arguments, gist]
    return Meaning(verdict, "answer", answer, arguments, terms)


def check(body: Json, source: Json, decision: Decision) -> None:
    """Raise `InvalidAnswer` for a decision that could fail the graph, or lose an edit."""
    form, schema = form_of(body, source), body.get("responseSchema", {})
    meaning = meaning_of(body, source, decision)
    if decision.is_verdict and meaning.verdict == "denied":
        return
    edit = _edit_in(form, decision)
    if form == "inbox" and _is_literal(form, decision):
        _validate(inbox.answer_schema(_request(body, source)), decision.payload)
        if edit is not None:
            _validate(schema, {"approved": True, "editedArgs": edit})
    elif form in _OFFER_VERDICTS:
        _validate(schema, decision.payload)
    if form in _OFFER_VERDICTS:
        _check_names(body, source, edit)
        return
    _validate(schema, meaning.answer)
    is_translated = decision.is_verdict and form is not None
    in_answer = _carries_edit(schema, source, meaning.answer)
    edit_arrives = in_answer or _as_arguments(body, source, edit) is not None
    if is_translated and edit is not None and not edit_arrives:
        raise InvalidAnswer("This interrupt takes no such `editedArgs`.")
    if _edit_of_answer(body, source) is not None and edit is None and decision.says is None:
        raise InvalidAnswer("Another approver has edited this. Approve, edit or deny it.")


def check_arguments(edit: Json, known: Collection[str]) -> None:
    """Raise `InvalidAnswer` for a misspelt name, which would leave the old value in force."""
    if unknown := [name for name in edit if name not in known]:
        takes = ", ".join(dict.fromkeys(known)) or "none"
        message = f"The call has no argument {unknown[0]!r} to edit. It takes: {takes}."
        raise InvalidAnswer(message[:400])


def _check_names(body: Json, source: Json, edit: Any) -> None:
    if not isinstance(edit, dict):
        return
    takes = body.get("responseSchema", {}).get("properties", {}).get("editedArgs", {})
    if not takes.get("additionalProperties"):
        shown = [*(marks_of(body).get("args") or ()), *(source.get("args") or ())]
        check_arguments(edit, [*shown, *takes.get("properties", ())])


def _carries_edit(schema: Json, source: Json, answer: Any) -> bool:
    """A schema that is a class drops the fields that it neither names nor says that it keeps."""
    is_enforced = schema and not source.get("schema_is_advice")
    is_kept = not is_enforced or _names(schema, "editedArgs") or schema.get("additionalProperties")
    return bool(is_kept) and isinstance(answer, dict) and "editedArgs" in answer


def new_edit(body: Json, source: Json, decision: Decision) -> Json | None:
    """Give the edit of an approval, if the interrupt does not show it already."""
    form = form_of(body, source)
    edit, shown = _edit_in(form, decision), source.get("edited")
    if (arguments := _as_arguments(body, source, edit)) is not None:
        edit, shown = arguments, marks_of(body)["args"]
    is_approval = _verdict(form, source, decision) == "approved"
    return edit if is_approval and isinstance(edit, dict) and not same(edit, shown) else None


def denial_text(decision: Decision, is_partway: bool = False) -> str:
    """Give what a model is told in place of the result of a call that was denied."""
    text, reason = DENIED_PARTWAY if is_partway else DENIED, decision.field("reason")
    return f"{text} Their reason: {reason}" if reason else text


def _is_literal(form: Form | None, decision: Decision) -> bool:
    """Tell whether the payload is the graph's own answer, and not a verdict that stands for it."""
    if form == "inbox":
        return isinstance(decision.payload, list)
    return not decision.is_verdict and form not in _OFFER_VERDICTS


def _edit_in(form: Form | None, decision: Decision) -> Any:
    if form == "inbox" and _is_literal(form, decision):
        return inbox.edit_in(decision.payload)
    return None if decision.says == "denied" else decision.field("editedArgs")


def _edit_of_answer(body: Json, source: Json) -> Json | None:
    """Give another approver's edit if it changes no call, so that only the answer can carry it."""
    edit: Json | None = source.get("edited")
    return edit if _as_arguments(body, source, edit) is None else None


def _with_earlier_edit(body: Json, source: Json, decision: Decision) -> Decision:
    if (edit := _edit_of_answer(body, source)) is None or decision.says != "approved":
        return decision
    return replace(decision, payload={"approved": True, "editedArgs": edit} | _dict(decision))


def _gist(form: Form | None, verdict: Verdict | None, answer: Any) -> Any:
    has_own_fields = form in (None, "approved") and isinstance(answer, dict)
    has_own_fields |= form == "agent" and _is_verdict_dict(answer)
    if verdict == "approved" and not has_own_fields:
        return {"approved": True}
    return _without(answer, "reason")


def _dict(decision: Decision) -> Json:
    return decision.payload if isinstance(decision.payload, dict) else {}


def _verdict(form: Form | None, source: Json, decision: Decision) -> Verdict | None:
    if not _is_literal(form, decision):
        return decision.says or "approved"  # A breakpoint takes `null` for "go on".
    if form == "inbox":
        return inbox.verdict_of(decision.payload)
    if form == "agent" and same(decision.payload, source["answers"]["deny"]):
        return "denied"
    if form == "agent" and same(decision.payload, source["answers"]["approve"]):
        return "approved"
    # To take a yes for an approval only adds a check. To take a no for a denial would be a guess.
    if form in ("approved", "boolean") or decision.says == "approved":
        return decision.says
    return None


def _approval(
    form: Form | None, body: Json, source: Json, decision: Decision, arguments: Json | None
) -> Any:
    match form:
        case "middleware":
            if arguments is None and "approve" in source["allowed"]:
                return {"type": "approve"}
            shown = marks_of(body)
            args = shown["args"] if arguments is None else arguments
            return {"type": "edit", "edited_action": {"name": shown["tool"], "args": args}}
        case "inbox":
            return [inbox.approval(_request(body, source), arguments)]
        case "agent":
            return _declared(source["answers"]["approve"], decision)
        case "approved":
            return _as_schema_allows(body["responseSchema"], decision)
        case "boolean":
            return True
        case "breakpoint":
            return None
    return decision.payload


def _denial(form: Form | None, body: Json, source: Json, decision: Decision) -> Meaning:
    answers = _declared_denials(form, body, source, decision)
    if answers:
        return Meaning("denied", answer=answers[0])
    # A tool that a node uses for its own ends is that node's code, and has no model to tell.
    serves_call = source["kind"] == "tool" and ("parameters" in source or not source["by_hand"])
    return Meaning("denied", "skip_call" if serves_call else "end_turn")


def _declared_denials(form: Form | None, body: Json, source: Json, decision: Decision) -> list[Any]:
    """Give the answers by which the graph can be told no, the most fitting first."""
    reason, response = decision.field("reason"), decision.field("response")
    in_words = response if response is not None else denial_text(decision)
    match form:
        case "middleware":
            reject = {"type": "reject"} | ({} if reason is None else {"message": reason})
            answers = [reject, {"type": "respond", "message": in_words}]
            answers = answers if response is None else answers[::-1]
            return [answer for answer in answers if answer["type"] in source["allowed"]]
        case "inbox":
            words = response if response is not None else reason or DENIED
            denials = inbox.denials(_request(body, source), words, responds=response is not None)
            return [[denial] for denial in denials]
        case "agent":
            return [_declared(source["answers"]["deny"], decision)]
        case "approved":
            answer = _as_schema_allows(body["responseSchema"], decision)
            # LangGraph holds an answer to a schema that is a class, and would raise.
            is_taken = source.get("schema_is_advice") or _fits(body["responseSchema"], answer)
            return [answer] if is_taken else []
        case "boolean":
            return [False]
    return []


def _declared(answer: Any, decision: Decision) -> Any:
    """An agent's answer that has `approved` also carries the decision's reason and edit."""
    return answer | _without(_dict(decision), "approved") if _is_verdict_dict(answer) else answer


def _is_verdict_dict(answer: Any) -> bool:
    return isinstance(answer, dict) and "approved" in answer


def _as_schema_allows(schema: Json, decision: Decision) -> Json:
    is_open = schema.get("additionalProperties") is not False
    return {key: value for key, value in _dict(decision).items() if is_open or _names(schema, key)}


def _as_arguments(body: Json, source: Json, edited: Any) -> Json | None:
    """Give the arguments that an edit leaves the call with, or `None` if it is about no call."""
    shown = marks_of(body).get("args")
    if not isinstance(edited, dict) or not isinstance(shown, dict):
        return None
    if "parameters" not in source or inbox.requests_in(question_of(body, source)):
        return edited
    # A tool's own question may offer only some of its arguments, or something else altogether.
    if not edited.keys() <= {*shown, *source["parameters"]}:
        return None
    is_whole = source["required"] and edited.keys() >= set(source["required"])
    return edited if is_whole else shown | edited


def _request(body: Json, source: Json) -> Json:
    return inbox.requests_in(question_of(body, source))[source.get("index", 0)]


def _without(value: Any, key: str) -> Any:
    return {k: v for k, v in value.items() if k != key} if isinstance(value, dict) else value


def _names(schema: Json, field: str) -> bool:
    return field in schema.get("properties", {})


def _has_approved(schema: Json) -> bool:
    if not _names(schema, "approved"):
        return False
    alone = {"properties": {"approved": schema["properties"]["approved"]}}
    alone["$defs"] = schema.get("$defs", {})
    return _fits(alone, {"approved": True})


def _is_boolean(schema: Json) -> bool:
    # A schema for an object that leaves out its `type` takes booleans too, and so also a list.
    takes_more = _fits(schema, {"approved": True}) or _fits(schema, [])
    return _fits(schema, True) and _fits(schema, False) and not takes_more


def _fits(schema: Json, value: Any) -> bool:
    try:
        _validate(schema, value)
    except InvalidAnswer:
        return False
    return True


def _validate(schema: Json, value: Any) -> None:
    # An empty registry keeps a `$ref` from being fetched.
    validator = Draft202012Validator(schema, registry=Registry())
    try:
        fault = best_match(validator.iter_errors(value))
    except Unresolvable:
        raise InvalidAnswer("The interrupt's schema has a bad $ref.") from None
    if fault is not None:
        message = f"The answer does not fit the schema at {fault.json_path}: {fault.message}"
        raise InvalidAnswer(message[:400])
