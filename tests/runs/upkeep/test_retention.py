"""With a retention period, old events and checkpoints go, and threads go on."""

import pytest

from runwire.runs.upkeep.retention import BATCH_ROWS
from tests.support.chat import open_stream
from tests.support.checks import check_problem, shown
from tests.support.events import ids, outcome, texts
from tests.support.graphs import targets
from tests.support.graphs.states import prose
from tests.support.postgres import tables_mentioning
from tests.support.script import call, echo, gate, script
from tests.support.storage import age_and_prune, checkpoint_bytes, grow_old, measure, prune
from tests.support.thorough import thorough
from tests.support.waiting import wait_until


def rows(chat, table):
    return measure(chat.server.database, chat.id, table, "count(*)")


def model_saw(chat):
    return [message["content"] for message in chat.probe.inputs[-1]]


@pytest.mark.parametrize("turns", [30, thorough(200)])
def test_turns_beside_retention_leave_one_checkpoint_and_a_delete_no_row(serve, new_chat, turns):
    server = serve(targets("chat"), retention_days=0.3 / 86_400)
    chat, said = new_chat(server=server), [prose(turn, 100) for turn in range(turns)]

    for text in said:
        chat.say(text)

    history = [text for asked in said for text in (asked, echo(asked))]
    wait_until(
        lambda: not measure(server.database, chat.id, "runs", "count(*) filter (where not pruned)"),
        "every run to be pruned",
    )
    assert (rows(chat, "events"), rows(chat, "checkpoints"), rows(chat, "writes")) == (0, 1, 0)
    assert checkpoint_bytes(server.database, chat.id) < 500 * len(history)
    assert texts(chat.tab().load().messages) == history
    cursor = chat.view()["cursor"]
    assert chat.say("one more")[0].cursor == cursor + 1
    assert model_saw(chat) == [*history, "one more"]

    assert server.http.delete(chat.path).status_code == 204
    assert tables_mentioning(server.database, chat.id) == []


def test_a_pruned_cursor_gets_410_on_every_route_and_a_kept_one_its_events(chat):
    old = chat.body("old")
    edge = chat.post(old).finish()[-1].cursor
    grow_old(chat.server.database, chat.id)
    kept, http = chat.say("new"), chat.server.http
    view = chat.view()

    prune(chat.server.database)

    gone, run_events = {"Last-Event-ID": str(edge - 1)}, f"{chat.path}/runs/{old['runId']}/events"
    for response in (
        http.get(f"{chat.path}/events", headers=gone),
        http.get(f"{chat.path}/events", params={"after": 0}),
        http.get(run_events),
        http.get(run_events, headers=gone),
        chat.request(old),
        chat.request(old, gone),
    ):
        assert check_problem(response, 410)["code"] == "cursor_pruned"
    assert chat.refuse("subscribe", after=1)["code"] == "cursor_pruned"
    with open_stream(chat.server, "POST", "/events", json={"threads": {chat.id: 1}}) as merged:
        assert merged.take(1)[0].event["error"]["code"] == "cursor_pruned"
    assert chat.feed(after=edge, follow=False).finish() == kept
    assert shown(chat.tab().load().report()) == shown(chat.view()) == shown(view)


def test_only_a_turn_within_the_period_rewinds(chat):
    chat.say(old := prose(1, 9000))
    grow_old(chat.server.database, chat.id)
    chat.say("new")
    prune(chat.server.database)
    messages = chat.view()["messages"]

    assert chat.refuse("rewind", messageId=messages[0]["id"])["code"] == "turn_pruned"
    edited = chat.post(chat.body(messages[0] | {"content": "other"})).finish()
    assert edited[-1].event["code"] == "turn_pruned"
    assert chat.view()["messages"] == messages

    chat.apply("rewind", messageId=messages[2]["id"], content="newer")
    chat.settled()
    assert model_saw(chat) == [old, echo(old), "newer"]


def test_an_old_branch_can_still_be_taken_up(chat):
    chat.say(first := prose(1, 9000))
    chat.apply("rewind", messageId=ids(chat.view()["messages"])[0], content=prose(2, 9000))
    age_and_prune(chat)

    chat.apply("switch_branch", branchId=1)
    chat.say("again")

    assert model_saw(chat) == [first, echo(first), "again"]


@pytest.mark.parametrize("agent", ["batched", "nested_batched"])
def test_a_thread_that_was_paused_for_longer_than_the_period_resumes(new_chat, agent):
    chat = new_chat(agent)
    chat.say(prose(1, 9000))
    chat.say(script([call("lookup", key="k")], [call("send_mail", to="ann", body="hi")]))
    before = rows(chat, "checkpoints")

    age_and_prune(chat)

    assert rows(chat, "events") == 0 < rows(chat, "checkpoints") < before
    [asked] = chat.approvals()
    cursor = chat.view()["cursor"]
    chat.apply("approve", interruptId=asked["id"])
    assert outcome([f.event for f in chat.feed(after=cursor, follow=False).finish()]) == "success"
    assert [name for name, _ in chat.probe.tools] == ["lookup", "send_mail"]
    age_and_prune(chat)
    assert ids(chat.approvals("decided")) == [asked["id"]]


def test_a_running_thread_waits_for_a_later_sweep_which_nodes_may_share(chat):
    chat.say("first")
    for value in (prose(1, 1_500_000), "small"):
        chat.apply("edit_state", patch=[{"op": "add", "path": "/data", "value": value}])
    chat.submit(script([gate("mid"), "Done."]))
    chat.probe.reached("mid")
    grow_old(chat.server.database, chat.id)

    prune(chat.server.database)
    assert rows(chat, "pieces") > BATCH_ROWS

    chat.probe.open()
    chat.settled()
    prune(chat.server.database, nodes=3)
    assert checkpoint_bytes(chat.server.database, chat.id) < 20_000
    chat.say("again")
    assert chat.probe.values("state")[-1]["data"] == "small"
