"""Going back to an earlier user message, on a new branch."""

from runwire.errors import Refusal
from runwire.store import retention
from runwire.store.database import Queries


async def check_rewind(db: Queries, thread_id: str, message_id: str) -> None:
    if await retention.is_pruned(db, thread_id, message_id):
        message = "That turn is older than the retention period, so it can no longer be rewound."
        raise Refusal(410, "turn_pruned", message)
