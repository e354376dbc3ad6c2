"""A history that is posted without its answer makes the last model call again, and no more."""

import pytest

from tests.support.checks import check_agreement, check_thread
from tests.support.events import ids, outcome, texts
from tests.support.script import call, echo, gate, script

REFUND = script(call("refund", order="a"), "Refunded.")


def regenerate(tab):
    last = max(i for i, message in enumerate(tab.messages) if message["role"] == "user")
    return tab.set(tab.messages[: last + 1]).send()


def did(chat):
    return chat.probe.values("did")


@pytest.mark.parametrize(
    "agent", ["shop", "shop_blocking", "shop_inside", "shop_deep", "created", "created_inside"]
)
def test_the_turns_tools_do_not_run_again(repeating, agent):
    chat = repeating(agent)
    name = "refund_blocking" if agent == "shop_blocking" else "refund"
    tab = chat.tab().send("hello").send(script(call(name, order="a"), "Refunded."))
    *kept, first = ids(tab.messages)

    answers = {first, *(regenerate(tab).messages[-1]["id"] for _ in range(2))}

    assert did(chat) == ["refunded a"]
    assert (len(answers), ids(tab.messages)[:-1]) == (3, kept)
    assert chat.probe.inputs[2:] == [chat.probe.inputs[2]] * 3
    check_thread(chat, tab)
    assert ids(chat.probe.inputs[-1])[:-1] == ids(tab.messages)


def test_an_approved_call_is_neither_asked_about_nor_made_again(repeating):
    chat = repeating("approving")
    tab = chat.tab().send(REFUND).resume({"approved": True})

    regenerate(tab)

    assert (did(chat), tab.interrupts) == (["refunded a"], [])
    assert len(chat.probe.inputs) == 3
    check_thread(chat, tab)


@pytest.mark.parametrize(
    ("agent", "text", "effects"),
    [
        ("own_loop", REFUND, ["refunded a"]),
        ("filing", "hello", ["filed"]),
        ("titling", "hello", ["titled"]),
        ("surveying", "hello", ["surveyed"]),
    ],
    ids=["a tool in its step", "a step after it", "a later model call", "after_agent"],
)
def test_a_reply_that_cannot_be_had_alone_is_given_as_it_was(repeating, agent, text, effects):
    chat = repeating(agent)
    tab = chat.tab().send(text)
    before = ids(tab.messages)

    regenerate(tab)

    assert (outcome(tab.events), ids(tab.messages), did(chat)) == ("success", before, effects)
    assert len(chat.runs()) == 1
    check_agreement(chat, tab)


def test_a_stopped_reply_is_made_again_without_its_tools(repeating):
    chat = repeating("shop")
    tab = chat.tab().start(script(call("refund", order="a"), ["one", gate("mid"), " two"]))
    tab.until_text("one")
    chat.apply("stop")
    chat.probe.open()

    regenerate(tab.finish())

    assert texts(tab.messages)[1:] == ["", "refunded a", "one two"]
    assert did(chat) == ["refunded a"]
    check_thread(chat, tab)


@pytest.mark.parametrize("meanwhile", ["ended", "paused"])
def test_an_idle_tab_drops_no_later_turn_and_catches_up(repeating, meanwhile):
    chat = repeating("approving")
    idle = chat.tab().send("first")
    busy = chat.tab().load().send("second").send(REFUND)
    if meanwhile == "ended":
        busy.resume({"approved": True})

    regenerate(idle)

    assert texts(idle.messages)[:4] == ["first", echo("first"), "second", echo("second")]
    assert len(chat.get("/branches")["branches"]) == 1
    check_thread(chat, idle, busy)


@pytest.mark.parametrize("way", ["posted", "command"])
def test_edits_of_state_outlast_regenerations(repeating, way):
    chat = repeating("shop")
    items = [{"id": name, "done": False} for name in "abc"]
    tab = chat.tab().send(script(call("store", values={"data": items, "notes": ["n"]})))

    for index in range(3):
        items[index]["done"] = True
        if way == "posted":
            tab.set(state=tab.state | {"data": items})
        else:
            tick = {"op": "replace", "path": f"/data/{index}/done", "value": True}
            chat.apply("edit_state", patch=[tick])
        regenerate(regenerate(tab))
        assert tab.state == chat.probe.values("state")[-1] == {"data": items, "notes": ["n"]}

    assert len(chat.probe.tools) == 1
    check_thread(chat, tab)
