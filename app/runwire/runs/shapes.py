"""Stored rows as the JSON that routes and webhooks give."""

import base64
from datetime import UTC, datetime

from runwire.engine.answers import edited_arguments, is_refusal
from runwire.store.database import Row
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
    result = decode(row["result"] or b"{}")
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
    body, status, payload = row["body"], row["status"], row["payload"]
    shown = body["metadata"]["runwire"].get("args")
    edited = edited_arguments(body, row["source"], payload)
    granted = status == "resolved" and not is_refusal(payload) and not row["unused"]
    return {
        **{key: row[key] for key in ("id", "agent", "owner", "status", "tool", "approvers")},
        "threadId": row["thread_id"],
        "runId": row["run_id"],
        "interrupt": body,
        "args": shown,
        "usedArgs": (shown if edited is None else edited) if granted else None,
        "decision": None if status == "open" else {"status": status, "payload": payload},
        "decisions": [_decision(decision) for decision in row["decisions"]],
        "createdAt": timestamp(row["created_at"]),
        "expiresAt": timestamp(row["expires_at"]),
        "decidedAt": timestamp(row["decided_at"]),
    }


def _decision(row: Row) -> Json:
    reason = row["payload"].get("reason") if isinstance(row["payload"], dict) else None
    return row | {"reason": reason, "at": timestamp(datetime.fromisoformat(row["at"]))}
