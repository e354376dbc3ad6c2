"""What a project's `crons` handlers let a caller do with schedules.

Each owner has their own ids, so a filter narrows what is theirs and shares nothing.
"""

from runwire.errors import Refusal
from runwire.runs.services.deeds import Deed
from runwire.runs.services.node import Node
from runwire.runs.services.permits import Permit
from runwire.store import metadata
from runwire.store.schedules import Schedule
from runwire_protocol.values import Json


def reaches(permit: Permit, schedule: Schedule) -> bool:
    """Only an operator gets as far as another's schedule, and no filter hides that from them."""
    if not permit.conditions or schedule.owner != permit.user_id:
        return True
    return permit.covers(schedule.owner, metadata.load(schedule.stored_metadata))


async def ask_to_create(node: Node, given: Json, **value: object) -> Deed:
    """Ask about a new schedule. The deed has its metadata as the handler has left it."""
    creation = Deed("create", metadata=given, resource="crons")
    if not (await creation.ask(node, **value)).covers(node.user_id, creation.metadata):
        message = "With that metadata, the schedule would not pass the project's `auth`."
        raise Refusal(403, "forbidden", message)
    return creation
