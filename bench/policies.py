"""The graph and the policies that the row `inbox` serves. A caller's token names their policy."""

import json
from collections.abc import Callable
from typing import Any

from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import interrupt

from runwire import Access

TEAM = frozenset({"ann", "bob", "cy"})
SHARED_THREADS = frozenset(f"{status}-old-{n}" for status in ("open", "decided") for n in range(5))
LARGE = 10_000


async def request(state: MessagesState) -> dict[str, Any]:
    """The user's message is the action to approve, with its arguments."""
    action = json.loads(state["messages"][-1].text)
    interrupt([{"action_request": action, "config": {"allow_accept": True}}])
    return {}


requester = StateGraph(MessagesState).add_node(request).add_edge(START, "request")


def by_role(access: Access) -> bool | None:
    """The policy in docs/security.md."""
    roles = access.user.claims.get("roles", [])
    if access.action == "watch":
        return "support" in roles
    if access.tool == "issue_refund":
        return "manager" in roles and access.user.id != access.owner
    return None


_POLICIES: dict[str, Callable[[Access], bool | None]] = {
    "roles": by_role,
    "owner_in": lambda access: access.owner_in(TEAM),
    "thread_in": lambda access: access.thread_in(SHARED_THREADS),
    "arg_between": lambda access: (
        access.tool == "issue_refund" and access.arg_between("amount", low=LARGE)
    ),
    "owner": lambda access: access.owner in TEAM,
    "thread_id": lambda access: access.thread_id in SHARED_THREADS,
    "args": lambda access: access.tool == "issue_refund" and access.args["amount"] >= LARGE,
}


def policy(access: Access) -> bool | None:
    return _POLICIES[access.user.claims["policy"]](access)
