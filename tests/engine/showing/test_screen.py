"""The rule for what a client is shown, as a table."""

from dataclasses import dataclass
from typing import Annotated, Any

import pytest
from langchain_core.messages import (
    AIMessage,
    ChatMessage,
    HumanMessage,
    RemoveMessage,
    SystemMessage,
    ToolMessage,
)
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Overwrite
from pydantic import Field
from typing_extensions import TypedDict

from runwire import Agent, Artifact, redact
from runwire.engine.context.state import StateRules
from runwire.engine.record.drafts import words_key
from runwire.engine.showing.guarded import Guarded
from runwire.engine.showing.screen import Screen
from runwire.store.taken_back import TakenBack

X = "SECRET"


class Account(TypedDict):
    name: str
    pin: Annotated[str, Field(exclude=True)]


class Output(MessagesState):
    notes: Any
    token: str
    account: Account


class Whole(Output):
    private: str


@dataclass
class Holder:
    held: Any


INNER = StateGraph(Whole).add_node("a", print).add_edge(START, "a").compile()
GRAPH = (
    StateGraph(Whole, output_schema=Output)
    .add_sequence([("inner", INNER), ("calling", lambda _: INNER.invoke({}) and None)])
    .add_edge(START, "inner")
    .compile()
)
CALL = {"id": "c", "name": "pay", "args": {"card": X}}
MASKED_CALL = {"id": "c", "type": "function", "function": {"name": "pay", "arguments": "{}"}}
TRANSCRIPT = [
    {"id": "u", "role": "user", "content": "It is ***"},
    {"id": "a", "role": "assistant", "content": "Fine."},
    {"id": "caller", "role": "assistant", "toolCalls": [MASKED_CALL]},
    {"id": "t", "role": "tool", "toolCallId": "c", "content": "***"},
]
TAKEN = {"u": f"It is {X}", "gone": f"Use {X}", "caller": "", "t": f"Paid {X}"}


def screen(is_full, taken=(), **options):
    rules = StateRules(Agent(GRAPH, hidden=["token"], **options), GRAPH)
    taken_back = [TakenBack(key, words_key(TAKEN[key])) for key in taken]
    return Screen(rules, is_full, Guarded(taken_back, TRANSCRIPT))


@pytest.mark.parametrize("namespace", ["", "inner:1"])
@pytest.mark.parametrize(
    "values",
    [
        {"private": X},
        {"account": {"name": "ann", "pin": X}},
        {"account": Overwrite({"name": "ann", "pin": X})},
        {"messages": [SystemMessage(X)]},
        {"messages": SystemMessage(X)},
        {"messages": ("system", X)},
        {"messages": [RemoveMessage("a"), ("developer", X), "Hi"]},
        {"messages": Overwrite([("system", X)])},
        {"messages": [ChatMessage(X, role="system")]},
        {"messages": [AIMessage("Fine.", id="a", additional_kwargs={"trace": X})]},
        {"messages": [AIMessage("Fine.", id="a", response_metadata={"headers": X}, extra=X)]},
        {"messages": [ToolMessage("***", id="t", tool_call_id="c", name="pay", artifact=X)]},
        {"notes": {"deep": [Holder(SystemMessage(X))]}},
        {"notes": [{"role": "system", "content": [{"type": "text", "text": X}]}]},
        {"notes": [("system", X), ("user", "Hi")]},
        {"notes": SystemMessage(X).to_json()},
    ],
)
def test_only_a_trusted_client_is_shown(values, namespace):
    assert X in str(screen(is_full=True).state(values, namespace))
    assert X not in str(screen(is_full=False).state(values, namespace))


def test_a_graph_that_a_node_calls_shares_no_key_with_the_root():
    shown = [screen(is_full=False).state({"notes": X}, one) for one in ("inner:1", "calling:1")]
    assert shown == [{"notes": X}, {}]


@pytest.mark.parametrize("is_full", [False, True])
@pytest.mark.parametrize(
    "values",
    [
        {"token": X},
        {"messages": [HumanMessage(f"Be brief: It is {X}", id="u")]},
        {"messages": [HumanMessage([{"type": "text", "text": f"It is {X}"}], id="a copy")]},
        {"messages": [redact(HumanMessage("", id="u"), X)]},
        {"messages": [("user", f"It is {X}"), {"role": "assistant", "content": f"Use {X}"}]},
        {"messages": [AIMessage(f"Use {X}", id="gone")]},
        {"messages": [AIMessage("", id="caller", tool_calls=[CALL], additional_kwargs={"raw": X})]},
        {"messages": [ToolMessage(f"Paid {X}!", tool_call_id="c", artifact=X)]},
        {"notes": {"copies": [f"Use {X}", Holder(AIMessage(f"Use {X}"))]}},
    ],
)
def test_no_client_is_shown(values, is_full):
    shown = screen(is_full, taken=TAKEN)
    assert X not in str([shown.state(values), shown.state(values, "a:1"), shown.result(values)])


@pytest.mark.parametrize("option", [{"hold": True}, {"preambles": "suppress"}])
def test_where_text_waits_a_reply_says_only_what_the_transcript_does(option):
    said = [HumanMessage("Hi"), AIMessage(f"Fine. {X}", id="a"), AIMessage(X, id="held")]
    shown = screen(is_full=True, **option).state({"messages": said})["messages"]
    assert [message["content"] for message in shown] == ["Hi", "Fine."]


def test_a_signed_in_client_gets_only_shown_messages_of_a_subgraph_or_a_task():
    said, signed_in = [HumanMessage(X), AIMessage("Fine.")], screen(is_full=False)

    assert len(signed_in.state({"messages": said})["messages"]) == 2
    assert len(signed_in.state({"messages": said}, "inner:1")["messages"]) == 1
    assert [message["content"] for message in signed_in.result(said)] == ["Fine."]
    assert (signed_in.result({"key": X}), screen(is_full=True).result(X)) == (None, X)


def test_what_a_page_needs_stays():
    usage = {"input_tokens": 1, "output_tokens": 2, "total_tokens": 3}
    blocks = [{"type": "reasoning", "reasoning": "Hm."}, {"type": "text", "text": "Fine."}]
    said = [
        AIMessage(blocks, id="a", tool_calls=[CALL], usage_metadata=usage),
        ToolMessage("Done.", tool_call_id="c", name="pay", artifact={"rows": []}),
    ]
    table = [["system", "up"], ["database", "down"]]
    signed_in = screen(is_full=False, artifacts={"pay": Artifact("table")})

    shown = signed_in.state({"messages": said, "notes": table})
    assert shown == {"messages": [message.model_dump() for message in said], "notes": table}


def test_a_value_with_no_json_form_is_shown_all_the_same():
    odd = {"notes": [{1: float("nan")}, 2**70, "\ud800", object()]}
    assert screen(is_full=True).state(odd)["notes"] == [{"1": None}, 2.0**70, "\ufffd", "<object>"]
