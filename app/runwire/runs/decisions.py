"""Deciding interrupts.

Invariant: an interrupt leaves `open` once, under its thread's lock. Its answer is checked before
it is stored, since a bad one that reached the graph would fail the turn.
"""

from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

from runwire.engine.answers import edited_arguments, is_refusal
from runwire.errors import Refusal
from runwire.runs import webhooks
from runwire.runs.node import Change, no_such
from runwire.store import interrupts
from runwire.store.interrupts import Interrupt
from runwire_protocol.patch import same

ALREADY_DECIDED = "already_decided"


async def decide(
    change: Change, interrupt_id: str, status: str, payload: Any, actor: str | None
) -> bool:
    """Record a decision, and tell whether it is new. One that conflicts is refused."""
    interrupt = await interrupts.find(change.db, change.thread.id, interrupt_id)
    if interrupt is None:
        raise no_such("interrupt")
    payload = payload if status == "resolved" else None
    if interrupt.status == "open" and interrupt.overdue:
        await close(change, interrupt_id, "expired")
        raise _too_late("expired", None)
    if interrupt.status != "open":
        if interrupt.status == status and _agree(interrupt.payload, payload):
            return False
        raise _too_late(interrupt.status, interrupt.payload)
    actor = change.node.user_id or actor
    if status == "resolved":
        await _check_right(change, interrupt, payload)
        _check(interrupt, payload)
    # One no is enough. A yes may need others, who must all have said yes to the same thing.
    others: set[str | None] = set()
    needs_others = interrupt.approvers > 1 and status == "resolved" and not is_refusal(payload)
    if needs_others:
        others = await _approvers_of(change, interrupt, payload, actor)
        if actor in others:
            return False
    await interrupts.add_decision(change.db, change.thread.id, interrupt_id, actor, status, payload)
    change.topics.add("approvals")
    if not needs_others or len(others) + 1 >= interrupt.approvers:
        await close(change, interrupt_id, status, payload)
    return True


async def close(change: Change, interrupt_id: str, status: str, payload: Any = None) -> None:
    await interrupts.set_status(change.db, change.thread.id, interrupt_id, status, payload)
    await webhooks.approval_changed(change, "decided", interrupt_id)


async def cancel_open(change: Change, actor: str | None) -> None:
    for interrupt in await interrupts.holding(change.db, change.thread.id):
        if interrupt.status == "open":
            where = change.db, change.thread.id, interrupt.id
            await interrupts.add_decision(*where, actor, "cancelled", None)
            await close(change, interrupt.id, "cancelled")


async def expire_overdue(change: Change) -> None:
    for interrupt in await interrupts.holding(change.db, change.thread.id):
        if interrupt.status == "open" and interrupt.overdue:
            await close(change, interrupt.id, "expired")


async def _check_right(change: Change, interrupt: Interrupt, payload: Any) -> None:
    """Even a no takes the right to approve: only the graph knows how it reads an answer."""
    node, where = change.node, (change.thread.id, change.thread.agent, change.thread.owner)
    if not await node.may_approve(*where, interrupt.body):
        raise Refusal(403, "forbidden", "Someone else has to decide this. You may cancel it.")
    edited = edited_arguments(interrupt.body, interrupt.source, payload)
    if edited is not None and not await node.may_approve(*where, interrupt.body, edited):
        raise Refusal(403, "forbidden", "You may not approve the call with those arguments.")


def _too_late(status: str, payload: Any) -> Refusal:
    message = f"The interrupt is already {status}."
    return Refusal(409, ALREADY_DECIDED, message, decision={"status": status, "payload": payload})


def _agree(a: Any, b: Any) -> bool:
    """Two verdicts agree whatever reasons they give."""
    if isinstance(a, dict) and isinstance(b, dict) and "approved" in a:
        return same(a | {"reason": None}, b | {"reason": None})
    return same(a, b)


def _check(interrupt: Interrupt, payload: Any) -> None:
    # An empty registry keeps a `$ref` from being fetched.
    validator = Draft202012Validator(interrupt.body.get("responseSchema", {}), registry=Registry())
    try:
        fault = best_match(validator.iter_errors(payload))
    except Unresolvable:
        raise Refusal(422, "invalid_answer", "The interrupt's schema has a bad $ref.") from None
    if fault is not None:
        message = f"The answer does not fit the schema at {fault.json_path}: {fault.message}"
        raise Refusal(422, "invalid_answer", message[:400])


async def _approvers_of(
    change: Change, interrupt: Interrupt, payload: Any, actor: str | None
) -> set[str | None]:
    """Give those whose latest answer is this one."""
    if actor is None:
        message = f"It takes {interrupt.approvers} different approvers, so name the `actor`."
        raise Refusal(422, "actor_required", message)
    record = await interrupts.record(change.db, change.thread.id, interrupt.id)
    latest = {decision["actor"]: decision["payload"] for decision in record["decisions"]}
    return {name for name, answer in latest.items() if _agree(answer, payload)}
