"""What graphs written for ag-ui-langgraph, CopilotKit or LangGraph's platform rely on."""

import json
import uuid

import pytest

from tests.support.checks import check_agreement, check_thread
from tests.support.events import kinds, marks, outcome, roles, select, texts, tool_calls
from tests.support.script import call, echo, script

TOOLS = [{"name": "paint", "description": "Paint the page.", "parameters": {"type": "object"}}]
# One takes the page's calls out before its tools run, and the other's `ToolNode` refuses them.
each_agent = pytest.mark.parametrize("agent", ["copilot", "chat"])


def answer_paint(tab, content="painted"):
    calls = [c for m in tab.messages for c in m.get("toolCalls", [])]
    (call_id,) = [c["id"] for c in calls if c["function"]["name"] == "paint"]
    result = {"id": uuid.uuid4().hex, "role": "tool", "toolCallId": call_id, "content": content}
    return tab.set([*tab.messages, result]).send(tools=TOOLS)


@each_agent
def test_a_browser_tool_and_a_server_tool_each_run_once(featuring, agent):
    chat = featuring(agent)
    tab = chat.tab().send(script([call("paint"), call("lookup", key="a")]), tools=TOOLS)

    paint, _ = tab.messages[1]["toolCalls"]
    assert tab.events[-1]["outcome"] == {"type": "success", "pendingToolCallIds": [paint["id"]]}
    assert "MESSAGES_SNAPSHOT" not in kinds(tab.events)
    assert texts(answer_paint(tab).messages)[2:] == ["value of a", "painted", "Done."]
    assert chat.probe.tools == [("lookup", {"key": "a"})]
    _, second = chat.probe.inputs
    assert [name for name, _ in tool_calls(second)] == ["paint", "lookup"]
    assert texts(second)[-2:] == ["value of a", "painted"]
    check_thread(chat, tab)


@each_agent
def test_a_pending_browser_call_survives_a_reload_and_is_answered_once(featuring, agent):
    chat = featuring(agent)
    first = chat.tab().send(script(call("paint")), tools=TOOLS)
    second = chat.tab().load()

    assert second.events[-1]["outcome"] == first.events[-1]["outcome"]
    answer_paint(second)
    answer_paint(first, "painted again")
    assert texts(first.messages)[2:] == ["painted", "Done."]
    assert len(chat.runs()) == 2
    check_thread(chat, first, second)


@each_agent
def test_a_new_message_closes_a_browser_call_as_unanswered(featuring, agent):
    chat = featuring(agent)
    tab = chat.tab().send(script(call("paint")), tools=TOOLS).send("never mind", tools=TOOLS)

    assert roles(tab.messages) == ["user", "assistant", "tool", "user", "assistant"]
    assert marks(tab.messages[2]) == {"status": "failed"}
    check_thread(chat, tab)


def test_the_pages_tools_and_context_reach_the_graph_and_not_the_shared_state(featuring):
    chat, context = featuring("paged"), [{"description": "Theme", "value": "dark"}]
    tab = chat.tab().send("hi", tools=TOOLS, context=context, forwarded_props={"count": 7})

    assert chat.probe.values("page") == [[TOOLS, context, {"count": 7}]]
    assert tab.state == {"notes": []}
    copilot = featuring("copilot")
    copilot.tab().send("hi", context=context)
    assert "dark" in copilot.probe.inputs[0][0]["content"]


def test_manual_and_custom_events_go_out(featuring):
    chat = featuring("emitting")
    tab = chat.tab().send("hi")

    customs = [(event["name"], event["value"]) for event in select(tab.events, "CUSTOM")]
    assert customs == [("custom", {"done": 1}), ("custom.runwire.waiting", None), ("tick", [1])]
    patches = [op for event in select(tab.events, "STATE_DELTA") for op in event["delta"]]
    assert [op["value"] for op in patches if op["path"] != "/notes"] == [1, 2]
    assert select(tab.events, "TOOL_CALL_START")[0]["toolCallName"] == "flash"
    assert len(select(tab.events, "TEXT_MESSAGE_START")) == 1
    assert texts(tab.messages) == ["hi", "Stays."]
    check_agreement(chat, tab)


def test_predictive_state_is_announced_and_then_replaced_whole(featuring):
    chat = featuring("predicting")
    tab = chat.tab().send(script(call("store", values={"plan": "go"})))

    order = [kind for kind in kinds(tab.events) if kind in ("CUSTOM", "TOOL_CALL_ARGS")]
    assert order[0] == "CUSTOM" and select(tab.events, "CUSTOM")[0]["name"] == "PredictState"
    assert select(tab.events, "STATE_SNAPSHOT")[-1]["snapshot"]["plan"] == "go"
    check_thread(chat, tab)


def test_the_legacy_interrupt_form_asks_again_after_a_reload_and_counts_once(featuring):
    chat = featuring("legacy")
    tab = chat.tab().send(script(call("ask", questions=[{"n": 1}, "Second?"])))
    reloaded = chat.tab().load()

    for asked in (tab, reloaded):
        assert json.loads(select(asked.events, "CUSTOM")[0]["value"]) == {"n": 1}
        assert "outcome" not in asked.events[-1]
    assert chat.view()["status"] == "interrupted"
    first = {"command": {"resume": '{"ok": true}', "interruptEvent": {"n": 1}}}
    for clicking in (tab, reloaded):
        clicking.send(forwarded_props=first)
    tab.send(forwarded_props={"command": {"resume": "two"}})
    assert chat.probe.tools == [("ask", {"answers": [{"ok": True}, "two"]})]
    check_thread(chat, tab)


def test_the_functional_api_streams_calls_tools_pauses_and_remembers(featuring):
    chat = featuring("functional")
    tab = chat.tab().send(script(["Asking.", call("ask", questions=["Sure?"])], "Good."))

    assert outcome(tab.events) == "interrupt"
    assert texts(tab.resume("yes").messages)[1:] == ["Asking.", "asked", "Good."]
    check_thread(chat, tab)
    assert texts(chat.probe.inputs[-1])[1:] == ["Asking.", "asked", "Good.", "one more"]


def test_the_store_carries_memories_from_thread_to_thread(featuring):
    fact = uuid.uuid4().hex
    featuring("rich").say(script(call("remember", fact=fact)))
    tab = featuring("rich").tab().send(script(call("recall", fact=fact)))

    assert json.loads(tab.messages[2]["content"]) == [
        [[["facts", fact], {"fact": fact}]],
        [["facts", fact]],
    ]
    assert texts(tab.send("hi").messages)[-1] == echo("hi")
