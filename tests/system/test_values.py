"""A value comes back as it went in, or the run fails and names it. What is private stays so."""

import psycopg
import pytest
from langgraph.types import Command

from runwire.engine.checkpoints.untracked import UntrackedFilter
from tests.support.checks import check_agreement, check_thread
from tests.support.events import outcome
from tests.system.value_graphs import PRIVATE, TARGETS, plain


@pytest.fixture(scope="module")
def server(shared_server):
    with shared_server(TARGETS, "values") as server:
        yield server


def seen(chat):
    return chat.probe.values("seen")[-1]


def replace(path, value):
    return {"op": "replace", "path": path, "value": value}


@pytest.mark.parametrize("way", ["command", "post"])
def test_an_edit_changes_only_the_fields_that_it_names(new_chat, server, way):
    chat = new_chat("plain", server)
    tab = chat.tab().send("fill")
    changes = [("account", "name"), ("data", "label"), ("person", "full_name")]

    if way == "command":
        chat.apply("edit_state", patch=[replace(f"/{key}/{name}", "new") for key, name in changes])
        tab.load()
    else:
        tab.set(state=tab.state | {key: tab.state[key] | {name: "new"} for key, name in changes})
    tab.send("look")

    given = seen(chat)
    assert given["account"] == "Account(name='new', key=SecretStr('**********'))"
    assert given["secret"] == PRIVATE
    assert given["person"] == "Person(full_name='new', nickname='Annie')"
    assert given["data"] == (
        "{'id': UUID('00000000-0000-0000-0000-000000000001'), 'tags': {'a'}, 'label': 'new'}"
    )
    check_thread(chat, tab)


@pytest.mark.parametrize("agent", ["plain", "nested"])
def test_an_edit_in_mid_run_leaves_what_no_checkpoint_would_give_back(new_chat, server, agent):
    chat = new_chat(agent, server)
    chat.say("fill")
    chat.submit("tuple and wait")
    chat.probe.reached("wait")
    path = "/session/user"

    sent = chat.offer("edit_state", patch=[replace(path, "bob")])
    chat.probe.open()
    assert chat.socket.final(sent)["status"] == "applied"
    chat.settled()

    assert seen(chat)["data"] == "(1, 2)"
    assert seen(chat)["session"] == f"Session(user='bob', token='{PRIVATE}')"
    check_thread(chat)


@pytest.mark.parametrize("agent", ["plain", "nested"])
@pytest.mark.parametrize("way", ["command", "post"])
def test_an_edit_of_what_a_finished_branch_wrote_keeps_its_secret(new_chat, server, agent, way):
    chat = new_chat(agent, server)
    tab = chat.tab().send("split")

    if way == "command":
        chat.apply("edit_state", patch=[replace("/accounts/0/name", "new")])
        tab.load()
    else:
        tab.set(state=tab.state | {"accounts": [tab.state["accounts"][0] | {"name": "new"}]})
    tab.resume(True)

    assert [account["name"] for account in tab.state["accounts"]] == ["new", "ask"]
    assert seen(chat)["secrets"] == ["key to open", "key to ask"]
    check_thread(chat, tab)


def test_posted_rows_may_leave_out_a_key(new_chat, server):
    chat = new_chat("plain", server)

    tab = chat.tab().set(state={"rows": [{"title": "a"}]}).send("look")

    assert seen(chat)["rows"] == "[{'title': 'a'}]"
    check_thread(chat, tab)


def test_a_posted_value_whose_type_cannot_be_stored_stays_json(new_chat, server):
    chat = new_chat("validated", server)

    tab = chat.tab().set(state={"page": "https://example.com/a"}).send("look")

    assert seen(chat)["page"] == "HttpUrl('https://example.com/a')"
    check_thread(chat, tab)


@pytest.mark.parametrize(
    ("agent", "text"), [("plain", "fill"), ("nested", "fill"), ("validated", "tag")]
)
def test_a_private_value_reaches_the_graph_and_no_client_or_log(new_chat, server, agent, text):
    chat = new_chat(agent, server)

    tab = chat.tab().send(text)

    key = "api_key" if agent == "validated" else "untracked"
    assert seen(chat)[key] == repr(PRIVATE)
    refusal = chat.refuse("edit_state", patch=[{"op": "copy", "from": f"/{key}", "path": "/data"}])
    told = [refusal, chat.view(), chat.runs(), [frame.event for frame in chat.log()]]
    assert PRIVATE not in f"{told}{server.log_path.read_text()}"
    check_thread(chat, tab.load())


def test_a_private_value_that_the_state_refuses_is_not_logged(new_chat, server):
    chat = new_chat("validated", server)

    assert chat.say("spoil")[-1].event["type"] == "RUN_ERROR"

    log = server.log_path.read_text()
    assert "api_key: Input should be a valid string" in log and PRIVATE not in log
    check_thread(chat)


def test_an_untracked_value_that_a_tool_returns_is_not_stored(new_chat, server):
    chat = new_chat("logging_in", server)

    assert outcome(chat.tab().send("hello").events) == "success"

    with psycopg.connect(server.database) as db:
        rows = db.execute("select body from runwire.writes where thread_id = %s", [chat.id])
        stored = b"".join(data for (data,) in rows)
    assert b"__runwire_call__" in stored and PRIVATE.encode() not in stored


@pytest.mark.parametrize("text", ["connect", "log_in"])
def test_an_untracked_value_reaches_a_subgraph_and_is_not_stored(new_chat, server, text):
    chat = new_chat("passing_on", server)

    assert outcome(chat.tab().send(text).events) == "success"

    assert PRIVATE in seen(chat)["untracked"]
    with psycopg.connect(server.database) as db:
        rows = db.execute("select body from runwire.checkpoints where thread_id = %s", [chat.id])
        assert PRIVATE.encode() not in b"".join(data for (data,) in rows)


def test_a_counter_that_a_tool_returns_is_stored():
    output = Command(update={"untracked": 2})

    assert UntrackedFilter(plain).tool_output([output]) == [output]


@pytest.mark.parametrize("agent", ["pickling", "zipping"])
def test_an_object_comes_back_through_the_graphs_own_serialiser(new_chat, server, agent):
    chat = new_chat(agent, server)
    tab = chat.tab().send("cart")

    tab.set(state=tab.state | {"data": {"mine": ["<Cart>"], "n": 1}}).send("look")

    assert seen(chat)["data"] == "{'mine': [Cart('tea',)], 'n': 1}"
    assert tab.send("order").resume(True).state["data"] == "Cart('ordered',)"
    assert chat.probe.values("did") == ["order"]
    check_thread(chat, tab)


@pytest.mark.parametrize(
    ("agent", "text", "place"),
    [
        ("plain", "cart", "the state key 'data'"),
        ("nested", "cart", "the state key 'data'"),
        ("plain", "reduce", "the state key 'carts'"),
        ("plain", "send", "the key 'basket' of a Send"),
        ("plain", "remember", "the memory 'mine'"),
    ],
)
def test_an_object_that_cannot_be_stored_fails_the_run_by_key_and_type(
    new_chat, server, agent, text, place
):
    chat = new_chat(agent, server)

    last = chat.say(text)[-1].event

    assert (last["type"], last["code"]) == ("RUN_ERROR", "unstorable_value")
    assert f"type Cart in {place}" in last["message"]
    assert "<Cart>" not in str(chat.view()["state"])
    check_thread(chat)


def test_an_effect_whose_result_was_not_stored_is_neither_repeated_nor_made_up(new_chat, server):
    chat = new_chat("plain", server)
    tab = chat.tab().send("order")

    last = tab.resume(True).events[-1]

    assert last["code"] == "unstorable_value" and "Cart in the result of order" in last["message"]
    assert chat.probe.values("did") == ["order"]


@pytest.mark.parametrize("is_edited", [False, True])
def test_a_change_in_place_lasts_for_its_run_and_is_not_shown(new_chat, server, is_edited):
    chat = new_chat("plain", server)
    chat.say("fill")

    chat.submit("append and wait")
    chat.probe.reached("wait")
    if is_edited:
        chat.offer("edit_state", patch=[replace("/count", 2)])
    chat.probe.open()
    shown = chat.settled()["state"]["notes"]
    in_its_run = seen(chat)["notes"]
    chat.say("look")

    assert in_its_run == "['first', 'in place']"
    assert seen(chat)["notes"] == repr(shown) == "['first']"
    check_thread(chat)


@pytest.mark.parametrize("agent", ["validated", "validated_last"])
@pytest.mark.parametrize("earlier", [[], ["kept"]])
def test_a_write_that_the_state_refuses_is_undone_for_the_next_turn(
    new_chat, server, agent, earlier
):
    chat = new_chat(agent, server)
    tab = chat.tab().send("tag" if earlier else "look").send("none")
    assert (tab.events[-1]["type"] == "RUN_ERROR") == (agent == "validated")

    tab.send("look")

    assert outcome(tab.events) == "success"
    assert tab.state.get("tags", []) == earlier
    check_agreement(chat, tab)


@pytest.mark.parametrize("agent", ["ranged", "asked", "spanned", "ranged_inside"])
def test_so_is_one_that_is_wrong_only_beside_another_field(new_chat, server, agent):
    chat = new_chat(agent, server)
    tab = chat.tab().send("widen").send("cross")
    assert tab.events[-1]["type"] == "RUN_ERROR"

    tab.send("look")

    assert [seen(chat)[key] for key in ("low", "high", "note")] == ["1", "5", "'kept'"]
    check_thread(chat, tab)


def test_a_transcript_channel_holds_the_conversation(new_chat, server):
    chat = new_chat("transcribed", server)

    tab = chat.tab().send("one").send("two")

    assert [len(messages) for messages in chat.probe.inputs] == [1, 3]
    check_thread(chat, tab)


def test_a_write_that_the_reducer_refuses_fails_only_its_own_turn(new_chat, server):
    chat = new_chat("validated", server)

    assert chat.say("add_none")[-1].event["type"] == "RUN_ERROR"

    check_thread(chat)
