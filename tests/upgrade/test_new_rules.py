"""The rules that are new in this release, on threads and nodes of the last one."""

import uuid

import pytest

from tests.support.checks import check_thread
from tests.support.events import kinds, texts
from tests.support.postgres import tables_mentioning
from tests.support.script import echo
from tests.upgrade import RELEASE, TARGETS
from tests.upgrade.release import OldServer, unpack
from tests.upgrade.scenarios import decide


def test_an_old_denial_does_not_pay_when_the_other_call_is_approved(thread):
    chat = thread("half_denied")

    decide(chat, "approve", "bob")

    assert chat.settled()["status"] == "idle"
    assert chat.probe.values("did") == ["tipped bob"]
    used = {record["args"]["to"]: record["usedArgs"] for record in chat.approvals("decided")}
    assert used == {"ann": None, "bob": {"to": "bob"}}
    check_thread(chat)


def test_approving_an_old_agent_inbox_question_accepts_it(thread):
    chat = thread("inbox_to_approve")

    decide(chat, "approve")

    assert chat.settled()["status"] == "idle"
    assert chat.probe.values("answer") == [[{"type": "accept"}]]
    check_thread(chat)


def test_an_old_failure_has_no_step_to_go_on_from_so_nothing_runs_again(thread):
    chat = thread("failed_in_a_tool")

    assert chat.refuse("retry")["code"] == "nothing_to_retry"

    assert chat.probe.values("did") == []
    check_thread(chat)


@pytest.mark.thorough
def test_an_old_resume_that_died_in_its_recheck_uses_the_edited_arguments(
    database, tmp_path, serve, new_chat
):
    code = unpack(RELEASE, tmp_path / "code")
    with OldServer(code, database, tmp_path, lease_seconds=2) as old:
        chat = new_chat("chat", old)
        chat.probe.open("tool")
        chat.say("use visit cy and pay ann")
        # An edit may not run `visit` again, so it leaves the recheck to the resume.
        chat.apply("edit_state", patch=[{"op": "add", "path": "/topic", "value": "bills"}])
        chat.probe.close("tool")
        run_id = decide(chat, "approve", editedArgs={"to": "anna"})["runId"]
        chat.run_events(run_id).until("STEP_STARTED")
        old.kill()
    chat.probe.open()

    chat = chat.via(serve(TARGETS, lease_seconds=2))

    assert chat.settled()["status"] == "idle"
    assert [act for act in chat.probe.values("did") if act.startswith("paid")] == ["paid anna"]


@pytest.mark.thorough
def test_an_old_node_that_is_left_running_does_no_harm(database, tmp_path, serve, new_chat):
    code = unpack(RELEASE, tmp_path / "code")
    with OldServer(code, database, tmp_path, lease_seconds=3, poll_seconds=0.1) as old:
        old.http.headers["Connection"] = "close"  # It drops a connection after a 500.
        in_flight, paused = new_chat("chat", old), new_chat("chat", old)
        paused.say("use pay ann")
        (asked,) = paused.approvals()
        run = in_flight.submit("use visit ann then lookup bob")
        in_flight.probe.reached("tool")

        # With no new worker yet, only the old node could claim this run.
        new = serve(TARGETS, "api")
        fresh = new_chat("chat", new)
        fresh.submit("hello")

        mark = uuid.uuid4().hex
        for chat in (new_chat("chat", old, mark), in_flight, paused):
            assert chat.request(chat.body(mark, runId=mark), {"Prefer": "respond-async"}).is_error
        for command in (
            paused.command("approve", id=mark, interruptId=asked["id"]),
            paused.command("follow_up", id=mark, message={"id": mark, "content": mark}),
            paused.command("stop", id=mark),
        ):
            assert old.http.post(f"{paused.path}/commands", json=command).is_error
        assert tables_mentioning(database, mark) == []
        assert [(r["status"], r["attempts"]) for r in fresh.runs()] == [("queued", 0)]

        in_flight.probe.open()
        serve(TARGETS, "worker", lease_seconds=3)
        in_flight, paused = in_flight.via(new), paused.via(new)

        assert texts(in_flight.settled()["messages"])[-2:] == ["looked up bob", "Done."]
        assert in_flight.probe.values("did") == ["visited ann", "looked up bob"]
        assert [(r["id"], r["status"]) for r in in_flight.runs()] == [(run["id"], "succeeded")]
        logged = kinds(frame.event for frame in in_flight.log())
        ends = ["RUN_STARTED", "RUN_FINISHED"]
        assert [kind for kind in logged if kind.startswith("RUN_")] == ends

        assert texts(fresh.settled()["messages"]) == ["hello", echo("hello")]
        assert [r["attempts"] for r in fresh.runs()] == [1]
        decide(paused, "approve")
        paused.settled()
        assert paused.probe.values("did") == ["paid ann"]
        for chat in (in_flight, paused, fresh):
            before = len(chat.probe.records())
            check_thread(chat)
            assert old.process.pid not in {r["pid"] for r in chat.probe.records()[before:]}
