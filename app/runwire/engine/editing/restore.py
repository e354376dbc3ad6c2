"""Undoing writes that a Pydantic state refuses.

LangGraph checks a state when a node reads it, and not when one writes it. So a wrong value is
stored, and then fails the first node of every later turn.
"""

import logging

from runwire.engine.checkpoints.levels import ABSENT
from runwire.engine.editing.standing import StandingGraph

logger = logging.getLogger(__name__)


async def restore_invalid_keys(graph: StandingGraph) -> None:
    """Give each such key the last value that was valid, or else its default."""
    if not graph.rules.validates:
        return
    root = level = await graph.level()
    # The turn's input is yet to be added to the conversation, and may be what makes it valid.
    invalid = graph.rules.invalid_keys(root.values) - {graph.rules.conversation.key}
    if not invalid:
        return
    logger.warning("The state's class refuses %s. Going back to earlier values.", sorted(invalid))
    changes = dict.fromkeys(invalid, ABSENT)
    while invalid and level.parent_id:
        level = await graph.level("", level.parent_id)
        earlier = {key: level.values[key] for key in invalid & level.values.keys()}
        invalid = earlier.keys() & graph.rules.invalid_keys(root.values | earlier)
        changes |= {key: value for key, value in earlier.items() if key not in invalid}
    root.assign(changes)
    graph.show_state(root.values)
