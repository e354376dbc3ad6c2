"""What the hooks tell a run, and ask of it. The run puts its `Listener` in the graph's config."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from types import FrameType
from typing import Any, NamedTuple, Protocol

from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.pregel._loop import PregelLoop
from langgraph.store.base import BaseStore
from pydantic import TypeAdapter

from runwire.engine.internals import namespaces, triggers
from runwire.engine.internals.structure import Graph, declared_tools
from runwire.engine.internals.unstored import GraphCall

CONFIG_KEY = "__runwire_listener"
"""LangGraph copies `configurable` values into checkpoints, unless their key starts with `__`."""


class InterruptCall(NamedTuple):
    """One call of `interrupt()`."""

    question: Any
    validator: TypeAdapter[Any] | None
    """What LangGraph will check the answer with."""
    attempt: object
    """The same for all calls of a task, until the task is tried again."""
    answers: list[Any]
    """`interrupt()` returns the item at the index that the listener gives, or pauses if none."""
    schema: Any = None
    """Its `response_schema`."""


class Step:
    """The next step of a graph or a subgraph. It is valid only during the call that gets it."""

    def __init__(self, loop: PregelLoop, caller: FrameType) -> None:
        self._loop, self._caller = loop, caller

    @property
    def namespace(self) -> str:
        return namespaces.join(self._loop.checkpoint_ns)

    @property
    def checkpoint_id(self) -> str:
        """That of the checkpoint at which the step starts."""
        return self._loop.checkpoint["id"]

    @property
    def is_saved(self) -> bool:
        return self._loop.checkpointer is not None

    @property
    def is_at_fork(self) -> bool:
        return self._loop.checkpoint_metadata.get("source") == "fork"

    @property
    def keys(self) -> str | list[str]:
        """The channel, or the channels, that its graph streams as `values` and `updates`."""
        keys = self._loop.output_keys
        return keys if isinstance(keys, str) else list(keys)

    @property
    def nodes(self) -> list[str]:
        """The node of each of its tasks. These are known once the step has begun."""
        return [task.name for task in self._loop.tasks.values()]

    @property
    def tools(self) -> dict[str, BaseTool]:
        """Those of its graph's `ToolNode`s, by name."""
        return dict(declared_tools(self._loop))

    @property
    def given_store(self) -> BaseStore | None:
        """The store that its nodes get. A subgraph inherits that from the graph around it."""
        return self._loop.store

    @property
    def compiled_store(self) -> object:
        """The store that its own graph was compiled with."""
        # The loop does not know its graph, but it is a method of the graph that drives the loop.
        graph = self._caller.f_locals.get("self")
        return getattr(graph, "store", None)

    def graph_call(self) -> GraphCall:
        """Give the call of the graph that takes the step. Unlike the step, it stays valid."""
        return GraphCall(self._loop)

    def ignore_drains(self) -> None:
        """Have its graph run to its end, though the graph around it is asked to rest."""
        self._loop.control = None

    def missing_nodes(self) -> Iterator[str]:
        """Yield the nodes that the checkpoint is due to run, and that the graph no longer has."""
        loop = self._loop
        written = [(channel, value) for _, channel, value in loop.checkpoint_pending_writes]
        stored = [*loop.checkpoint["channel_values"].items(), *written]
        return triggers.missing_nodes(stored, loop.nodes, loop.channels)


class CallRunner(Protocol):
    """Stands around each call of a `ToolNode`. It calls `make`, or gives an output of its own."""

    def run(
        self, call: Mapping[str, Any], config: Mapping[str, Any], make: Callable[[], Any]
    ) -> Any: ...

    async def arun(
        self, call: Mapping[str, Any], config: Mapping[str, Any], make: Callable[[], Awaitable[Any]]
    ) -> Any: ...


class ModelInput(Protocol):
    """What one call of a model is to be given."""

    @property
    def messages(self) -> list[BaseMessage]: ...

    def try_again(self, error: Exception) -> bool:
        """The call has failed. Tell whether to make it again, with what `messages` are now."""

    def note_taken(self) -> None:
        """The model has taken `messages`."""


class Listener(Protocol):
    """It is called in the thread of the graph's own code."""

    @property
    def finished_calls(self) -> CallRunner: ...

    def answer_index(self, interrupt_call: InterruptCall) -> int | None:
        """Choose among the call's `answers`, or give `None` to leave the choice to LangGraph."""

    def model_input(self, model: str, messages: list[BaseMessage]) -> ModelInput | None:
        """Give `None` to leave the call as it is."""

    def state_reader(
        self, graph: Graph, config: RunnableConfig, usual: object
    ) -> BaseCheckpointSaver[Any] | None:
        """Give `None` to have the graph look in its `usual` checkpointer, if it has one."""

    def sound_reply(self, reply: AIMessageChunk) -> AIMessageChunk:
        """Give what is to stand for the sum of all of a reply's chunks."""

    def before_step(self, step: Step) -> None:
        """The graph is about to see whether there is another step. A drain still stops it."""

    def step_began(self, step: Step) -> None:
        """The step has tasks, and none of them has started."""

    def no_try_follows(self, task_id: str) -> None:
        """If the task fails, or has failed, there is no retry and no error handler."""

    def task_cached(self, config: Mapping[str, Any], writes: list[tuple[str, Any]]) -> None:
        """The task with this config will not run, since the graph's cache has its writes."""


def listener_in(config: Mapping[str, Any]) -> Listener | None:
    listener: Listener | None = config.get("configurable", {}).get(CONFIG_KEY)
    return listener
