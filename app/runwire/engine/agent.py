"""A graph as the user gave it, with the options that say how to serve it."""

from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import (
    asynccontextmanager,
)
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.graph import StateGraph
from langgraph.pregel import Pregel

from runwire.engine.claim_gate.gate import ClaimGate
from runwire.engine.conventions import copilotkit
from runwire.engine.factories import Factory
from runwire.engine.graphs import Graph, node_names
from runwire.engine.internals import middleware
from runwire.engine.safeguards import check_made_graph
from runwire.engine.store_config import read_store_config
from runwire.errors import SetupError
from runwire.identity import User

_LISTS = ("read_only", "hidden", "hold", "may_change", "steer_before", "client_context")


@dataclass(frozen=True)
class Artifact:
    """How a tool's work is shown. Its data is the tool's `artifact`, or else its result as JSON.

    Attributes:
        live: The data is the call's arguments instead, shown field by field as they arrive.
    """

    kind: Literal["card", "table", "chart"]
    _: KW_ONLY
    live: bool = False

    def __post_init__(self) -> None:
        if self.kind not in ("card", "table", "chart"):
            raise SetupError(f'An artifact is a "card", a "table" or a "chart", not {self.kind!r}.')


@dataclass
class Agent:
    """A `StateGraph`, a compiled graph or a factory of one, and how to serve it.

    Attributes:
        description: Shown by `GET /agents`.
        messages_key: The state key that holds the conversation, if the graph does not make it
            plain.
        read_only: State keys that clients see but cannot change.
        hidden: State keys that clients neither see nor change.
        full_state: Give signed-in clients of LangGraph's SDK system messages and private keys too.
        import_messages: Take posted messages of every role, not only the user's.
        client_routing: Let a signed-in client of LangGraph's SDK choose what runs next, as with
            `goto` and `as_node`. It can then pass over any node.
        approvers: How many different people must approve an interrupt.
        approval_seconds: How long an interrupt stays open. `None` is for ever.
        answers: What `approve` and `deny` send to an `interrupt()` that declares nothing, as
            `{"approve": "yes", "deny": "no"}`. Or a function that is given the interrupt's value,
            and gives such a dict or `None`.
        may_change: The fields of a question that may differ from those that were approved, such
            as a timestamp. `True` lets any question differ in any way.
        timeout_seconds: How long one run may take. `None` is for ever.
        max_runs: How many of its runs all workers together work on at once. Others wait queued.
        step_budget: After how many steps a run pauses and asks whether to go on, in place of
            `RUNWIRE_STEP_BUDGET`.
        config: A `RunnableConfig` for every run, such as `{"recursion_limit": 50}`.
        context: The graph's runtime context.
        client_context: The keys of the context that a client may set for its run. `True` is all.
        store: Its memory's `index`, `ttl` and `shared` namespaces, as in `langgraph.json`.
        labels: What to show for a tool's calls, by its name, such as "Looking up your orders".
        artifacts: The card, table or chart that shows a tool's work, by its name.
        preambles: Whether text that goes with tool calls is shown. To be suppressed, text must
            wait for the end of its message.
        hold: Keep a message's text back until `after_model` and `after_agent` middleware has
            seen it, or, given a list of nodes, until those have too.
        claims: Keep back text that claims an action until that action has succeeded.
        steer_before: More nodes before which a steer may enter. With `False` none enters a
            running turn, and each is a follow-up.
        suggest_with: The chat model that makes CopilotKit's suggestions, or the name of a node
            that does nothing but call one.
        title_model: The chat model that names a thread after its first message.
        legacy_interrupts: Send interrupts as `on_interrupt` events, as before AG-UI 1.0.
        a2ui: A CopilotKit page draws its A2UI surfaces, even if it has no catalog of its own.
    """

    graph: Any
    _: KW_ONLY
    description: str = ""
    messages_key: str | None = None
    read_only: Collection[str] = ()
    hidden: Collection[str] = ()
    full_state: bool = False
    import_messages: bool = False
    client_routing: bool = False
    approvers: int = 1
    approval_seconds: float | None = None
    answers: Mapping[str, Any] | Callable[[Any], Mapping[str, Any] | None] | None = None
    may_change: bool | Collection[str] = False
    timeout_seconds: float | None = None
    max_runs: int | None = None
    step_budget: int | None = None
    config: Mapping[str, Any] = field(default_factory=dict)
    context: Any = None
    client_context: bool | Collection[str] = False
    store: Mapping[str, Any] = field(default_factory=dict)
    labels: Mapping[str, str] = field(default_factory=dict)
    artifacts: Mapping[str, Artifact] = field(default_factory=dict)
    preambles: Literal["show", "suppress"] = "show"
    hold: bool | Collection[str] = False
    claims: ClaimGate | None = None
    steer_before: Collection[str] | Literal[False] = ()
    suggest_with: Runnable[Any, Any] | str | None = None
    title_model: Runnable[Any, Any] | None = None
    legacy_interrupts: bool = False
    a2ui: bool = False

    def __post_init__(self) -> None:
        self._check_options()
        self.store_config = read_store_config(self.store)
        if isinstance(self.graph, StateGraph):
            self.graph = self.graph.compile()
        elif not isinstance(self.graph, Pregel) and not callable(self.graph):
            raise SetupError(_not_a_graph(self.graph))
        self.factory = None if isinstance(self.graph, Pregel) else Factory(self.graph)
        if not self.factory:
            self._check_named_nodes(self.graph)
            self.store_config.check_applies(self.graph)

    def _check_options(self) -> None:
        for option in _LISTS:
            if isinstance(getattr(self, option), str):
                raise SetupError(f"`{option}` takes a list, not one string.")
        if self.steer_before is not False and not isinstance(self.steer_before, Collection):
            raise SetupError("`steer_before` takes a list of nodes' names, or `False`.")
        if not callable(self.answers):
            _check_answers(self.answers)
        _check_count("step_budget", self.step_budget)
        _check_count("max_runs", self.max_runs)
        if not isinstance(self.suggest_with, Runnable | str | None):
            raise SetupError("`suggest_with` takes a chat model, or the name of a node.")
        if not isinstance(self.title_model, Runnable | None):
            raise SetupError('`title_model` takes a chat model, such as `init_chat_model("...")`.')
        if self.preambles not in ("show", "suppress"):
            raise SetupError('`preambles` is "show" or "suppress".')
        if not all(isinstance(artifact, Artifact) for artifact in self.artifacts.values()):
            raise SetupError('`artifacts` takes values such as `Artifact("table")`.')
        if not isinstance(self.claims, ClaimGate | None):
            raise SetupError("`claims` takes a `ClaimGate()`.")

    def _check_named_nodes(self, graph: Graph) -> None:
        for name in self.steer_before or ():
            if name not in node_names(graph):
                known = ", ".join(sorted(set(node_names(graph))))
                raise SetupError(
                    f"`steer_before` names {name!r}, but the graph has no such node. "
                    f"It has: {known}."
                )

    def takes_from_clients(self, key: str) -> bool:
        allowed = self.client_context
        return key in allowed if isinstance(allowed, Collection) else bool(allowed)

    def shows_full_state(self, user: User | None) -> bool:
        """With no sign-in, a client is the developer's own."""
        return user is None or self.full_state

    def is_guard(self, node: str) -> bool:
        """Tell whether a node is known to do nothing but check the reply before it."""
        named = self.hold if isinstance(self.hold, Collection) else ()
        return middleware.is_after_model(node) or middleware.is_after_agent(node) or node in named

    def may_follow_reply(self, node: str) -> bool:
        """Tell whether a node may run again with the reply before it, being no work of its own."""
        is_copilotkits = middleware.middleware_of(node) == copilotkit.MIDDLEWARE
        ends_turn = middleware.is_after_agent(node) and not is_copilotkits
        return self.is_guard(node) and (bool(self.hold) or not ends_turn)

    def answers_for(self, question: Any) -> Mapping[str, Any] | None:
        """Give what `approve` and `deny` are declared to mean for a question, if anything."""
        declared = self.answers(question) if callable(self.answers) else self.answers
        _check_answers(declared)
        return declared

    @asynccontextmanager
    async def open(
        self, config: RunnableConfig, make_runtime: Callable[[], object]
    ) -> AsyncIterator[Graph]:
        """Give the compiled graph. A factory is called each time."""
        if not self.factory:
            yield self.graph
            return
        async with self.factory.call(config, make_runtime) as given:
            made = given.compile() if isinstance(given, StateGraph) else given
            if not isinstance(made, Pregel):
                raise SetupError(_not_a_graph(made))
            check_made_graph(self.graph, made)
            self._check_named_nodes(made)
            self.store_config.check_applies(made)
            yield made


def _check_count(option: str, count: object) -> None:
    if count is not None and (type(count) is not int or count < 1):
        raise SetupError(f"`{option}` is at least 1, and a whole number.")


def _check_answers(declared: object) -> None:
    if declared is None:
        return
    if not isinstance(declared, Mapping) or declared.keys() != {"approve", "deny"}:
        raise SetupError('`answers` gives a dict such as {"approve": "yes", "deny": "no"}.')


def _not_a_graph(value: object) -> str:
    return (
        f"Found a {type(value).__name__}. Give a StateGraph, a compiled graph "
        "or a function that returns one."
    )
