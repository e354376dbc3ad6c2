"""The fields of a run's body that direct the graph: its checkpoint, command and breakpoints."""

from typing import Any

from runwire.dialects.langgraph.errors import Body
from runwire.dialects.langgraph.threads.states import CheckpointPlace
from runwire.runs.control.directions import Directions
from runwire_protocol.directions import Breakpoints, Nodes, SendTo
from runwire_protocol.values import Json


class SendBody(Body):
    node: str
    input: Any = None
    args: Any = None
    """What LangGraph's own `Send` calls the input in JS."""
    lg_name: str | None = None


class RunCommand(Body):
    resume: Any = None
    update: Json | list[tuple[str, Any]] | None = None
    goto: str | SendBody | list[str | SendBody] | None = None


def directions_of(
    command: RunCommand, checkpoint: CheckpointPlace, checkpoint_id: str | None, configurable: Json
) -> Directions:
    """A client has three ways to name a checkpoint."""
    # One that has a namespace is that of a graph which calls this one.
    own = {} if configurable.get("checkpoint_ns") else configurable
    configured = CheckpointPlace.parse({"checkpoint_id": own.get("checkpoint_id")})
    update, goto = command.update or [], command.goto or []
    return Directions(
        checkpoint.checkpoint_id or checkpoint_id or configured.checkpoint_id,
        [*update.items()] if isinstance(update, dict) else update,
        [_target(one) for one in (goto if isinstance(goto, list) else [goto])],
        checkpoint.checkpoint_ns,
    )


def _target(given: str | SendBody) -> str | SendTo:
    if isinstance(given, str):
        return given
    return SendTo(node=given.node, input=given.args if given.input is None else given.input)


def breakpoints_of(before: Nodes | None, after: Nodes | None) -> Breakpoints | None:
    return Breakpoints(before=before or [], after=after or []) if before or after else None
