"""The tap and `once` learn all that they know of a running graph from its callbacks."""

from langchain.agents import create_agent
from langchain.agents.middleware import SummarizationMiddleware
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_config
from langgraph.constants import TAG_NOSTREAM
from langgraph.func import entrypoint, task
from langgraph.types import interrupt

from runwire.engine.internals import callbacks
from runwire.engine.internals.namespaces import task_id_in
from tests.engine.internals.graphs import (
    CALL,
    HELLO,
    THREAD,
    Model,
    Starts,
    double,
    model_calling,
    nothing,
    one_node,
    subgraph,
)


class Tokens(callbacks.StreamingHandler):
    def __init__(self):
        super().__init__()
        self.tokens = []

    def on_llm_new_token(self, token, **_):
        self.tokens += [token] if token else []


async def test_the_stream_handler_makes_an_invoked_model_stream():
    """Without it a reply would come whole, at its end."""
    handler, model = Tokens(), GenericFakeChatModel(messages=iter(["one two"]))

    await model.ainvoke("hello", {"callbacks": [handler]})

    assert handler.tokens == ["one", " ", "two"]


async def test_the_stream_handler_is_called_in_line():
    """The tap must hear of a token before the checkpointer hears of its step."""
    assert Tokens().run_inline


def test_only_a_node_s_own_run_counts_as_the_node():
    """Each such run starts a step in the stream, and forgets the replies of the try before it."""
    namesake, starts = RunnableLambda(nothing, name="node"), Starts()
    sequence = RunnableLambda(nothing, name="first") | RunnableLambda(nothing, name="second")

    one_node(lambda state: namesake.invoke(state) | sequence.invoke(state)).invoke(
        {"notes": []}, starts.config
    )

    nodes = [r for r in starts.chains if callbacks.is_node_run(r["name"], r["tags"], r["metadata"])]
    assert [run["name"] for run in starts.chains].count("node") == 2
    assert [run["parent_run_id"] for run in nodes] == [starts.chains[0]["run_id"]]


def test_code_finds_the_id_of_its_own_run_in_its_config():
    """By it `interrupt()`, `once` and `report_progress` are matched to the tool that calls them."""
    found, starts = [], Starts()

    @tool
    def look() -> str:
        """Note the run."""
        found.append(callbacks.current_run_id(get_config()))
        return ""

    def node(_):
        found.append(callbacks.current_run_id(get_config()))
        return {"notes": [look.invoke({})]}

    one_node(node).invoke({"notes": []}, starts.config)

    (node_run,) = [run for run in starts.chains if run["name"] == "node"]
    assert found == [node_run["run_id"], starts.tools[0]["run_id"]]


def test_a_task_s_first_run_is_given_the_very_state_that_its_node_gets():
    """`once` leaves that object out of a call's fingerprint."""
    given, starts = [], Starts()

    def node(state):
        given.append(state)

    one_node(node).invoke({"notes": []}, starts.config)

    assert next(run for run in starts.chains if run["name"] == "node")["inputs"] is given[0]


def test_a_tool_node_names_its_call_in_all_that_the_tool_runs():
    """A lane, an approval and an idempotency key each belong to that call."""
    starts = Starts()

    @tool("double")
    def delegate(number: int) -> int:
        """Run a graph and another tool."""
        subgraph(nothing).invoke({"notes": []})
        return double.invoke({"number": number})

    create_agent(model_calling(CALL), [delegate]).invoke(HELLO, starts.config)

    inner = [run for run in starts.chains if run["name"] == "inner"]
    named = [callbacks.tool_node_call_id(run["metadata"]) for run in [*starts.tools, *inner]]
    assert named == ["call"] * 3
    assert [run["tool_call_id"] for run in starts.tools] == ["call", None]
    assert starts.tools[0]["inputs"] == CALL["args"]


def test_a_tool_that_a_node_runs_by_hand_has_no_such_name():
    """Such a tool is known by its input, since its call may be made again under a new id."""
    starts = Starts()

    one_node(lambda _: {"notes": [double.invoke(CALL).text]}).invoke({"notes": []}, starts.config)

    (run,) = starts.tools
    assert (callbacks.tool_node_call_id(run["metadata"]), run["tool_call_id"]) == (None, "call")


def test_the_nodes_of_a_named_agent_carry_its_name():
    """A subagent's lane is named after it."""
    starts = Starts()

    create_agent(model_calling(), name="researcher").invoke(HELLO, starts.config)

    (node,) = [run for run in starts.chains if run["name"] == "model"]
    assert callbacks.agent_name(node["metadata"]) == "researcher"


def test_middleware_marks_the_model_calls_that_it_makes_for_itself():
    """A summary of the history would otherwise be shown as a reply."""
    starts = Starts()
    summarising = SummarizationMiddleware(
        model_calling(), trigger=("messages", 2), keep=("messages", 1)
    )
    history = [("user", "One"), ("ai", "Two"), ("user", "Three")]

    create_agent(model_calling(), middleware=[summarising]).invoke(
        {"messages": history}, starts.config
    )

    marks = [callbacks.is_middlewares_own_call(run["metadata"]) for run in starts.models]
    assert marks == [TAG_NOSTREAM in run["tags"] for run in starts.models] == [True, False]


def test_a_model_s_run_names_its_provider_and_itself():
    """A run's usage is added up by these."""

    class ChatAcme(Model):
        model: str = "acme-large"

    starts = Starts()

    ChatAcme(responses=[AIMessage("Hi")]).invoke("Hello", starts.config)

    assert callbacks.model_name(starts.models[0]["metadata"]) == ("acme", "acme-large")


def test_a_pause_is_an_error_that_carries_its_interrupts():
    """It is the only report of which tool or `@task` has asked."""
    starts = Starts()
    graph = one_node(lambda _: interrupt("Well?"))

    graph.invoke({"notes": []}, starts.config)

    assert tuple(callbacks.interrupts_in(starts.errors[0])) == graph.get_state(THREAD).interrupts
    assert callbacks.interrupts_in(ValueError("No.")) == ()


async def test_the_pause_of_a_task_is_an_error_of_the_run_that_asked():
    """The stream reports it only as its caller's, whose answers are counted apart."""
    asked_in, failed_in = [], []

    class Errors(Starts):
        def on_chain_error(self, error, *, run_id, **_):
            if callbacks.interrupts_in(error):
                failed_in.append(run_id)

    @task
    async def ask():
        asked_in.append(callbacks.current_run_id(get_config()))
        return interrupt("Well?")

    @entrypoint(InMemorySaver())
    async def caller(_):
        return await ask()

    await caller.ainvoke("input", Errors().config)

    assert failed_in[:1] == asked_in


async def test_an_error_handlers_run_names_the_task_that_failed():
    """The stream tells of no such task, so its reply would belong to none."""
    starts = Starts()

    await one_node(lambda _: 1 / 0, error_handler=nothing).ainvoke({"notes": []}, starts.config)

    runs = [r for r in starts.chains if callbacks.is_node_run(r["name"], r["tags"], r["metadata"])]
    failed, handler = (run["metadata"] for run in runs[-2:])
    assert callbacks.task_handled_by(failed) is None
    assert callbacks.task_handled_by(handler) == task_id_in(failed) != task_id_in(handler)


def test_a_call_for_structured_output_says_so():
    """Such a call is not streamed to clients."""

    class Binding(Model):
        def bind_tools(self, tools, **options):
            return self.bind(**options)

    starts, model = Starts(), Binding(responses=[AIMessage("")])
    in_json = {"response_format": {"type": "json_object"}}
    schema = {"title": "Route", "description": "Where to.", "type": "object", "properties": {}}
    calls = [model.with_structured_output(schema), model.bind(**in_json)]
    calls += [model, model.bind(response_format={"type": "text"}), model.bind(**in_json, tools=[1])]

    for one in calls:
        one.invoke("hello", starts.config)

    asks = [callbacks.asks_for_structured_output(run) for run in starts.models]
    assert asks == [True, True, False, False, False]
