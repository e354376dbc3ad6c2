"""The demo graphs on LangGraph alone, with no server."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from runwire_agents import demo_agents, scripted
from runwire_agents.planner import build_planner
from runwire_agents.researcher import build_researcher
from runwire_agents.scripted.model import call
from runwire_agents.support import build_support

CONFIG = {"configurable": {"thread_id": "t"}}
DEMOS = {
    "support": (build_support, scripted.support_model),
    "planner": (build_planner, scripted.planner_model),
    "researcher": (build_researcher, scripted.researcher_model),
}
IMAGE = {"type": "image", "base64": "AAAA", "mime_type": "image/png"}
ODD_INPUTS = {
    "empty": "",
    "blank": " \n ",
    "greeting": "Hello!",
    "huge": "lorem ipsum " * 100_000,
    "one huge word": "x" * 1_000_000,
    "markup": '{0} %s [bold] "quoted" \\ \x1b[2J \u2028 日本語:',
    "image": [IMAGE],
    "text and image": [{"type": "text", "text": "what is this?"}, IMAGE],
}


def demo(name, replies=None):
    build, model = DEMOS[name]
    if replies is None:
        graph = build(model(token_seconds=0))
    else:
        graph = build(scripted.ScriptedModel(script=lambda _: replies.pop(0), token_seconds=0))
    graph.checkpointer = InMemorySaver()
    return graph


async def say(graph, content, **options):
    return await graph.ainvoke({"messages": [HumanMessage(content)]}, CONFIG, **options)


async def decide(graph, **decision):
    return await graph.ainvoke(Command(resume={"decisions": [decision]}), CONFIG)


async def go_on(graph, **update):
    return await graph.ainvoke(Command(update=update), CONFIG)


def answer(state):
    return state["messages"][-1].text


def asked(state):
    return state["__interrupt__"][0].value["action_requests"][0]["args"]


def titles(state):
    return [step["title"] for step in state["plan"]]


@pytest.mark.parametrize("name", DEMOS)
@pytest.mark.parametrize("content", ODD_INPUTS.values(), ids=ODD_INPUTS)
async def test_any_input_gets_a_short_answer_twice_over(name, content):
    graph = demo(name)
    await say(graph, content)
    state = await say(graph, content)
    assert isinstance(state["messages"][-1], AIMessage)
    assert 0 < len(answer(state)) < 1500
    calls = [each["id"] for m in state["messages"] for each in getattr(m, "tool_calls", [])]
    results = [m.tool_call_id for m in state["messages"] if isinstance(m, ToolMessage)]
    assert calls == results
    assert len(set(calls)) == len(calls)


async def test_streamed_chunks_add_up_to_the_scripts_reply():
    reply = AIMessage("One two\nthree.", tool_calls=[call("a", text="é" * 40), call("b")])
    model = scripted.ScriptedModel(script=lambda _: reply, token_seconds=0)
    first, *rest = [chunk async for chunk in model.astream("hi")]
    whole = sum(rest, first)
    assert first.text == "One"
    assert whole.text == reply.text
    assert [{**each, "type": None} for each in whole.tool_calls] == [
        {**each, "type": None} for each in reply.tool_calls
    ]


async def test_a_refund_is_paid_only_after_approval_and_only_once():
    graph = demo("support")
    paused = await say(graph, "Please refund order a1001")
    assert asked(paused) == {"order_id": "A1001", "amount": 89.0}
    assert not paused.get("refunds")
    assert (await decide(graph, type="approve"))["refunds"] == [asked(paused)]
    assert "Nothing is left" in answer(await say(graph, "refund it again"))


@pytest.mark.parametrize(
    ("amount", "paid", "words"), [(20, 1, "Refunded $20.00"), (500, 0, "at most $89.00")]
)
async def test_the_answer_reports_what_an_edited_refund_did(amount, paid, words):
    graph = demo("support")
    await say(graph, "refund A1001")
    edited = {"name": "issue_refund", "args": {"order_id": "A1001", "amount": amount}}
    state = await decide(graph, type="edit", edited_action=edited)
    assert len(state["refunds"]) == paid
    assert words in answer(state)


async def test_a_denied_refund_is_reported_and_not_asked_again():
    graph = demo("support")
    await say(graph, "refund A1001")
    state = await decide(graph, type="reject", message="too late")
    assert "denied (too late)" in answer(state)
    assert "__interrupt__" not in state
    assert not state["refunds"]


async def test_support_asks_which_order_and_remembers_why():
    graph = demo("support")
    assert "Which one" in answer(await say(graph, "I want my money back"))
    assert asked(await say(graph, "A1003"))["order_id"] == "A1003"


async def test_support_reports_an_unknown_order():
    assert "no order Z9999" in answer(await say(demo("support"), "refund Z9999"))


async def test_support_follows_a_message_that_arrives_after_a_tool():
    graph = demo("support")
    await say(graph, "refund A1001", interrupt_after=["tools"])
    state = await go_on(graph, messages=[HumanMessage("actually I meant A1002")])
    assert asked(state)["order_id"] == "A1002"


async def test_the_planner_finishes_each_step_and_starts_afresh_for_a_new_goal():
    graph = demo("planner")
    assert [step["done"] for step in (await say(graph, "plan a picnic"))["plan"]] == [True] * 4
    assert titles(await say(graph, "move house"))[0] == "Pin down the goal: move house"


async def test_an_edit_during_a_step_is_not_undone_by_that_step():
    graph = demo("planner")
    await say(graph, "plan a picnic", interrupt_after=["update_plan"])
    during = await graph.ainvoke(None, CONFIG, interrupt_after=["work"])
    assert answer(during).startswith("Step 1")
    state = await go_on(graph, plan=[{"title": "Buy bread"}, during["plan"][3]])
    assert titles(state) == ["Buy bread", "Write the checklist"]
    said = [m.text for m in state["messages"] if isinstance(m, AIMessage)]
    assert said[2].startswith("Step 1: Buy bread")
    assert "Compare the options" not in " ".join(said)


async def test_a_step_added_during_the_closing_words_is_done():
    graph = demo("planner")
    state = await say(graph, "plan a picnic", interrupt_after=["work"])
    while state["messages"][-1].tool_calls:
        state = await graph.ainvoke(None, CONFIG, interrupt_after=["work"])
    state = await go_on(graph, plan=[*state["plan"], {"title": "Buy bread"}])
    assert state["plan"][-1] == {"title": "Buy bread", "done": True}


async def test_the_planner_stops_when_its_plan_is_emptied():
    graph = demo("planner")
    await say(graph, "plan a picnic", interrupt_after=["update_plan"])
    assert "empty" in answer(await go_on(graph, plan=[]))


async def test_messages_between_steps_change_the_plan():
    graph = demo("planner")
    await say(graph, "plan a picnic", interrupt_after=["update_plan"])
    steers = [HumanMessage("also buy bread"), HumanMessage("skip step 2")]
    state = await go_on(graph, messages=steers)
    assert titles(state)[1:] == ["Work out time and cost", "Write the checklist", "buy bread"]
    assert all(step["done"] for step in state["plan"])


async def test_the_planner_goes_on_after_a_stop():
    graph = demo("planner")
    before = await say(graph, "plan a picnic", interrupt_after=["update_plan"])
    stopped = [AIMessage("Step 1: Pin"), HumanMessage("continue")]
    state = await graph.ainvoke({"messages": stopped}, CONFIG)
    assert titles(state) == titles(before)
    assert all(step["done"] for step in state["plan"])


async def test_the_planner_survives_the_calls_that_a_real_model_may_make():
    wrong = [call("FinishStep", number=9), call("FinishStep"), call("Search", query="x")]
    replies = [
        AIMessage("", tool_calls=[call("WritePlan", steps=["a", "b"])]),
        AIMessage(
            "", tool_calls=[*wrong, call("DropStep", number=1), call("FinishStep", number=2)]
        ),
        AIMessage("Done."),
    ]
    state = await say(demo("planner", replies), "go")
    assert state["plan"] == [{"title": "b", "done": True}]
    assert [m.status for m in state["messages"][-6:-1]] == ["error"] * 3 + ["success"] * 2


async def test_the_researcher_keeps_only_this_turns_findings():
    graph = demo("researcher")
    await say(graph, "research heat pumps")
    state = await say(graph, "tidal power")
    assert [each["question"] for each in state["findings"]] == state["questions"]
    assert answer(state).count('"tidal power"') == len(state["questions"]) == 3


async def test_the_researcher_heeds_a_message_that_arrives_before_it_sums_up():
    graph = demo("researcher")
    await say(graph, "heat pumps", interrupt_before=["sum_up"])
    assert "in Norway" in answer(await go_on(graph, messages=[HumanMessage("in Norway")]))


async def test_the_researcher_reads_a_real_models_list():
    listed = "Here are the questions:\n\n1. Why?\n2) How?\n- When?\n* Where?\n5. Who?"
    replies = [AIMessage(listed), *(AIMessage("Hard to say.") for _ in range(5))]
    state = await say(demo("researcher", replies), "go")
    assert state["questions"] == ["Why?", "How?", "When?", "Where?"]


def test_the_demos_need_no_model_setting(monkeypatch):
    monkeypatch.delenv("RUNWIRE_MODEL", raising=False)
    assert list(demo_agents()) == list(DEMOS)


@pytest.mark.parametrize(
    ("model", "advice"),
    [("no-such-model", "provider:model"), ("cohere:command-r", "pip install langchain-cohere")],
)
def test_an_unusable_model_is_one_line_that_says_what_to_do(monkeypatch, model, advice):
    monkeypatch.setenv("RUNWIRE_MODEL", model)
    with pytest.raises(SystemExit, match="RUNWIRE_MODEL") as caught:
        demo_agents()
    assert advice in str(caught.value)
    assert "\n" not in str(caught.value)
