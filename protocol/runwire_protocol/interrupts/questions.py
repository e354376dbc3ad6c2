"""Reading a question. It may be any value, but some fields of an object say how to ask it."""

from typing import Any

from runwire_protocol.interrupts.schemas import is_schema
from runwire_protocol.values import Json, encode

DEADLINE_FIELDS = {"expiresInSeconds", "expires_in_seconds"}
_HOW_TO_ASK = {
    *("reason", "approvers", "responseSchema", "response_schema", "toolCallId", "tool_call_id"),
    *DEADLINE_FIELDS,
}
_MAX_APPROVERS = 1000
_MAX_SECONDS = 100 * 365 * 86400
_SUMMARY_CHARS = 4000


def summary(question: Any) -> str | None:
    """Give a question as text. One with no `message` shows each field that is not how to ask."""
    if isinstance(question, str) or question is None:
        return question
    if not isinstance(question, dict):
        lines = [_as_text(question)]
    elif isinstance(question.get("message"), str):
        return str(question["message"])
    else:
        fields = {key: value for key, value in question.items() if key not in _HOW_TO_ASK}
        lines = [_as_text(fields.pop("question"))] if "question" in fields else []
        lines += [f"{key}: {_as_text(value)}" for key, value in fields.items()]
    text = "\n".join(lines)
    if len(text) > _SUMMARY_CHARS:
        return f"{text[:_SUMMARY_CHARS]}…"
    return text or None


def approvers_for(question: Any, least: int = 1) -> int:
    """Give how many people must approve. A question may ask for more than `least`, not fewer."""
    asked = _field(question, "approvers")
    wanted = int(asked) if _is_number(asked) else 1
    return min(max(least, wanted, 1), _MAX_APPROVERS)


def schema_for(question: Any, response_schema: Any) -> Json | None:
    """Give the schema of a question's answer: that of `interrupt()`, or else the question's own."""
    schema = response_schema or _field(question, "responseSchema", "response_schema")
    return schema if is_schema(schema) else None


def expires_seconds_of(question: Any) -> float | None:
    seconds: float = _field(question, "expiresInSeconds", "expires_in_seconds")
    return min(seconds, _MAX_SECONDS) if _is_number(seconds) and seconds > 0 else None


def reason_of(question: Any) -> str | None:
    reason = _field(question, "reason")
    return reason if isinstance(reason, str) else None


def tool_call_id_of(question: Any) -> str | None:
    call_id = _field(question, "toolCallId", "tool_call_id")
    return call_id if isinstance(call_id, str) else None


def _field(question: Any, name: str, other_spelling: str | None = None) -> Any:
    if not isinstance(question, dict):
        return None
    if other_spelling is None:
        return question.get(name)
    return question.get(name) or question.get(other_spelling)


def _is_number(value: Any) -> bool:
    """`isinstance` would take a boolean for one."""
    return type(value) in (int, float)


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else encode(value).decode()
