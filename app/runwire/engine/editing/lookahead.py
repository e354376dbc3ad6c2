"""Whether a node is about to call a chat model, as far as its code shows without running it."""

import inspect

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable
from langgraph.pregel import Pregel

from runwire.engine.graphs import Graph
from runwire.engine.internals.middleware import is_any_after_hook
from runwire.engine.internals.structure import code_of, wrapped_by

_DEPTH = 5


def calls_model(graph: Graph, node: str) -> bool:
    # What middleware does after an answer is about that answer, and looks for it last.
    return not is_any_after_hook(node) and _reaches_model(code_of(graph, node), _DEPTH)


def _reaches_model(value: object, depth: int) -> bool:
    if isinstance(value, BaseChatModel):
        return True
    return depth > 0 and any(_reaches_model(part, depth - 1) for part in _parts(value))


def _parts(value: object) -> list[object]:
    """A subgraph has step boundaries of its own, so it is not looked into."""
    if isinstance(value, Runnable) and not isinstance(value, Pregel):
        return wrapped_by(value)
    if not inspect.isfunction(value):
        return []
    try:
        names = inspect.getclosurevars(value)
    except ValueError:  # One of its outer variables was never set.
        return []
    return [*names.nonlocals.values(), *names.globals.values()]
