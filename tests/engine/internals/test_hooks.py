"""What `engine/hooks.py` relies on. A failure here after an upgrade names what moved."""

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, interrupt

from runwire.engine.internals import hooks
from runwire.engine.tools.finished_calls import FinishedCalls

hooks.install()


class Listener:
    def __init__(self, answer=None):
        self.answer, self.asked, self.steps, self.stored = answer, [], [], []
        self.finished_calls = FinishedCalls(self.stored.append)

    def answer_index(self, asking):
        self.asked.append(asking)
        if self.answer is None:
            return None
        asking.answers.append(self.answer)
        return len(asking.answers) - 1

    def before_step(self, loop):
        self.steps.append("before")

    def step_began(self, loop):
        self.steps.append([task.name for task in loop.tasks.values()])

    @property
    def config(self):
        return {"configurable": {"thread_id": "thread", hooks.CONFIG_KEY: self}}


@tool
def double(number: int) -> int:
    """Double a number."""
    return 2 * number


CALL = {"id": "call", "name": "double", "args": {"number": 2}, "type": "tool_call"}


def one_node(node):
    builder = StateGraph(MessagesState).add_node("node", node).add_edge(START, "node")
    return builder.compile(InMemorySaver())


def ask(state):
    return {"messages": [interrupt("Well?", response_schema=str)]}


async def run(runnable, way, given, config):
    return (
        await runnable.ainvoke(given, config) if way == "async" else runnable.invoke(given, config)
    )


def test_a_listener_hears_a_question_with_its_validator_and_chooses_the_answer():
    listener = Listener("yes")

    result = one_node(ask).invoke({"messages": []}, listener.config)

    (asking,) = listener.asked
    assert (asking.question, asking.validator.json_schema()) == ("Well?", {"type": "string"})
    assert result["messages"][-1].text == "yes"


def test_a_graph_with_no_listener_asks_as_ever():
    graph, config = one_node(ask), {"configurable": {"thread_id": "thread"}}

    assert graph.invoke({"messages": []}, config)["__interrupt__"][0].value == "Well?"
    assert graph.invoke(Command(resume="yes"), config)["messages"][-1].text == "yes"


@pytest.mark.parametrize("way", ["async", "sync"])
async def test_a_listener_hears_each_step_and_each_call_of_a_tool_node(way):
    listener = Listener()
    asked = {"messages": [AIMessage("", tool_calls=[CALL])]}

    await run(one_node(ToolNode([double])), way, asked, listener.config)

    assert listener.steps == ["before", ["__start__"], "before", ["node"], "before"]
    assert [call.output.text for call in listener.stored] == ["4"]


@pytest.mark.parametrize("way", ["async", "sync"])
async def test_a_callback_can_skip_a_tool(way):
    class Skipping(BaseCallbackHandler):
        run_inline = True

        def on_tool_start(self, *_, **__):
            raise hooks.SkipCall("No.")

    result = await run(double, way, CALL, {"callbacks": [Skipping()]})

    assert (result.text, result.status, result.tool_call_id) == ("No.", "error", "call")
