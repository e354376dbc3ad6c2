"""Stored rows as the JSON that routes and webhooks give."""

from datetime import UTC, datetime

from runwire.store import records
from runwire.store.branches import Branch
from runwire.store.interrupts import Interrupt, InterruptRecord, RecordedDecision
from runwire.store.runs import RunDetail
from runwire.store.schedules import Schedule
from runwire.store.threads import Summary
from runwire.store.ticks import TickRun
from runwire_protocol import responses
from runwire_protocol.interrupts.body import question_in
from runwire_protocol.interrupts.decisions import Cancellation
from runwire_protocol.interrupts.meaning import meaning_of
from runwire_protocol.values import Json, decode


def timestamp(at: datetime) -> str:
    return at.astimezone(UTC).isoformat().replace("+00:00", "Z")


def _timestamp_if_any(at: datetime | None) -> str | None:
    return None if at is None else timestamp(at)


def thread(row: Summary) -> responses.ThreadSummary:
    return {
        "id": row.id,
        "agent": row.agent,
        "owner": row.owner,
        "name": row.name,
        "archived": row.archived,
        "metadata": row.metadata,
        "status": row.status,
        "createdAt": timestamp(row.created_at),
        "updatedAt": timestamp(row.updated_at),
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


def schedule(row: Schedule) -> responses.Schedule:
    return {
        "id": row.id,
        "agent": row.agent,
        "owner": row.owner,
        "threadId": row.thread_id,
        "metadata": decode(row.stored_metadata),
        "cron": row.cron,
        "timezone": row.timezone,
        "paused": row.paused,
        "ended": row.next_tick is None,
        "nextRunAt": _timestamp_if_any(
            None if row.paused or row.is_past_its_end else row.next_tick
        ),
        "lastRunAt": _timestamp_if_any(row.last_run_at),
        "error": records.load(row.error).get("error"),
        "refusedTicks": row.refused_ticks,
        "createdAt": timestamp(row.created_at),
    }


def scheduled_run(row: TickRun) -> responses.ScheduledRun:
    return {**run(row), "tick": timestamp(row.tick)}


def branch(row: Branch, current_id: int) -> responses.Branch:
    return {
        "id": row.id,
        "parentId": row.parent_id,
        "messageId": row.message_id,
        "current": row.id == current_id,
        "createdAt": timestamp(row.created_at),
    }


def approval(record: InterruptRecord) -> responses.Approval:
    interrupt = record.interrupt
    # One that is open again after a failed run still has its decision, which no longer stands.
    is_open = interrupt.status == "open"
    decision = None if is_open else interrupt.decision
    verdict = answer = payload = None
    if decision:
        verdict, answer = interrupt.meaning.verdict, interrupt.meaning.answer
        payload = decision.payload
    if record.answer:
        answer = decode(record.answer)
    return {
        "id": interrupt.id,
        "agent": record.agent,
        "owner": record.owner,
        "status": interrupt.status,
        "tool": record.tool,
        "approvers": interrupt.approvers,
        "threadId": record.thread_id,
        "threadDeleted": record.thread_deleted,
        "runId": record.run_id,
        "interrupt": interrupt.body,
        "question": question_in(interrupt.body),
        "laterQuestion": decode(record.later_question or b"null"),
        "args": interrupt.shown_args,
        "usedArgs": _used_args(interrupt),
        "verdict": verdict,
        "answer": answer,
        "delivered": interrupt.outcome == "delivered",
        "outcome": interrupt.outcome,
        "decision": None if is_open else {"status": interrupt.status, "payload": payload},
        "decisions": [_decision(interrupt, one) for one in record.decisions],
        "createdAt": timestamp(record.created_at),
        "expiresAt": _timestamp_if_any(interrupt.expires_at),
        "decidedAt": _timestamp_if_any(record.decided_at),
    }


def _used_args(interrupt: Interrupt) -> Json | None:
    """Give the arguments with which the call went ahead, or is to."""
    if interrupt.status != "resolved" or interrupt.is_denied:
        return None
    # A call can also go ahead on an edit that leaves it nothing to ask.
    if interrupt.outcome not in (None, "delivered", "not_asked", "unknown"):
        return None
    edited = interrupt.meaning.arguments
    return interrupt.shown_args if edited is None else edited


def _decision(interrupt: Interrupt, recorded: RecordedDecision) -> responses.Decision:
    decision, verdict = recorded.decision, None
    if not isinstance(decision, Cancellation):
        verdict = meaning_of(interrupt, decision).verdict
    return {
        "actor": recorded.actor,
        "status": decision.status,
        "verdict": verdict,
        "payload": decision.payload,
        "reason": decision.reason,
        "evenIfChanged": decision.even_if_changed,
        "at": timestamp(recorded.at),
    }
