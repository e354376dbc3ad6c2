"""The transcript's rule: what enters the conversation, and streamed text that a node keeps."""

import uuid
from pathlib import Path

import pytest
from langgraph.pregel import Pregel

from runwire import Agent
from tests.engine.translation import rule_graphs
from tests.engine.translation.rule_graphs import CHARGED, SORRY
from tests.support.checks import check_agreement, check_thread
from tests.support.events import ids, marks, outcome, roles, texts
from tests.support.script import echo, fail, script
from tests.support.waiting import wait_until

REPLIES = {
    "handled": [SORRY],
    "handled_aloud": [SORRY],
    "handled_subgraph": [SORRY],
    "handled_inside": [SORRY],
    "handled_branch": [SORRY],
    "caught": [SORRY],
    "retried": ["Try 2."],
    "retried_subgraph": ["Try 2."],
    "retried_branch": ["Try 2."],
    "retried_call": ["Try 2."],
    "retried_forgetful": ["Try 2."],
    "retried_late": ["Try 2."],
    "kept": [echo("hi")],
    "kept_with_more": [echo("hi")],
    "kept_inside": [echo("hi")],
    "kept_in_branch": [echo("hi")],
    "kept_held": [echo("hi")],
    "kept_in_place": [echo("hi")],
    "kept_by_function": [echo("hi")],
    "kept_as_chat_message": [echo("hi")],
    "kept_as_colleague": [echo("hi")],
    "published": [echo("hi")],
    "published_by_caller": [echo("hi")],
    "signing_off": [echo("hi"), "Bye."],
    "kept_for_parent": [echo("hi")],
    "kept_in_dict": [echo("hi")],
    "published_with_more": [echo("hi (checked)")],
    "published_at_once": [echo("hi (checked)")],
    "moderated": [SORRY],
    "exemplified": [echo("hi")],
    "graded": [],
    "hidden": [],
    "private": [],
    "dropped": [],
    "summarised": [],
}


@pytest.fixture(scope="module")
def server(shared_server):
    file = Path(rule_graphs.__file__)
    names = [
        name
        for name, value in vars(rule_graphs).items()
        if isinstance(value, Pregel | Agent) and not name.startswith("_")
    ]
    with shared_server([f"{file}:{name}" for name in names], "rule") as server:
        yield server


@pytest.mark.parametrize(("agent", "replies"), REPLIES.items())
def test_the_transcript_has_what_the_graph_kept_and_no_more(new_chat, server, agent, replies):
    chat = new_chat(agent, server)

    tab = chat.tab().send("hi")

    assert outcome(tab.events) == "success"
    assert texts(tab.messages) == ["hi", *replies]
    assert roles(tab.messages) == ["user", *["assistant"] * len(replies)]
    check_agreement(chat, tab)


@pytest.mark.parametrize("agent", ["kept", "kept_by_function", "published"])
def test_the_same_kept_text_shows_in_each_turn(new_chat, server, agent):
    tab = new_chat(agent, server).tab().send("hi").send("hi").send("hi")

    assert texts(tab.messages) == ["hi", echo("hi")] * 3


def test_a_graph_with_no_conversation_shows_only_the_text_that_it_keeps(new_chat, server):
    chat = new_chat("job", server)

    chat.post(chat.body(state={"question": "hi"})).finish()

    assert texts(check_agreement(chat).messages) == [echo("hi")]


@pytest.mark.parametrize(
    "agent", ["cached_node", "cached_subgraph", "cached_inside", "cached_forgetful", "cached_model"]
)
def test_a_cached_answer_shows_each_time(new_chat, server, agent):
    question, chat, other = uuid.uuid4().hex, new_chat(agent, server), new_chat(agent, server)
    asked = [question, question, "other", "more", question]
    tab = chat.tab()
    for text in asked:
        tab.send(text)

    assert texts(tab.messages) == [text for one in asked for text in (one, echo(one))]
    assert len(set(ids(tab.messages))) == len(tab.messages)
    check_agreement(chat, tab)
    assert texts(other.tab().send(question).messages) == [question, echo(question)]
    assert other.probe.inputs == []


@pytest.mark.parametrize("is_stopped", [False, True])
@pytest.mark.parametrize("agent", ["routed", "routed_in_json", "routed_in_branch"])
def test_structured_output_never_shows_or_enters_the_history(new_chat, server, agent, is_stopped):
    chat = new_chat(agent, server)
    tab = chat.tab().start("hi")
    chat.probe.reached("routing")
    if is_stopped:
        chat.apply("stop")
    chat.probe.open("routing")

    check_thread(chat, tab)

    replies = [] if is_stopped else [echo("hi")]
    assert texts(chat.probe.inputs[-1]) == ["hi", *replies, "one more"]
    assert texts(chat.view()["messages"]) == ["hi", *replies, "one more", echo("one more")]
    assert not any(b"SECRET_" in f.raw or b"TOOL_CALL" in f.raw for f in chat.log())


def answered(chat, text):
    (asked,) = chat.tab().send("hi").interrupts
    chat.apply("resolve", interruptId=asked["id"], status="resolved", payload=text)
    chat.settled()
    return chat.tab().load()


@pytest.mark.parametrize("agent", ["asking", "asking_inside", "asking_called", "asking_function"])
def test_a_users_answer_that_a_node_returns_as_a_message_is_shown(new_chat, server, agent):
    chat = new_chat(agent, server)

    tab = answered(chat, "Paris")

    assert texts(chat.probe.inputs[-1]) == ["hi", "Paris"]
    assert texts(tab.messages) == ["hi", "Paris", echo("Paris")]
    assert (tab.messages[1]["role"], marks(tab.messages[1])) == ("user", {"fromGraph": True})
    check_agreement(chat)
    assert chat.refuse("rewind", messageId=tab.messages[1]["id"])["code"] == "not_rewindable"
    assert outcome(tab.send("next").events) == "interrupt"


def test_kept_text_that_becomes_a_message_after_a_pause_shows_once(new_chat, server):
    tab = answered(new_chat("published_later", server), "yes")

    assert texts(tab.messages) == ["hi", echo("hi")]


def test_a_stop_in_an_error_handler_leaves_nothing_of_the_failed_node(new_chat, server):
    chat = new_chat("handled_slowly", server)
    tab = chat.tab().start("hi")
    tab.until_text(SORRY)
    chat.apply("stop")

    assert texts(check_agreement(chat, tab).messages) == ["hi", SORRY]


def test_a_stop_before_a_retry_leaves_nothing_of_the_failed_attempt(new_chat, server):
    chat = new_chat("retried_slowly", server)
    tab = chat.tab().start("hi")
    wait_until(lambda: chat.probe.values("try"), "the first attempt to fail")
    tab.until("TEXT_MESSAGE_END", metadata={"runwire": {"phase": "final"}})
    chat.apply("stop")

    assert texts(check_agreement(chat, tab).messages) == ["hi"]


@pytest.mark.parametrize("agent", ["failed_beside_slow", "gave_up_beside_slow"])
def test_a_stop_keeps_the_text_of_a_node_that_has_failed_for_good(new_chat, server, agent):
    chat = new_chat(agent, server)
    tab = chat.tab().start("hi")
    tab.until("TEXT_MESSAGE_END")
    chat.probe.open("failed")
    tab.until("TEXT_MESSAGE_CONTENT", delta="Still here.")
    chat.apply("stop")

    assert texts(check_agreement(chat, tab).messages) == ["hi", CHARGED, "Still here."]


def test_a_question_goes_before_the_copy_of_a_reply_that_is_returned_with_it(new_chat, server):
    tab = new_chat("exchanging", server).tab().send("hi")

    assert texts(tab.messages) == ["hi", "Where?", "Here."]


def test_the_prompt_that_a_subgraph_is_given_is_not_the_users(new_chat, server):
    tab = new_chat("briefing", server).tab().send("hi")

    assert texts(tab.messages) == ["hi", echo("BRIEF")]


def test_a_subgraphs_own_user_messages_stay_private(new_chat, server):
    tab = answered(new_chat("asking_privately", server), "Paris")

    assert texts(tab.messages) == ["hi", echo("Paris")]


def test_a_turn_with_such_a_message_can_be_retried_by_a_stock_client(new_chat, server):
    chat = new_chat("asking", server)

    tab = answered(chat, script(fail())).send()

    assert [run["kind"] for run in chat.runs()] == ["turn", "resume", "retry"]
    assert roles(tab.messages) == ["user", "user"]


def test_such_a_message_keeps_its_attachments(new_chat, server):
    chat = new_chat("picturing", server)

    tab = chat.tab().send("hi")

    assert [part["type"] for part in tab.messages[1]["content"]] == ["text", "image"]
    check_agreement(chat, tab)
