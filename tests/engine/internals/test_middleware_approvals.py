"""The questions and answers of `HumanInTheLoopMiddleware`.

The protocol, which imports no LangChain, recognises these questions and writes these answers. If a
shape changes, approvals show as plain questions, or a person's decision fails the run.
"""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from tests.engine.internals.graphs import CALL, HELLO, THREAD, double, model_calling

OTHER = CALL | {"id": "other", "args": {"number": 3}}
EVERY_DECISION = ["approve", "edit", "reject", "respond"]


def paused(mode, *calls, **review):
    review = {"allowed_decisions": EVERY_DECISION, "description": "Double it?"} | review
    approval = HumanInTheLoopMiddleware({"double": review}, interrupt_mode=mode)
    agent = create_agent(
        model_calling(*calls), [double], middleware=[approval], checkpointer=InMemorySaver()
    )
    agent.invoke(HELLO, THREAD)
    return agent, agent.get_state(THREAD).interrupts


def results_after(agent, answer):
    messages = agent.invoke(Command(resume=answer), THREAD)["messages"]
    return {message.tool_call_id: message for message in messages if message.type == "tool"}


def test_a_batch_asks_once_about_all_calls_in_their_order():
    schema = {"type": "object", "properties": {"number": {"type": "integer"}}}

    _, (asked,) = paused("batched", CALL, OTHER, args_schema=schema)

    actions, reviews = asked.value["action_requests"], asked.value["review_configs"]
    assert [(one["name"], one["args"], one["description"]) for one in actions] == [
        ("double", {"number": 2}, "Double it?"),
        ("double", {"number": 3}, "Double it?"),
    ]
    assert [one["allowed_decisions"] for one in reviews] == [EVERY_DECISION] * 2
    assert [one.get("args_schema", schema) for one in reviews] == [schema] * 2


def test_a_batch_takes_its_decisions_in_the_same_order():
    agent, _ = paused("batched", CALL, OTHER)

    results = results_after(agent, {"decisions": [{"type": "reject"}, {"type": "approve"}]})

    assert (results["call"].status, results["other"].text) == ("error", "6")


@pytest.mark.parametrize("allowed", [["approve"], ["approve", "reject"], EVERY_DECISION])
def test_a_question_about_one_call_names_it_and_has_the_decisions_in_its_schema(allowed):
    _, (asked,) = paused("per_call", CALL, allowed_decisions=allowed)

    question = {"type": "tool_approval", "tool_call_id": "call", "description": "Double it?"}
    assert asked.value.items() >= (question | {"name": "double", "args": {"number": 2}}).items()
    models = [asked.response_schema, *asked.response_schema.get("$defs", {}).values()]
    offered = {model.get("properties", {}).get("type", {}).get("const") for model in models}
    assert offered - {None} == set(allowed)


@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize(
    ("decision", "status", "text"),
    [
        ({"type": "approve"}, "success", "4"),
        (
            {"type": "edit", "edited_action": {"name": "double", "args": {"number": 50}}},
            "success",
            "100",
        ),
        ({"type": "reject"}, "error", ""),
        ({"type": "reject", "message": "Not today."}, "error", "Not today."),
        ({"type": "respond", "message": "It is five."}, "success", "It is five."),
    ],
)
def test_each_decision_does_what_it_says(mode, decision, status, text):
    agent, _ = paused(mode, CALL)

    result = results_after(agent, {"decisions": [decision]} if mode == "batched" else decision)[
        "call"
    ]

    assert result.status == status and text in result.text
