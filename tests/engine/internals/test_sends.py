"""An approver's edit must reach the call that waits in a `Send`, or the old one would be made."""

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, create_react_agent
from langgraph.types import Send

from runwire.engine.internals import sends
from tests.engine.internals.graphs import CALL, HELLO, THREAD, double, model_calling

OTHER = CALL | {"id": "other"}


def by_hand(model, tools, **options):
    builder = StateGraph(MessagesState).add_node("tools", ToolNode(tools))
    builder.add_conditional_edges(START, lambda _: [Send("tools", [CALL, OTHER])])
    return builder.compile(**options)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("make", [create_agent, create_react_agent, by_hand])
def test_a_waiting_call_is_made_with_the_arguments_put_into_its_send(make):
    saver = InMemorySaver()
    graph = make(
        model_calling(CALL, OTHER), [double], checkpointer=saver, interrupt_before=["tools"]
    )
    graph.invoke(HELLO, THREAD)
    saved = saver.get_tuple(THREAD)
    values, versions = saved.checkpoint["channel_values"], saved.checkpoint["channel_versions"]
    waiting = sends.waiting_in(values)

    values[sends.CHANNEL] = [sends.with_arguments(send, "call", {"number": 5}) for send in waiting]
    saver.put(saved.parent_config, saved.checkpoint, saved.metadata, versions)
    messages = graph.invoke(None, THREAD)["messages"]

    assert waiting and all(sends.is_tool_call(send.arg) for send in waiting)
    assert [message.text for message in messages if message.type == "tool"] == ["10", "4"]


@pytest.mark.parametrize("argument", ["text", [], {"id": "call"}, {"type": "order"}])
def test_any_other_argument_is_no_call_and_is_left_alone(argument):
    send = Send("node", argument)

    assert not sends.is_tool_call(argument)
    assert sends.with_arguments(send, "call", {"number": 5}) == send
