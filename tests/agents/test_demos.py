"""The demo agents, as `runwire serve` gives them to the stock client."""

import pytest

from tests.dojo.test_dojo import answer_call
from tests.support.chat import get_json
from tests.support.checks import check_agreement
from tests.support.events import marks, outcome, roles, select, streamed_text, texts, tool_calls
from tests.support.postgres import create_database
from tests.support.server import Server
from tests.support.terminal import piped


@pytest.fixture(scope="module")
def demos(postgres, tmp_path_factory):
    with Server([], create_database(postgres), tmp_path_factory.mktemp("demos")) as server:
        yield server


def titles(state):
    return [step["title"] for step in state["plan"]]


def test_with_no_graph_named_the_demos_are_served(demos):
    agents = get_json(demos, "/agents")["agents"]
    assert [agent["name"] for agent in agents] == ["support", "planner", "researcher"]


def test_support_pays_the_refund_as_it_was_approved(demos, new_chat):
    chat = new_chat("support", demos)
    tab = chat.tab().send("refund order A1001")
    edited = {"order_id": "A1001", "amount": 20}
    tab.resume({"approved": True, "editedArgs": edited})
    assert tool_calls(tab.messages)[-1] == ("issue_refund", edited)
    assert tab.state == {"refunds": [edited]}
    assert texts(tab.messages)[-1].startswith("Refunded $20.00")
    check_agreement(chat, tab)


def test_support_takes_a_denial_and_a_stop_and_goes_on(demos, new_chat):
    chat = new_chat("support", demos)
    tab = chat.tab().send("refund order A1001").resume({"approved": False, "reason": "too late"})
    assert "denied (too late)" in texts(tab.messages)[-1]
    tab.send("refund order A1002")
    chat.apply("stop")
    tab.load().send("where is order A1003?")
    assert "being packed" in texts(tab.messages)[-1]
    assert not tab.state.get("refunds")
    check_agreement(chat, tab)


def test_support_thinks_names_its_tools_and_reports_their_progress(demos, new_chat):
    tab = new_chat("support", demos).tab().send("refund order A1001")
    assert roles(tab.messages)[:3] == ["user", "reasoning", "assistant"]
    labels = [marks(event)["label"] for event in select(tab.events, "TOOL_CALL_START")]
    assert labels == ["Looking up the order", "Refunding the order"]
    reports = select(tab.resume({"approved": True}).events, "CUSTOM", name="runwire.progress")
    assert [report["value"]["fraction"] for report in reports] == [0.2, 0.7]


@pytest.mark.parametrize(
    ("asked", "kind", "title"),
    [
        ("where is order A1002?", "card", "Order A1002"),
        ("list my orders", "table", "Your orders"),
        ("chart my spending", "chart", "Your spending"),
        ("my lamp is broken", "card", "A problem with an item"),
    ],
)
def test_support_shows_an_artifact(demos, new_chat, asked, kind, title):
    chat = new_chat("support", demos)
    tab = chat.tab().send(asked)
    (shown,) = [message for message in tab.messages if message["role"] == "activity"]
    assert (shown["activityType"], shown["content"]["status"]) == (kind, "ready")
    assert shown["content"]["data"]["title"] == title
    assert bool(select(tab.events, "ACTIVITY_DELTA")) == ("broken" in asked)
    check_agreement(chat, tab)


def test_support_cites_the_pages_that_its_tool_returned(demos, new_chat):
    *_, result, answer = new_chat("support", demos).tab().send("your return policy?").messages
    cited = [(each["title"], each["toolCallId"]) for each in marks(answer)["citations"]]
    assert cited == [("Returns", result["toolCallId"]), ("Shipping", result["toolCallId"])]


def test_supports_hasty_claim_shows_only_if_it_comes_true(demos, new_chat):
    chat = new_chat("support", demos)
    tab = chat.tab()
    refused = streamed_text(tab.send("cancel order A1002").events)
    assert "I've cancelled" not in refused and "its status is on its way" in refused
    assert "I've cancelled order A1003." in streamed_text(tab.send("cancel order A1003").events)
    check_agreement(chat, tab)


def test_support_remembers_across_threads(demos, new_chat):
    new_chat("support", demos).say("remember that I like tea.")
    tab = new_chat("support", demos).tab().send("what do you know about me?")
    assert texts(tab.messages)[-1] == 'You told me: "I like tea".'


def test_support_uses_a_tool_that_the_page_offers(demos, new_chat):
    parameters = {"type": "object", "properties": {"theme": {"type": "string"}}}
    tools = [{"name": "setTheme", "description": "Change the colours.", "parameters": parameters}]
    chat = new_chat("support", demos)
    tab = chat.tab().send("set the theme to dark", tools=tools)
    assert tool_calls(tab.messages) == [("setTheme", {"theme": "dark"})]
    answer_call(tab, "it is dark", tools)
    assert texts(tab.messages)[-2:] == ["it is dark", "Your page answered: it is dark."]
    check_agreement(chat, tab)


def test_the_planner_follows_an_edit_and_a_steer_in_the_same_run(demos, new_chat):
    chat = new_chat("planner", demos)
    tab = chat.tab().start("plan a picnic").until_text("Step 1")
    patch = [
        {"op": "replace", "path": "/plan/3", "value": {"title": "Buy bread"}},
        {"op": "remove", "path": "/plan/2"},
    ]
    chat.offer("steer", message={"id": "steer", "content": "also pack a rug"})
    chat.apply("edit_state", patch=patch)
    tab.until_text("Step 3: Buy bread").finish()
    assert list(tab.state) == ["plan"]
    assert titles(tab.state)[1:] == ["Compare the options", "Buy bread", "pack a rug"]
    assert all(step["done"] for step in tab.state["plan"])
    assert len(chat.runs()) == 1
    check_agreement(chat, tab)


def test_a_stopped_planner_goes_on_with_the_plan_as_it_was_edited(demos, new_chat):
    chat = new_chat("planner", demos)
    tab = chat.tab().start("plan a picnic").until_text("Step 1")
    chat.apply("stop")
    assert outcome(tab.finish().events) == "cancelled"
    for step in ("Buy bread", {"title": 3}):
        chat.refuse("edit_state", patch=[{"op": "add", "path": "/plan/-", "value": step}])
    chat.apply("edit_state", patch=[{"op": "add", "path": "/plan", "value": [{"title": "Rest"}]}])
    tab.load().send("continue")
    assert tab.state["plan"] == [{"title": "Rest", "done": True}]
    check_agreement(chat, tab)


def test_the_planner_gets_through_a_step_with_no_title(demos, new_chat):
    chat = new_chat("planner", demos)
    chat.post(chat.body("continue", state={"plan": [{"name": "Buy bread"}]})).finish()

    assert chat.view()["state"]["plan"] == [{"title": "", "done": True}]


def test_the_researcher_has_a_lane_for_each_question_on_each_turn(demos, new_chat):
    chat = new_chat("researcher", demos)
    tab = chat.tab()
    for topic in ("heat pumps", "tidal power"):
        tab.send(topic)
        assert len(select(tab.events, "SUBAGENT_STARTED")) == len(tab.state["findings"]) == 3
        assert texts(tab.messages)[-1].count(topic) == 3
    assert sum("subagentRunId" in message for message in tab.messages) == 6
    check_agreement(chat, tab)


@pytest.mark.parametrize("agent", ["support", "planner", "researcher"])
def test_a_picture_with_no_words_gets_an_answer(demos, new_chat, agent):
    picture = {
        "type": "image",
        "source": {"type": "data", "value": "AAAA", "mimeType": "image/png"},
    }
    tab = new_chat(agent, demos).tab().send([picture])
    assert outcome(tab.events) == "success"
    assert texts(tab.messages, "assistant")[-1]


@pytest.mark.parametrize("agent", ["support", "planner", "researcher"])
def test_a_run_with_state_and_no_message_gets_an_answer(demos, new_chat, agent):
    chat = new_chat(agent, demos)
    chat.post(chat.body(state={"plan": []})).finish()
    assert [run["status"] for run in chat.runs()] == ["succeeded"]
    assert texts(chat.view()["messages"], "assistant")[-1]


def test_support_takes_a_no_and_a_yes_from_the_terminal(demos, new_chat):
    chat = new_chat("support", demos)
    shown = piped(chat, "refund order A1001", "no too late", "refund order A1003", "yes")
    assert "denied (too late)" in shown and "Refunded $34.90" in shown
    assert chat.view()["state"] == {"refunds": [{"order_id": "A1003", "amount": 34.9}]}


def test_a_regenerated_answer_of_support_refunds_nothing_again(demos, new_chat):
    chat = new_chat("support", demos)
    tab = chat.tab().send("refund $20 of order A1001").resume({"approved": True})
    chat.post(chat.body(tab.messages[0])).finish()
    view = chat.view()
    assert chat.runs()[-1]["kind"] == "regenerate"
    assert texts(view["messages"])[-1].startswith("Refunded $20.00")
    assert view["state"] == {"refunds": [{"order_id": "A1001", "amount": 20}]}
