"""What counts as taking text back, and what is only compaction."""

from pathlib import Path

import pytest

from tests.engine.translation.guardrail_graphs import SECRET
from tests.support.checks import check_agreement
from tests.support.events import outcome, texts
from tests.support.script import echo

BLOCKED, REDACTED = "[This message was blocked.]", "[REDACTED_SECRET]"
TAKEN_BACK = [
    ("refusing", "leak", ["leak", "More?", "Sorry."]),
    ("refusing_inside", "leak", ["leak", "More?", "Sorry."]),
    ("refusing_role", "leak", ["leak", "Sorry."]),
    ("refusing_dict", "leak", ["leak", "Sorry."]),
    ("masking_dict", "leak", ["leak", echo("***")]),
    ("masking", "leak", ["leak", echo("***")]),
    ("masking_held", "leak", ["leak", echo("***")]),
    ("masking_question", f"my {SECRET}", ["my ***", echo("Be brief: my ***.")]),
    ("masking_inside", f"my {SECRET}", ["my ***", echo("my ***")]),
    ("checking", f"my {SECRET} ", [f"my {REDACTED}", echo(f"Be brief: my {REDACTED}.")]),
    ("undoing", "leak", ["leak", "Sorry."]),
    ("undoing_silently", "leak", ["leak"]),
    ("blocking", f"my {SECRET}", [BLOCKED]),
    ("blocking_reply", "leak", ["leak", BLOCKED]),
]
KEPT = {
    "prompting": [echo("Be brief: hi.")],
    "prompting_anew": [echo("Be brief: hi.")],
    "shortening": [echo("short"), "More?"],
    "shortening_earlier": [echo("hi ")],
    "keeping_ends": [echo("hi "), "More?"],
    "trimming_as_it_answers": [echo("hi "), "More?", echo("last")],
    "rewriting": [echo("What is the weather?")],
    "clearing": [echo("hi "), "More?"],
    "remembering": [echo("hi ")],
    "summarising": [echo("hi "), "More?"],
}
AFTER_PAUSE = {"refusing_after_pause": "Sorry.", "masking_after_pause": echo("***")}
OTHERS = ["masking_later", "masking_copy_later", "masking_then_waiting", "masking_key"]


@pytest.fixture(scope="module")
def guarding(shared_server):
    file, names = Path(__file__).with_name("guardrail_graphs.py"), {row[0] for row in TAKEN_BACK}
    graphs = [f"{file}:{name}" for name in (*names, *KEPT, *AFTER_PAUSE, *OTHERS)]
    with shared_server(graphs, "guards") as server:
        yield server


def served(chat):
    return str([chat.view(), chat.runs(), chat.get("/log"), [frame.raw for frame in chat.log()]])


def in_both_turns():
    """Only the removal of a whole turn is judged by what came before it."""
    for row in TAKEN_BACK:
        yield (*row, 1)
        yield pytest.param(*row, 0, marks=() if "undoing" in row[0] else pytest.mark.thorough)


@pytest.mark.parametrize(("agent", "said", "left", "earlier_turns"), list(in_both_turns()))
def test_what_is_taken_back_is_served_nowhere(new_chat, guarding, agent, said, left, earlier_turns):
    chat = new_chat(agent, guarding)
    tab = chat.tab()
    earlier = texts(tab.send("hello").messages) if earlier_turns else []

    tab.send(said)

    assert texts(tab.messages) == [*earlier, *left]
    assert SECRET not in served(chat)
    check_agreement(chat, tab)
    assert outcome(tab.send("next").events) == "success"
    assert SECRET not in served(chat)


@pytest.mark.parametrize(("agent", "left"), AFTER_PAUSE.items())
def test_the_copy_of_a_reply_is_taken_back_after_a_pause(new_chat, guarding, agent, left):
    chat = new_chat(agent, guarding)
    tab = chat.tab().send("leak")

    tab.resume("no")

    assert texts(check_agreement(chat, tab).messages) == ["leak", left]
    assert SECRET not in served(chat)


def test_held_text_is_sent_as_a_guardrail_left_it_in_its_key(new_chat, guarding):
    tab = new_chat("masking_key", guarding).tab().send("leak")

    assert texts(tab.messages) == ["leak", "Sorry."]
    assert not any(SECRET in str(event) for event in tab.events if "TEXT" in event["type"])


def test_a_subgraphs_redaction_outlasts_a_stop(new_chat, guarding):
    chat = new_chat("masking_then_waiting", guarding)
    tab = chat.tab().start(f"my {SECRET}")
    chat.probe.reached("wait")
    chat.apply("stop")

    chat.probe.open()
    tab.finish().send("next")

    assert texts(chat.probe.inputs[-1])[:2] == ["my ***", echo("my ***")]
    assert SECRET not in served(chat)


@pytest.mark.parametrize("agent", ["masking_later", "masking_copy_later"])
def test_a_graph_can_ask_to_redact_an_earlier_turn(new_chat, guarding, agent):
    chat = new_chat(agent, guarding)

    tab = chat.tab().send(f"my {SECRET}").send("two").send("three").send("forget it")

    assert texts(tab.messages)[:2] == ["my ***", echo("my ***")]
    assert SECRET not in served(chat)
    check_agreement(chat, tab)


def test_a_retry_of_a_blocked_message_is_blocked_again(new_chat, guarding):
    chat = new_chat("blocking", guarding)
    tab = chat.tab().send(f"my {SECRET}").send()

    assert (outcome(tab.events), texts(tab.messages)) == ("error", [BLOCKED])
    assert chat.probe.inputs == []
    assert SECRET not in served(chat)


@pytest.mark.parametrize(("agent", "replies"), KEPT.items())
def test_compaction_and_prompts_leave_the_user_every_message(new_chat, guarding, agent, replies):
    chat = new_chat(agent, guarding)

    tab = chat.tab().send("hi ").send("hi ")

    assert texts(tab.messages) == ["hi ", *replies] * 2
    check_agreement(chat, tab)
