"""Who may watch a thread, and who may approve on it.

Its owner may do both. Anyone else may only as far as the server's `policy` says, and is told that a
thread which is none of their business does not exist.
"""

import inspect
import logging
from collections.abc import Callable
from typing import Literal

from runwire.errors import Refusal, no_such
from runwire.identity import Access
from runwire.runs.services.node import Node
from runwire.store import interrupts
from runwire.store.database import Queries
from runwire.store.threads import Summary, Thread
from runwire_protocol.interrupts.body import InterruptBody, marks_in
from runwire_protocol.values import Json

logger = logging.getLogger(__name__)


def owns(node: Node, owner: str | None) -> bool:
    """A node with no user acts for the server itself, which owns every thread."""
    return node.user is None or node.user.id == owner


async def check_watch(node: Node, thread: Summary) -> None:
    if not await may_watch(node, thread.id, thread.agent, thread.owner):
        raise no_such("thread")


async def may_watch(node: Node, thread_id: str, agent: str, owner: str | None) -> bool:
    if owns(node, owner):
        return True
    return bool(await _ask_about(node, "watch", thread_id, agent, owner, {}))


async def may_approve(
    node: Node,
    thread_id: str,
    agent: str,
    owner: str | None,
    body: InterruptBody,
    edited: Json | None = None,
) -> bool:
    """`body` is the AG-UI interrupt, and `edited` would replace the arguments of its call.

    The policy is asked even about the owner, since it may want someone else to approve.
    """
    call = dict(marks_in(body))
    if edited is not None:
        call["args"] = edited
    allowed = await _ask_about(node, "approve", thread_id, agent, owner, call)
    return owns(node, owner) if allowed is None else allowed


async def check_change(node: Node, db: Queries, thread: Thread, deciding: str | None) -> None:
    """Only the owner may change a thread, unless only to decide the interrupt `deciding`."""
    if owns(node, thread.owner):
        return
    where = thread.id, thread.agent, thread.owner
    interrupt = await interrupts.find(db, thread.id, deciding) if deciding else None
    if interrupt and await may_approve(node, *where, interrupt.body):
        return
    if await may_watch(node, *where):
        raise Refusal(403, "forbidden", "You may only watch this thread.")
    raise no_such("thread")


async def _ask_about(
    node: Node,
    action: Literal["watch", "approve"],
    thread_id: str,
    agent: str,
    owner: str | None,
    call: Json,
) -> bool | None:
    if node.user is None:
        return None
    asked = Access(node.user, action, thread_id, agent, owner, call.get("tool"), call.get("args"))
    return await ask_policy(node, asked, log_failure)


async def ask_policy(
    node: Node, access: Access, on_failure: Callable[[Exception], None]
) -> bool | None:
    """Give `None` if there is no policy, or it leaves the matter to the default."""
    if node.policy is None:
        return None
    try:
        allowed = node.policy(access)
        return await allowed if inspect.isawaitable(allowed) else allowed
    except Exception as error:
        on_failure(error)
        return False


def log_failure(error: Exception) -> None:
    logger.error("The policy failed, which counts as a refusal.", exc_info=error)
