"""Which assistant an `assistant_id` means, and whether the caller reaches it.

Invariant: a saved assistant that the caller does not reach is one that does not exist.
"""

from uuid import UUID

from runwire.errors import Refusal, no_such
from runwire.runs.assistants.assistant import Assistant, id_of_agent, of_agent
from runwire.runs.assistants.stored import assistant_in, metadata_in
from runwire.runs.services.node import Node
from runwire.runs.services.permits import Permit, as_id, authorize, turned_off
from runwire.store import assistants
from runwire.store.assistants import Saved
from runwire.store.database import Queries
from runwire_protocol.values import Json


async def resolve(node: Node, assistant_id: str) -> Assistant:
    """Give the assistant to run: by an agent's name or UUID, or the id of a saved one.

    An agent costs no query. Whether the caller may run it is asked as the run is admitted.
    """
    if agent := agent_named(node, assistant_id):
        return of_agent(node, agent)
    return assistant_in(node.vault, await readable(node, assistant_id))


async def read(node: Node, assistant_id: str) -> Assistant:
    """Give an assistant to be shown."""
    check_turned_on(node)
    if agent := agent_named(node, assistant_id):
        await authorize(node, "assistants", "read", {"assistant_id": agent, "metadata": {}})
    return await resolve(node, assistant_id)


def check_turned_on(node: Node) -> None:
    if node.http.disable_assistants:
        raise turned_off("disable_assistants")


async def readable(node: Node, assistant_id: str) -> Saved:
    its_id = saved_id(assistant_id)
    return await reached(node.db, its_id, await permit_to_read(node, its_id))


async def permit_to_read(node: Node, its_id: str) -> Permit:
    value: Json = {"assistant_id": as_id(its_id), "metadata": {}}
    return await authorize(node, "assistants", "read", value)


async def reached(db: Queries, its_id: str, *permits: Permit, lock: bool = False) -> Saved:
    row = await assistants.find(db, its_id, lock=lock)
    if row is None or not all(reaches(permit, row) for permit in permits):
        raise no_such("assistant")
    return row


def reaches(permit: Permit, row: Saved) -> bool:
    """A server with no sign-in shows none of the contexts that users have saved."""
    if permit.user_id is None:
        return row.owner is None
    return permit.covers(row.owner, metadata_in(row))


def agent_named(node: Node, assistant_id: str) -> str | None:
    if assistant_id in node.agents:
        return assistant_id
    wanted = as_uuid(assistant_id)
    return next((name for name in node.agents if id_of_agent(name) == wanted), None)


def saved_id(given: str) -> str:
    if (its_id := as_uuid(given)) is None:
        message = f"{given[:100]!r} is neither an agent's name nor an assistant's UUID."
        raise Refusal(422, "assistant_not_found", message)
    return its_id


def as_uuid(given: str) -> str | None:
    """Give its usual spelling, if it is one."""
    try:
        return str(UUID(given))
    except ValueError:
        return None
