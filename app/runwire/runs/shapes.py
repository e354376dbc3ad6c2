"""Stored rows as the JSON that routes and webhooks give."""

from datetime import UTC, datetime

from runwire.store import records
from runwire.store.branches import Branch
from runwire.store.database import Row
from runwire.store.runs import RunDetail
from runwire_protocol import responses
from runwire_protocol.decisions import meaning_of
from runwire_protocol.messages import marks_of
from runwire_protocol.values import decode


def timestamp(at: datetime) -> str:
    return at.astimezone(UTC).isoformat().replace("+00:00", "Z")


def _timestamp_if_any(at: datetime | None) -> str | None:
    return None if at is None else timestamp(at)


def thread(row: Row) -> responses.ThreadSummary:
    return {
        "id": row["id"],
        "agent": row["agent"],
        "owner": row["owner"],
        "name": row["name"],
        "archived": row["archived"],
        "status": row["status"],
        "createdAt": timestamp(row["created_at"]),
        "updatedAt": timestamp(row["updated_at"]),
    }


def run(row: RunDetail) -> responses.Run:
    result = records.load(row.result)
    return {
        "id": row.id,
        "kind": row.kind,
        "status": row.status,
        "attempts": row.attempts,
        "threadId": row.thread_id,
        "usage": result.get("usage", []),
        "error": result.get("error"),
        "firstCursor": row.first_cursor,
        "lastCursor": row.last_cursor,
        "createdAt": timestamp(row.created_at),
        "startedAt": _timestamp_if_any(row.started_at),
        "endedAt": _timestamp_if_any(row.ended_at),
    }


def branch(row: Branch, current_id: int) -> responses.Branch:
    return {
        "id": row.id,
        "parentId": row.parent_id,
        "messageId": row.message_id,
        "current": row.id == current_id,
        "createdAt": timestamp(row.created_at),
    }


def approval(row: Row) -> responses.Approval:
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
        "id": row["id"],
        "agent": row["agent"],
        "owner": row["owner"],
        "status": row["status"],
        "tool": row["tool"],
        "approvers": row["approvers"],
        "threadId": row["thread_id"],
        "threadDeleted": row["thread_deleted"],
        "runId": row["run_id"],
        "interrupt": body,
        "question": body["metadata"]["langgraph"]["raw"],
        "laterQuestion": decode(row["later_question"] or b"null"),
        "args": shown,
        "usedArgs": used,
        "verdict": meaning.verdict if meaning else None,
        "answer": answer,
        "delivered": outcome == "delivered",
        "outcome": outcome,
        "decision": None
        if status == "open"
        else {"status": status, "payload": decision and decision.payload},
        "decisions": [_decision(row, one) for one in row["decisions"]],
        "createdAt": timestamp(row["created_at"]),
        "expiresAt": _timestamp_if_any(row["expires_at"]),
        "decidedAt": _timestamp_if_any(row["decided_at"]),
    }


def _decision(approval: Row, row: Row) -> responses.Decision:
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
