"""Deciding interrupts.

Invariant: an interrupt leaves `open` under its thread's lock, and only for a decision that enough
people have made on what they were shown. An answer is checked before it is stored, since a bad one
that reached the graph would fail the turn.
"""

import uuid
from dataclasses import replace

from runwire.engine.interrupts.builder import previous
from runwire.errors import Refusal
from runwire.runs.control import webhooks
from runwire.runs.services.node import Change, no_such
from runwire.store import interrupts
from runwire.store.interrupts import Interrupt
from runwire_protocol import decisions, questions
from runwire_protocol.decisions import Decision, InvalidAnswer, Meaning, meaning_of, question_of
from runwire_protocol.messages import marks_of
from runwire_protocol.questions import Outcome
from runwire_protocol.values import Json, encode

ALREADY_DECIDED = "already_decided"


async def decide(
    change: Change, interrupt_id: str, decision: Decision | None, actor: str | None
) -> bool:
    """Record a decision, or with none a cancellation, and tell whether it is new.

    One that conflicts with an earlier one is refused.
    """
    interrupt = await interrupts.find(change.db, change.thread.id, interrupt_id)
    if interrupt is None:
        raise no_such("interrupt")
    if interrupt.status == "open" and interrupt.overdue:
        await close(change, interrupt_id, "expired")
        raise _too_late(replace(interrupt, status="expired", decision=None))
    actor = change.node.user_id or actor
    if interrupt.status != "open":
        return await _decide_late(change, interrupt, decision, actor)
    if decision is None:
        await _cancel(change, interrupt, actor)
        return True
    await _check(change, interrupt, decision)
    return await _count(change, interrupt, decision, actor)


async def close(
    change: Change, interrupt_id: str, status: str, decision: Decision | None = None
) -> None:
    await interrupts.set_status(change.db, change.thread.id, interrupt_id, status, decision)
    await webhooks.approval_changed(change, "decided", interrupt_id)


async def withdraw(
    change: Change, interrupt_id: str, decision: Decision | None, outcome: Outcome
) -> None:
    """Record that a question no longer stands, and that its answer, if any, is void."""
    where = change.db, change.thread.id, interrupt_id
    await interrupts.set_status(*where, "withdrawn", decision)
    await interrupts.release(*where, outcome)
    await webhooks.approval_changed(change, "decided", interrupt_id)


async def reopen(change: Change, interrupt: Interrupt) -> None:
    """Take back a decision that the graph could not be given. It stays on record, for a retry."""
    where = change.db, change.thread.id, interrupt.id
    await interrupts.set_status(*where, "open", interrupt.decision)
    await webhooks.approval_changed(change, "requested", interrupt.id)


async def decide_again(change: Change) -> bool:
    """Let the decisions stand that were taken back, and tell whether there were any."""
    blocking = await interrupts.blocking(change.db, change.thread.id)
    reopened = [
        one for one in blocking if one.status == "open" and one.decision and not one.overdue
    ]
    for interrupt in reopened:
        await close(change, interrupt.id, "resolved", interrupt.decision)
    return bool(reopened)


async def cancel_open(change: Change, actor: str | None) -> None:
    for interrupt in await interrupts.blocking(change.db, change.thread.id):
        if interrupt.status == "open":
            await _cancel(change, interrupt, actor)


async def expire_overdue(change: Change) -> None:
    for interrupt in await interrupts.blocking(change.db, change.thread.id):
        if interrupt.status == "open" and interrupt.overdue:
            await close(change, interrupt.id, "expired")


async def _cancel(change: Change, interrupt: Interrupt, actor: str | None) -> None:
    await interrupts.add_decision(change.db, change.thread.id, interrupt.id, actor, None)
    await close(change, interrupt.id, "cancelled")


def _meaning(interrupt: Interrupt, decision: Decision) -> Meaning:
    return meaning_of(interrupt.body, interrupt.source, decision)


async def _decide_late(
    change: Change, interrupt: Interrupt, decision: Decision | None, actor: str | None
) -> bool:
    """One who says what has been said already has no effect, or counts where an edit has led."""
    if decision is None and interrupt.status == "cancelled":
        return False
    if decision and interrupt.decision:
        meaning = _meaning(interrupt, decision)
        agrees = meaning.agrees_with(interrupt.meaning)
        if agrees and interrupt.status == "resolved":
            return False
        # A no holds for the call, whatever its arguments have become.
        if interrupt.outcome == "edited" and (agrees or meaning.verdict == "denied"):
            return await decide(change, _id_after_edit(interrupt), decision, actor)
    raise _too_late(interrupt)


def _too_late(interrupt: Interrupt) -> Refusal:
    message = f"The interrupt is already {interrupt.status}."
    if interrupt.outcome == "edited":
        message = "Another approver has changed the arguments. Look at them, and decide again."
    payload = interrupt.decision.payload if interrupt.decision else None
    standing = {"status": interrupt.status, "payload": payload}
    return Refusal(409, ALREADY_DECIDED, message, decision=standing)


async def _check(change: Change, interrupt: Interrupt, decision: Decision) -> None:
    """Even a no takes the right to approve: only the graph knows how it reads an answer."""
    node, where = change.node, (change.thread.id, change.thread.agent, change.thread.owner)
    if not await node.may_approve(*where, interrupt.body):
        raise Refusal(403, "forbidden", "Someone else has to decide this. You may cancel it.")
    edited = _meaning(interrupt, decision).arguments
    if edited is not None and not await node.may_approve(*where, interrupt.body, edited):
        raise Refusal(403, "forbidden", "You may not approve the call with those arguments.")
    try:
        decisions.check(interrupt.body, interrupt.source, decision)
    except InvalidAnswer as error:
        raise Refusal(422, "invalid_answer", str(error)) from None


async def _count(
    change: Change, interrupt: Interrupt, decision: Decision, actor: str | None
) -> bool:
    """One denial decides. Any other answer takes all the approvers, who must all have given it."""
    meaning = _meaning(interrupt, decision)
    needed = 1 if meaning.verdict == "denied" else interrupt.approvers
    agreeing: dict[str | None, Decision] = {}
    if needed > 1:
        if actor is None:
            message = f"It takes {needed} different approvers, so name the `actor`."
            raise Refusal(422, "actor_required", message)
        agreeing = await _agreeing(change, interrupt, meaning)
        if actor in agreeing and len(agreeing) < needed:
            return False
    agreeing[actor] = decision
    await interrupts.add_decision(change.db, change.thread.id, interrupt.id, actor, decision)
    change.topics.add("approvals")
    if len(agreeing) >= needed:
        all_waive = all(one.even_if_changed for one in agreeing.values())
        await close(change, interrupt.id, "resolved", replace(decision, even_if_changed=all_waive))
    elif (edited := decisions.new_edit(interrupt.body, interrupt.source, decision)) is not None:
        await _put_edit_to_others(change, interrupt, decision, edited, actor)
    return True


async def _agreeing(
    change: Change, interrupt: Interrupt, meaning: Meaning
) -> dict[str | None, Decision]:
    """Give those whose latest answer means the same."""
    record = await interrupts.record(change.db, change.thread.id, interrupt.id)
    latest = {one["actor"]: one["decision"] for one in record["decisions"]}
    return {
        name: one for name, one in latest.items() if _meaning(interrupt, one).agrees_with(meaning)
    }


def _id_after_edit(interrupt: Interrupt) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, interrupt.id))


async def _put_edit_to_others(
    change: Change, old: Interrupt, decision: Decision, edited: Json, actor: str | None
) -> None:
    """Ask anew under another id, so that a click on the old card approves nothing unseen."""
    db, thread_id, ours = change.db, change.thread.id, marks_of(old.body)
    message = f"{actor} has approved this with other arguments: {encode(edited).decode()}"
    texts = {old.body["message"]: message} if "message" in old.body else {}
    raw = old.body["metadata"]["langgraph"]["raw"]
    # An edit that is only part of the answer leaves the call, if there is one, as it was shown.
    arguments = _meaning(old, decision).arguments
    shown = ours if arguments is None else ours | {"args": arguments}
    raw = questions.with_edit(raw, (ours.get("args", {}), shown.get("args", {})), texts)
    metadata = {"langgraph": {"raw": raw}, "runwire": shown | {"previous": previous(old.body, raw)}}
    body: Json = old.body | {"id": _id_after_edit(old), "message": message, "metadata": metadata}
    as_asked = {"question": question_of(old.body, old.source), "args": ours.get("args")}
    source = as_asked | old.source | {"edited": edited}
    run_id = (await interrupts.record(db, thread_id, old.id))["run_id"]
    await withdraw(change, old.id, decision, "edited")
    await interrupts.add(db, thread_id, run_id, body, source, old.expires_at)
    await interrupts.add_decision(db, thread_id, body["id"], actor, decision)
    await webhooks.approval_changed(change, "requested", body["id"])
