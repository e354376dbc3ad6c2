"""Which keys of a graph's state a client may write to directly, and what the graph is given."""

from collections.abc import Sequence
from typing import Any

from langgraph.channels import LastValue
from langgraph.constants import END, START
from langgraph.types import Overwrite

from runwire.engine.context.conversation import is_list_of_messages
from runwire.engine.context.input_types import InputTypes, invalid_input
from runwire.engine.context.state import StateRules, kept_private, managed_keys
from runwire.engine.graphs import Graph, subgraph_at
from runwire.engine.internals.namespaces import node_path
from runwire.engine.internals.streams import overwritten
from runwire.engine.internals.structure import output_keys
from runwire.engine.internals.triggers import schedules_nodes
from runwire.engine.messages import given
from runwire.engine.messages.convert import new_id
from runwire.errors import Refusal

FIRST_NODE, LAST_NODE = START, END


class WriteRules:
    def __init__(self, root: StateRules, graph: Graph | None = None) -> None:
        """`graph` is the subgraph whose state is written, if that is not the root's."""
        graph = graph or root.graph
        self._agent, self._graph = root.agent, graph
        self._state = root if graph is root.graph else StateRules(root.agent, graph)
        self.conversation_key = root.conversation.key_among(graph.channels)
        self.open_keys = {*root.editable, *root.postable, self.conversation_key}
        """Those that a client of any other dialect may set too."""
        self.has_keys = bool(output_keys(graph))
        """An entrypoint, or a state that is one plain value, has none."""

    @classmethod
    def at(cls, root: StateRules, namespace: str) -> "WriteRules | None":
        graph = subgraph_at(root.graph, node_path(namespace))
        return cls(root, graph) if graph else None

    def has_node(self, name: str) -> bool:
        return name in self._graph.nodes

    @property
    def replaces_conversation(self) -> bool:
        return isinstance(self._graph.channels.get(self.conversation_key), LastValue)

    def is_dropped(self, key: str) -> bool:
        """LangGraph drops a key that the state lacks. One that clients never see is such a key."""
        graph = self._graph
        if key not in graph.channels or schedules_nodes(graph, key):
            return True
        unseen = {*self._agent.hidden, *managed_keys(graph), *kept_private(graph)}
        return key in unseen and key != self.conversation_key

    def for_graph(self, writes: Sequence[tuple[str, Any]]) -> list[tuple[str, Any]]:
        """Give JSON as the values that the keys take, or refuse it."""
        return [(key, self._typed(key, value)) for key, value in writes if not self.is_dropped(key)]

    def update_for_graph(self, values: Any) -> Any:
        is_keyed = self.has_keys and isinstance(values, dict)
        return dict(self.for_graph([*values.items()])) if is_keyed else values

    def _typed(self, key: str, value: Any) -> Any:
        if key != self.conversation_key or not is_list_of_messages(self._state.hint_of(key)):
            try:
                return InputTypes(self._state).of_key(key, value)
            except Refusal:
                raise
            except Exception as error:  # The graph's own validators run here.
                raise invalid_input(
                    f"{key}: its type refuses it ({type(error).__name__})."
                ) from None
        if inner := overwritten(value):
            return Overwrite(self._typed(key, inner[0]))
        messages = []
        for place, item in enumerate(given.items_in(value)):
            if (message := given.read(item)) is None:
                form = '{"role": "user", "content": ...}'
                raise invalid_input(f"Message {place} cannot be read: write it as {form}.")
            messages.append(message if message.id else message.model_copy(update={"id": new_id()}))
        return messages
