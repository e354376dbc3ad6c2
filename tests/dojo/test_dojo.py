"""Each feature is played by the stock client against both servers, which must leave it the same.

A feature is a function of a tab. It asserts what the feature is about, on either server.
"""

import json
import sys
import uuid

import pytest

from runwire_protocol.patch import apply
from tests.support.checks import check_agreement
from tests.support.events import roles, select, texts, tool_calls
from tests.support.launch import Launched
from tests.support.postgres import create_database
from tests.support.server import ROOT, Server

GRAPHS = ("chat", "page_tools", "actions", "choose_steps", "show_steps", "writer", "recipe", "trip")
TARGETS = [*(f"{n}=tests.dojo.graphs:{n}" for n in GRAPHS), "legacy=tests.dojo.legacy:legacy"]
# ag-ui-langgraph also sends the graph's messages, and the page's own input, back as state.
NOT_STATE = {"messages", "tools", "copilotkit", "ag-ui"}
STEPS = ["wash", "chop", "fry"]


@pytest.fixture(scope="module")
def servers(postgres, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dojo")
    command = [sys.executable, "-m", "uvicorn", "tests.dojo.reference:app", "--port", "0"]
    with (
        Launched(command, folder, PYTHONPATH=str(ROOT)) as theirs,
        Server(TARGETS, create_database(postgres), folder) as ours,
    ):
        yield ours, theirs


def page_tool(name):
    parameters = {"type": "object", "properties": {"value": {"type": "string"}}}
    return {"name": name, "description": "Runs in the browser.", "parameters": parameters}


def answer_call(tab, result, tools):
    """Do what a page does once it has run the latest call."""
    messages = tab.messages
    call_id = [call["id"] for each in messages for call in each.get("toolCalls", [])][-1]
    answer = {"id": uuid.uuid4().hex, "role": "tool", "toolCallId": call_id, "content": result}
    tab.set(messages=[*messages, answer]).send(tools=tools)


def chat(tab):
    tab.send("my name is Ada").send("recall Ada")
    assert texts(tab.messages)[-1] == "I was told that 1 times."


def context(tab):
    tab.send("recall Lisbon", context=[{"description": "The user's city", "value": "Lisbon"}])
    assert texts(tab.messages)[-1] == "I was told that 1 times."


def reasoning(tab):
    tab.send("think hard").send("thanks")
    assert roles(tab.messages) == ["user", "reasoning", "assistant", "user", "assistant"]
    assert texts(tab.messages)[1:3] == ["Two and two make four.", "Four."]


def multimodal(tab):
    png = {"type": "data", "value": "AAAA", "mimeType": "image/png"}
    link = {"type": "url", "value": "https://pictures.example/a.png"}
    images = [{"type": "image", "source": source} for source in (png, link)]
    tab.send([{"type": "text", "text": "look"}, *images])
    assert texts(tab.messages)[-1].endswith(f"look [image image/png AAAA] [image {link['value']}]")


def backend_tool(tab):
    tab.send('call get_weather {"city": "Oslo"}')
    assert json.loads(texts(tab.messages, "tool")[0]) == {"city": "Oslo", "celsius": 21}


def frontend_tool(tab):
    tools = [page_tool("paint")]
    tab.send('call paint {"value": "blue"}', tools=tools)
    assert roles(tab.messages) == ["user", "assistant"]
    answer_call(tab, "painted", tools)
    assert tool_calls(tab.messages) == [("paint", {"value": "blue"})]
    assert texts(tab.messages)[-1] == "The tool said: painted"


def human_in_the_loop(tab):
    (asked,) = tab.send("cook").interrupts
    assert asked["metadata"]["langgraph"]["raw"] == {"steps": STEPS}
    tab.resume({"keep": ["wash", "fry"]})
    assert texts(tab.messages)[-1] == "You said: wash and fry"


def legacy_interrupt(tab):
    (asked,) = select(tab.send("cook").events, "CUSTOM", name="on_interrupt")
    assert json.loads(asked["value"]) == {"steps": STEPS}
    assert not tab.interrupts
    tab.send(forwarded_props={"command": {"resume": json.dumps({"keep": ["fry"]})}})
    assert texts(tab.messages)[-1] == "You said: fry"


def agentic_generative_ui(tab):
    seen, state = [], {}
    for event in tab.send("cook").events:
        if event["type"] == "STATE_SNAPSHOT":
            state = event["snapshot"]
        elif event["type"] == "STATE_DELTA":
            state = apply(state, event["delta"])
        seen.append(state.get("steps"))
    assert STEPS[:1] in seen
    assert tab.state["steps"] == STEPS


def predictive_state(tab):
    events = tab.send('call write_document {"text": "Once upon a time, in a land far away"}').events
    (told,) = select(events, "CUSTOM", name="PredictState")
    wanted = {"state_key": "document", "tool": "write_document", "tool_argument": "text"}
    assert told["value"] == [wanted]
    assert events.index(told) < events.index(select(events, "TOOL_CALL_ARGS")[0])
    assert tab.state["document"].startswith("Once upon")


def shared_state(tab):
    tab.set(state={"recipe": {"ingredients": ["eggs"]}}).send("improve it")
    assert tab.state["recipe"] == {"ingredients": ["eggs", "salt"]}
    tab.set(state={"recipe": {"ingredients": ["tofu"]}}).send("and now")
    assert texts(tab.messages)[-1] == "You said: tofu, salt"


def subgraphs(tab):
    assert tab.send("plan a trip").interrupts[0]["message"] == "Which flight?"
    assert tab.resume("TAP").interrupts[0]["message"] == "Which hotel?"
    assert tab.resume("Ibis").state["itinerary"] == {"flight": "TAP", "hotel": "Ibis"}
    assert not any("routing" in text for text in texts(tab.messages))


FEATURES = [
    (chat, "chat"),
    (context, "chat"),
    (reasoning, "chat"),
    (multimodal, "chat"),
    (backend_tool, "chat"),
    (frontend_tool, "chat"),
    (frontend_tool, "page_tools"),
    (frontend_tool, "actions"),
    (human_in_the_loop, "choose_steps"),
    (legacy_interrupt, "legacy"),
    (agentic_generative_ui, "show_steps"),
    (predictive_state, "writer"),
    (shared_state, "recipe"),
    (subgraphs, "trip"),
]


def conversation(tab):
    said = [(m["role"], m.get("content") or "", tool_calls([m])) for m in tab.messages]
    state = {key: value for key, value in tab.state.items() if key not in NOT_STATE}
    return {"messages": said, "state": state, "interrupts": tab.interrupts}


@pytest.mark.parametrize(("play", "agent"), FEATURES)
def test_both_servers_leave_the_client_with_the_same_conversation(servers, new_chat, play, agent):
    ours, theirs = servers
    chat = new_chat(agent, ours)
    reference, tab = chat.tab(theirs.url), chat.tab()

    play(reference)
    play(tab)

    assert conversation(tab) == conversation(reference)
    check_agreement(chat, tab)


def test_state_that_the_client_echoes_grows_twice_only_on_the_reference(servers, new_chat):
    chat = new_chat("recipe", servers[0])
    tabs = [chat.tab(server.url).set(state={"recipe": {"ingredients": []}}) for server in servers]

    ours, theirs = (tab.send("once").send("twice").state["changes"] for tab in tabs)

    assert (len(ours), len(theirs)) == (2, 3)
