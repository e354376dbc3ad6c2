"""Asking a project's `@auth.on` handlers what the caller may do.

`False` or an exception refuses. A filter decides which things the caller reaches, whoever owns
them, and `True` is a filter that all pass. With no handler, or `None`, they reach only their own.
"""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from runwire.errors import Refusal
from runwire.runs.services.handlers import Resource
from runwire.runs.services.node import Node
from runwire.store.metadata import Condition
from runwire_protocol.values import Json


@dataclass(frozen=True, slots=True)
class Permit:
    """Which things of a kind the caller may do something with."""

    user_id: str | None
    """With none, the caller is the server itself, or there is no sign-in."""
    conditions: Sequence[Condition] | None = None
    """The handler's filter, if it gave one."""

    def covers(self, owner: str | None, metadata: Json) -> bool:
        if self.conditions is None:
            return self.user_id is None or self.user_id == owner
        # What was made with no sign-in is nobody's.
        return owner is not None and all(one.holds_for(metadata) for one in self.conditions)


async def authorize(node: Node, resource: Resource, action: str, value: Json) -> Permit:
    """Ask the handler for that action, if there is one. Raises a `Refusal` if it refuses.

    `value` has the form of `Auth.types.on.<resource>.<action>.value`. The handler may change it,
    as to stamp `metadata` or to move a `namespace`, so read those back from it.
    """
    if resource == "store" and node.http.disable_store:
        raise turned_off("disable_store")
    if node.handlers is None or node.user is None:
        return Permit(node.user_id)
    return Permit(node.user.id, await node.handlers.ask(node.user, resource, action, value))


def as_id(given: str) -> uuid.UUID | str:
    """LangGraph's ids are UUIDs, and its handlers get them as such. Runwire's may be any text."""
    try:
        parsed = uuid.UUID(given)
    except ValueError:
        return given
    return parsed if str(parsed) == given else given


async def authorize_agent(node: Node, name: str) -> None:
    """Refuse an agent that the caller may not run.

    Agents are the project's own and have no metadata, so a filter leaves them to everyone.
    """
    # As in LangGraph, a handler that keeps users from managing all assistants lets them run one.
    if node.handlers and node.handlers.has_own("assistants", "read"):
        await authorize(node, "assistants", "read", {"assistant_id": name, "metadata": {}})


async def listed_agents(node: Node) -> list[str]:
    """Give the names of the agents that the caller may run."""
    if node.http.disable_assistants:
        raise turned_off("disable_assistants")
    search: Json = {"graph_id": None, "metadata": {}, "limit": len(node.agents), "offset": 0}
    await authorize(node, "assistants", "search", search)
    return await runnable_agents(node)


async def runnable_agents(node: Node) -> list[str]:
    listed = []
    for name in node.agents:
        try:
            await authorize_agent(node, name)
        except Refusal as refusal:
            if refusal.status not in (401, 403, 404):
                raise
        else:
            listed.append(name)
    return listed


def turned_off(switch: str) -> Refusal:
    return Refusal(404, "not_found", f"The project has turned this off with `http.{switch}`.")
