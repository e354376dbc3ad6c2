"""What clients of the other dialects see of a fork or an update, and what outlasts a worker."""

import httpx
import psycopg
import pytest
from langgraph_sdk import get_client

from tests.dialects.langgraph.assistants.test_assistants import example_under
from tests.faults.conftest import start
from tests.support import docs
from tests.support.checks import check_agreement, check_thread
from tests.support.events import texts, tool_calls
from tests.support.script import call, echo, gate, script
from tests.support.users import rows_of
from tests.system.time_travel.conftest import TARGETS
from tests.system.time_travel.threads import contents, refused, said

__all__ = ["start"]


def turns(*asked):
    return [part for text in asked for part in (text, echo(text))]


def test_an_edit_and_a_regeneration_start_branches_that_every_client_follows(new_thread):
    thread = new_thread("chat")
    tab = thread.chat.tab().send("one")
    thread.run(said("two", id="u2") | {"count": 2})
    thread.run(said("three"))

    thread.run(said("edited", id="u2"), at=thread.before("__start__", 1))
    assert "count" not in thread.chat.view()["state"]
    thread.run(at=thread.before("model", -1))

    edited = turns("one", "edited")
    assert thread.branches() == [turns("one", "two", "three"), edited, edited]
    thread.run(at=thread.before("model", 1))
    assert thread.branches()[2:] == [edited, turns("one", "two")]
    assert [m["id"] for m in thread.chat.view()["messages"]][2] == "u2"
    assert thread.chat.view()["state"]["count"] == 2
    check_thread(thread.chat, tab.load())


def test_a_message_that_another_dialect_has_edited_is_edited_again(new_thread):
    thread = new_thread("chat")
    thread.run(said("one"))
    thread.run(said("two", id="u2"))
    thread.chat.apply("rewind", messageId="u2", content="again")
    thread.chat.settled()
    parent = thread.before("__start__", -1)["parent_checkpoint"]

    result = thread.run(said("third"), at={"checkpoint": parent})

    assert contents(result) == thread.transcript() == turns("one", "third")


def test_the_newest_checkpoint_is_no_fork_even_after_a_repair(new_thread):
    thread, text = new_thread("chat"), script(["Half", gate("mid"), " more"])
    run = thread.start(said(text))
    thread.chat.probe.reached("mid")
    seen = thread.state()
    assert refused(thread.update, {"count": 1}) == (409, "thread_busy")
    thread.client.runs.cancel(thread.id, run["run_id"], wait=True)

    thread.run(said("next"), at=seen)

    assert thread.branches() == [[text, "Half", *turns("next")]]


def test_a_fork_of_a_running_thread_waits_or_stops_it(new_thread):
    thread, text = new_thread("chat"), script(["Half", gate("mid")])
    thread.run(said("one"))
    first = thread.history()[0]
    thread.start(said(text))
    thread.chat.probe.reached("mid")

    assert refused(thread.run, at=first, multitask_strategy="reject") == (409, "thread_busy")
    thread.run(said("other"), at=first, multitask_strategy="interrupt")

    assert thread.branches() == [[*turns("one"), text, "Half"], turns("other")]


def test_new_input_in_the_middle_of_a_turn_takes_nothing_from_the_old_branch(new_thread):
    thread, text = new_thread("chat"), script([call("lookup", key="a")], "Found.")
    thread.run(said(text))

    history = contents(thread.run(said("instead"), at=thread.before("tools")))

    assert "no result" in history[2]
    assert history == thread.transcript() == [text, "", history[2], *turns("instead")]
    check_thread(thread.chat)


def test_an_update_reaches_the_transcript_and_keeps_what_it_takes_away(new_thread):
    thread = new_thread("chat")
    _, reply = thread.run(said("one", id="u1"))["messages"]
    system = {"role": "system", "content": "Be brief."}

    usage = {"input_tokens": 1, "output_tokens": 2, "total_tokens": 3}
    better = reply | {"content": "Better.", "usage_metadata": usage}
    thread.update({"messages": [system, better], "count": 1})
    thread.update(said("added"))

    assert thread.state()["values"]["messages"][1] == better
    assert thread.branches() == [turns("one"), ["one", "Better.", "added"]]
    assert thread.chat.view()["state"]["count"] == 1
    check_thread(thread.chat)


def test_a_rewind_keeps_what_an_update_did_to_earlier_messages(new_thread):
    thread = new_thread("chat")
    _, reply = thread.run(said("one", id="u1"))["messages"]
    thread.run(said("two", id="u2"))
    removal = {"role": "remove", "content": "", "id": reply["id"]}
    thread.update({"messages": [*said("masked", id="u1")["messages"], removal]})

    thread.chat.apply("rewind", messageId="u2", content="again")
    thread.chat.settled()

    assert contents(thread.state()["values"]) == thread.transcript() == ["masked", *turns("again")]


def removal_of(message_id):
    return {"messages": [{"role": "remove", "content": "", "id": message_id}]}


@pytest.mark.parametrize("how", ["update", "command"])
def test_a_fork_brings_back_what_was_changed_in_place(new_thread, how):
    thread = new_thread("batched")
    thread.run(said("one", id="u1"))
    thread.run(said("two", id="u2"))
    earlier = thread.state()
    thread.run(said(script([call("send_mail", to="ann", body="Hi")], "Sent.")))
    for change in (removal_of("u1"), said("masked", id="u2")):
        if how == "update":
            thread.update(change)
        else:
            thread.run(command={"update": change})
    later = thread.state()

    result = thread.run(said("three"), at=earlier)

    assert contents(result) == thread.transcript() == turns("one", "two", "three")
    assert thread.branches()[0][:2] == [echo("one"), "masked"]
    result = thread.run(at=later)
    assert contents(result)[:2] == thread.transcript()[:2] == [echo("one"), "masked"]
    check_agreement(thread.chat)


def test_a_fork_that_drops_an_input_drops_its_change_of_a_message(new_thread):
    thread = new_thread("chat")
    thread.run(said("one", id="u1"))
    thread.run(said("masked", id="u1"))
    given = thread.before("__start__", 1)

    result = thread.run(said("two"), at=given)
    assert contents(result) == thread.transcript() == turns("one", "two")

    result = thread.run(at=given)
    assert contents(result) == thread.transcript()
    assert thread.transcript()[0] == "masked"


def test_a_client_that_was_away_gets_a_message_back_in_its_place(new_thread):
    thread = new_thread("chat")
    thread.run(said("one", id="u1"))
    earlier = thread.state()
    thread.update(removal_of("u1"))
    tab = thread.chat.tab().load()

    thread.run(said("two"), at=earlier)

    assert texts(tab.load().messages) == turns("one", "two")


def test_a_message_that_another_branch_has_changed_is_found_after_a_switch(new_thread):
    thread = new_thread("chat")
    thread.run(said("one", id="u1"))
    thread.update(said("masked", id="u1"))
    thread.chat.apply("switch_branch", branchId=1)
    thread.chat.settled()
    assert thread.branches() == [turns("one"), ["masked", echo("one")]]

    thread.update(removal_of("u1"))

    assert contents(thread.state()["values"]) == thread.transcript() == [echo("one")]


def test_a_call_is_changed_at_a_breakpoint_and_then_made(new_thread):
    thread = new_thread("before")
    reply = thread.run(said(script([call("lookup", key="a")], "Found.")))["messages"][-1]
    reply["tool_calls"][0]["args"] = {"key": "b"}

    thread.update({"messages": [reply]})
    (asked,) = thread.chat.approvals()
    thread.run()

    assert asked["args"] == {"key": "b"}
    assert thread.chat.probe.tools == tool_calls(thread.chat.view()["messages"])
    assert thread.chat.probe.tools == [("lookup", {"key": "b"})]
    check_agreement(thread.chat)


def test_an_update_at_a_question_keeps_what_has_finished_beside_it(new_thread):
    thread = new_thread("beside")
    thread.run({"price": 1})

    thread.update({"trail": ["x"], "price": 2})

    assert thread.chat.view()["state"] == {"trail": ["x", "aside 1"], "price": 2}
    assert thread.run(command={"resume": "a"})["trail"] == ["x", "aside 1", "told a"]


@pytest.mark.parametrize("more", [{}, said("Try this.")])
def test_a_failed_turn_goes_on_with_an_update(new_thread, more):
    thread = new_thread("failing")
    thread.run({"price": -1}, raise_error=False)

    thread.update({"price": 1} | more)

    assert thread.state()["next"] == ["fussy"]
    assert thread.run()["trail"] == ["first", "second"]


def test_an_update_waits_for_a_cancel_that_is_under_way(new_thread):
    thread = new_thread("chat")
    run = thread.start(said(script(gate("mid"))))
    thread.chat.probe.reached("mid")
    thread.client.runs.cancel(thread.id, run["run_id"])

    thread.update({"count": 1})

    assert thread.state()["values"]["count"] == 1


def test_a_rollback_of_a_command_leaves_transcript_and_state_in_step(new_thread):
    thread, text = new_thread("chat"), script(gate("mid"))
    thread.run(said("one"))
    run = thread.start(command={"update": said(text), "goto": "model"})
    thread.chat.probe.reached("mid")

    thread.client.runs.cancel(thread.id, run["run_id"], wait=True, action="rollback")

    assert contents(thread.state()["values"]) == thread.transcript() == [*turns("one"), text]


def test_a_subgraph_is_named_only_where_it_stands(new_thread):
    thread = new_thread("inside")
    thread.run({"price": 1})
    inner = thread.inner()
    assert refused(thread.run, {"price": 2}, at=inner) == (422, "not_served")
    assert contents(thread.run(at=thread.update({"price": 5}, at=inner))) == ["At 5."]
    thread.run({"price": 2})

    assert refused(thread.run, at=inner) == (409, "not_forkable")
    assert refused(thread.update, {"price": 3}, at=inner) == (409, "not_forkable")


def test_what_cannot_be_done_changes_nothing(new_thread, fork_nodes):
    thread, database = new_thread("keyed"), fork_nodes[0].database
    thread.run(said("one") | {"price": 1})
    first, before = thread.history()[0], rows_of(database, thread.id)
    unknown = {"checkpoint": {"checkpoint_id": "1ef4a9b8-e6fb-67b1-8001-abd5184439d1"}}

    assert refused(thread.run, said("two"), at=unknown) == (404, "checkpoint_not_found")
    assert refused(thread.update, {"price": 2}, at=unknown) == (404, "checkpoint_not_found")
    assert refused(thread.update, {"price": "dear"}) == (422, "invalid_input")
    assert refused(thread.update, {"owner": "me"}) == (422, "invalid_input")
    assert refused(thread.update, {}, as_node="third") == (400, "invalid_update")
    assert refused(thread.run, command={"update": {"owner": "me"}}) == (422, "invalid_input")
    assert refused(thread.run, command={"goto": "third"}) == (422, "invalid_input")
    send = {"node": "aside", "input": {"secret": "x"}}
    assert refused(thread.run, command={"goto": send}) == (422, "invalid_input")
    assert rows_of(database, thread.id) == before

    state, removal = thread.state(), {"role": "remove", "content": "", "id": "none"}
    assert refused(thread.update, {"messages": [removal]}, at=first) == (400, "invalid_update")
    assert (thread.state(), len(thread.branches())) == (state, 1)

    with psycopg.connect(database) as connection:
        prune = "update runwire.threads set pruned_cursor = view_cursor where id = %s"
        connection.execute(prune, [thread.id])
    assert refused(thread.run, at=first) == (410, "checkpoint_pruned")
    assert contents(thread.run(said("two"), at=state))[-2:] == ["two", "At 1."]


async def test_the_example_of_the_docs(serve, tmp_path):
    server = serve([f"{docs.write_files(tmp_path, 'approvals.md')}/refunds.py:shipping"])
    async with get_client(url=f"{server.url}/langgraph") as client:
        await eval(example_under("Forks and updates"), {"client": client})


@pytest.mark.thorough
@pytest.mark.parametrize("crash", [("before", "step"), ("after", "step"), ("before", "finish")])
@pytest.mark.parametrize("how", ["command", "input", "update"])
def test_a_takeover_makes_one_branch_and_writes_once(start, new_thread, crash, how):
    targets = [target for target in TARGETS if target.startswith("line=")]
    api, worker = start("api", targets=targets), start(targets=targets)
    thread, more = new_thread("line", server=api), {"price": 2, "trail": ["x"]}
    thread.run(said("one") | {"price": 1})
    worker.kill()
    doomed, midway = start(targets=targets, crash=crash), thread.before("second")
    if how == "update":
        body = {"values": more, "checkpoint": midway["checkpoint"]}
        with pytest.raises(httpx.TimeoutException):
            api.http.post(f"/langgraph/threads/{thread.id}/state", json=body, timeout=0.5)
    elif how == "input":
        thread.start(more, at=midway)
    else:
        thread.start(at=midway, command={"update": more})
    doomed.wait_killed()

    start(targets=targets)

    thread.chat.settled()
    assert thread.run()["trail"] == ["first", "x", *["first"] * (how == "input"), "second"]
    assert thread.branches() == [["one", "At 1."], ["one", "At 2."]]
