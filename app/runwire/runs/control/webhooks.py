"""Putting webhooks into the outbox, in the transaction of the change that they report."""

from datetime import UTC, datetime
from typing import Literal

from runwire.runs import shapes
from runwire.runs.services import meter
from runwire.runs.services.lock import Change
from runwire.store import interrupts, outbox, runs
from runwire_protocol.responses import ApprovalWebhook, ApprovalWebhookType, EndedRun, RunWebhook
from runwire_protocol.values import encode

_APPROVAL_TYPES: dict[str, ApprovalWebhookType] = {
    "requested": "approval.requested",
    "decided": "approval.decided",
}


async def approval_changed(
    change: Change, kind: Literal["requested", "decided"], interrupt_id: str
) -> None:
    change.topics.add("approvals")
    if kind == "requested" and not change.settings.webhook_urls:
        return
    record = await interrupts.record(change.db, change.thread.id, interrupt_id)
    if record.interrupt.status not in ("open", "withdrawn") and record.decided_at:
        waited = record.decided_at - record.created_at
        change.tally.observe(meter.APPROVAL_WAIT, waited.total_seconds())
    if change.settings.webhook_urls:
        data = shapes.approval(record)
        await _add(change, ApprovalWebhook(type=_APPROVAL_TYPES[kind], timestamp=_now(), data=data))


async def run_ended(change: Change, run_id: str) -> None:
    if not change.settings.webhook_urls:
        return
    if row := await runs.detail(change.db, change.thread.id, run_id):
        data: EndedRun = {**shapes.run(row), "agent": change.thread.agent}
        await _add(change, RunWebhook(type="run.ended", timestamp=_now(), data=data))


def _now() -> str:
    return shapes.timestamp(datetime.now(UTC))


async def _add(change: Change, body: ApprovalWebhook | RunWebhook) -> None:
    await outbox.add(change.db, change.thread.id, change.settings.webhook_urls, encode(body))
    change.topics.add("outbox")
