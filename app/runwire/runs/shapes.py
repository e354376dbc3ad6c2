"""Stored rows as the JSON that routes and webhooks give."""

import base64
from datetime import UTC, datetime

from runwire.store import records
from runwire.store.database import Row
from runwire_protocol.decisions import meaning_of
from runwire_protocol.messages import marks_of
from runwire_protocol.values import Json, decode, encode


def timestamp(at: datetime | None) -> str | None:
    return at and at.astimezone(UTC).isoformat().replace("+00:00", "Z")  # type: ignore[return-value]


def page_cursor(place: object) -> str:
    return base64.urlsafe_b64encode(encode(place)).decode().rstrip("=")


def thread(row: Row) -> Json:
    return {
        **{key: row[key] for key in ("id", "agent", "owner", "name", "archived", "status")},
        "createdAt": timestamp(row["created_at"]),
        "updatedAt": timestamp(row["updated_at"]),
    }


def run(row: Row) -> Json:
    result = records.load(row["result"])
    return {
        **{key: row[key] for key in ("id", "kind", "status", "attempts")},
        "threadId": row["thread_id"],
        "usage": result.get("usage", []),
        "error": result.get("error"),
        "firstCursor": row["first_cursor"],
        "lastCursor": row["last_cursor"],
        "createdAt": timestamp(row["created_at"]),
        "startedAt": timestamp(row["started_at"]),
        "endedAt": timestamp(row["ended_at"]),
    }


def branch(row: Row, current: int) -> Json:
    return {
        "id": row["id"],
        "parentId": row["parent_id"],
        "messageId": row["message_id"],
        "current": row["id"] == current,
        "createdAt": timestamp(row["created_at"]),
    }


def approval(row: Row) -> Json:
    body, status, outcome = row["body"], row["status"], row["outcome"]
    decision = None if status == "open" else row["decision"]
    meaning = decision and meaning_of(body, row["source"], decision)
    shown = marks_of(body).get("args")
    used = None
    # A call can also go ahead on an edit that leaves it nothing to ask.
    goes_ahead = status == "resolved" and outcome in (None, "delivered", "not_asked", "unknown")
    if goes_ahead and meaning and meaning.verdict != "denied":
        used = shown if meaning.arguments is None else meaning.arguments
    answer = decode(row["answer"]) if row["answer"] else meaning and meaning.answer
    return {
        **{key: row[key] for key in ("id", "agent", "owner", "status", "tool", "approvers")},
        "threadId": row["thread_id"],
        "threadDeleted": row["thread_deleted"],
        "runId": row["run_id"],
        "interrupt": body,
        "question": body["metadata"]["langgraph"]["raw"],
        "laterQuestion": decode(row["later_question"] or b"null"),
        "args": shown,
        "usedArgs": used,
        "verdict": meaning and meaning.verdict,
        "answer": answer,
        "delivered": outcome == "delivered",
        "outcome": outcome,
        "decision": None
        if status == "open"
        else {"status": status, "payload": decision and decision.payload},
        "decisions": [_decision(row, one) for one in row["decisions"]],
        "createdAt": timestamp(row["created_at"]),
        "expiresAt": timestamp(row["expires_at"]),
        "decidedAt": timestamp(row["decided_at"]),
    }


def _decision(approval: Row, row: Row) -> Json:
    decision, verdict = row["decision"], None
    if row["status"] == "resolved":
        verdict = meaning_of(approval["body"], approval["source"], decision).verdict
    return {
        "actor": row["actor"],
        "status": row["status"],
        "verdict": verdict,
        "payload": decision.payload,
        "reason": decision.field("reason"),
        "evenIfChanged": decision.even_if_changed,
        "at": timestamp(datetime.fromisoformat(row["at"])),
    }
