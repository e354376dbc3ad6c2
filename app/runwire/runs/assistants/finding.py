"""Which assistant an `assistant_id` means."""

from uuid import UUID

from runwire.errors import Refusal, no_such
from runwire.runs.assistants.assistant import Assistant, id_of_agent, of_agent
from runwire.runs.services.node import Node


async def resolve(node: Node, assistant_id: str) -> Assistant:
    """Give the assistant to run: by an agent's name or UUID, or the id of a saved one.

    An agent costs no query. Whether the caller may run it is asked as the run is admitted.
    """
    if agent := agent_named(node, assistant_id):
        return of_agent(node, agent)
    if as_uuid(assistant_id) is None:
        message = f"{assistant_id[:100]!r} is neither an agent's name nor an assistant's UUID."
        raise Refusal(422, "assistant_not_found", message)
    raise no_such("assistant")


def agent_named(node: Node, assistant_id: str) -> str | None:
    if assistant_id in node.agents:
        return assistant_id
    wanted = as_uuid(assistant_id)
    return next((name for name in node.agents if id_of_agent(name) == wanted), None)


def as_uuid(given: str) -> str | None:
    """Give its usual spelling, if it is one."""
    try:
        return str(UUID(given))
    except ValueError:
        return None
