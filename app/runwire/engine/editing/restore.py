"""Undoing writes that the state's class refuses.

LangGraph checks a state when a node reads it, and not when one writes it. So a wrong value is
stored, and then fails the first node of every later turn.
"""

import dataclasses
import logging
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from runwire.engine.checkpoints.levels import ABSENT, Level
from runwire.engine.editing.standing import StandingGraph
from runwire.engine.internals.structure import schemas_of
from runwire.engine.messages.convert import to_graph
from runwire_protocol.messages import Message

logger = logging.getLogger(__name__)

MOST_STEPS_BACK = 30
"""A wrong value fails the very next node, so a valid one is near, however long the thread is."""


async def restore_invalid_keys(graph: StandingGraph, entering: Sequence[Message]) -> None:
    """Do so in the root graph, and in each subgraph that keeps its state from turn to turn."""
    for namespace, each in graph.lasting_graphs():
        schema = schemas_of(each).state
        if not (hasattr(schema, "__pydantic_fields__") or hasattr(schema, "__post_init__")):
            continue
        level = await graph.level(namespace)
        if level.saved and (changes := await _valid_values(graph, level, schema, entering)):
            logger.warning("The state's class refuses %s. Using earlier values.", sorted(changes))
            level.assign(changes)
            if not namespace:
                graph.show_state(level.values)


async def _valid_values(
    graph: StandingGraph, level: Level, schema: Any, entering: Sequence[Message]
) -> dict[str, Any]:
    """Give the newest earlier values that make the state valid, for as few keys as will do."""
    if not _refused_keys(schema, level.values):
        return {}
    # The turn's messages are yet to be added, and may be what makes it valid.
    values, conversation = dict(level.values), graph.messages_key(level)
    if isinstance(values.get(conversation), list):
        values[conversation] = [*values[conversation], *map(to_graph, entering)]
    undoable = values.keys() - {conversation}

    def refused_with(changes: Mapping[str, Any]) -> set[str]:
        return _refused_keys(schema, {**values, **changes}) & undoable

    if suspects := sorted(refused_with({})):
        async for earlier in _earlier_values(graph, level):
            changes = {key: earlier.get(key, ABSENT) for key in suspects}
            if refused_with(changes):
                continue
            for key in suspects:
                others = {name: value for name, value in changes.items() if name != key}
                if not refused_with(others):
                    changes = others
            return changes
    return {}


async def _earlier_values(graph: StandingGraph, level: Level) -> AsyncIterator[Mapping[str, Any]]:
    """Yield the newest first, and at last none, which leaves each field to its default."""
    for _ in range(MOST_STEPS_BACK):
        if level.parent_id is None:
            break
        level = await graph.level(level.namespace, level.parent_id)
        yield level.values
    yield {}


def _refused_keys(schema: Any, values: Mapping[str, Any]) -> set[str]:
    """An error that names no field counts against every key."""
    fields = getattr(schema, "__pydantic_fields__", None)
    names = fields if fields is not None else [one.name for one in dataclasses.fields(schema)]
    try:
        schema(**{name: values[name] for name in names if values.get(name, ABSENT) is not ABSENT})
    except ValidationError as error:
        places = [fault["loc"] for fault in error.errors()]
        return {str(place[0]) for place in places} if all(places) else set(values)
    except BaseException:  # A validator may even exit.
        return set(values)
    return set()
