"""Putting webhooks into the outbox, in the transaction of the change that they report."""

from datetime import UTC, datetime

from runwire.runs import shapes
from runwire.runs.services import meter
from runwire.runs.services.node import Change
from runwire.store import interrupts, outbox, runs
from runwire_protocol.values import Json, encode


async def approval_changed(change: Change, kind: str, interrupt_id: str) -> None:
    change.topics.add("approvals")
    if kind == "requested" and not change.settings.webhook_urls:
        return
    record = await interrupts.record(change.db, change.thread.id, interrupt_id)
    if record["status"] not in ("open", "withdrawn"):
        waited = record["decided_at"] - record["created_at"]
        change.tally.observe(meter.APPROVAL_WAIT, waited.total_seconds())
    if change.settings.webhook_urls:
        await _add(change, f"approval.{kind}", shapes.approval(record))


async def run_ended(change: Change, run_id: str) -> None:
    if change.settings.webhook_urls and (
        row := await runs.detail(change.db, change.thread.id, run_id)
    ):
        await _add(change, "run.ended", shapes.run(row) | {"agent": change.thread.agent})


async def _add(change: Change, kind: str, data: Json) -> None:
    body = {"type": kind, "timestamp": shapes.timestamp(datetime.now(UTC)), "data": data}
    await outbox.add(change.db, change.thread.id, change.settings.webhook_urls, encode(body))
    change.topics.add("outbox")
