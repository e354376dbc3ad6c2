"""What was made with no sign-in gets an owner, with all that goes by its owner."""

from langgraph_sdk import Auth

from runwire.runs.importing.giving import Giver
from runwire.runs.services.handlers import Handlers
from tests.runs.importing.conftest import left_out, targets, threads_in
from tests.support import commands, graphs
from tests.support.events import ids, texts
from tests.support.postgres import execute
from tests.support.script import gate, script
from tests.support.users import SECRET, Caller, token_for
from tests.support.waiting import wait_until


def test_a_thread_is_its_new_owners_with_its_approvals_schedules_and_memories(
    serve, new_chat, database, tmp_path
):
    def adopt(*arguments):
        return commands.Command(tmp_path, "adopt", *arguments, database_url=database).finish()

    served = [*targets("recalling"), *graphs.targets("chat")]
    open_server, server = serve(served, poll_seconds=0.05), serve(served, "api", jwt_secret=SECRET)
    ann, bob = (Caller(server, token_for(name)) for name in ("ann", "bob"))
    paused, bobs = (new_chat("recalling", open_server, name) for name in ("paused", "bobs"))
    paused.say("note tea")
    paused.say("ask")
    bobs.say("Hello")
    open_server.http.patch(bobs.path, json={"metadata": {"user": "bob"}}).raise_for_status()
    for name, thread_id in (("own", "bobs"), ("loose", None)):
        job = {"id": name, "agent": "recalling", "threadId": thread_id, "cron": "0 0 1 1 *"}
        job["input"] = {"messages": ["Tick"]}
        open_server.http.post("/schedules", json=job).raise_for_status()
    saved = open_server.http.post("/langgraph/assistants", json={"graph_id": "chat"}).json()
    running = new_chat("chat", open_server, "running")
    running.submit(script([gate("mid")]))
    running.probe.reached("mid")

    assert "3 would be given an owner" in adopt("--owner", "ann", "--dry-run").stdout
    assert set(threads_in(database, "owner").values()) == {None}
    by_key = adopt("--owner-key", "user")
    done = adopt("--owner", "ann")

    assert left_out(by_key).keys() == {
        "paused",
        "running",
        "notes/tea",
        "loose",
        saved["assistant_id"],
    }
    assert (done.returncode, left_out(done).keys()) == (3, {"running"})
    assert threads_in(database, "owner") == {"paused": "ann", "bobs": "bob", "running": None}
    assert bob.http.get("/approvals").json()["approvals"] == []
    assert ann.http.get(f"/langgraph/assistants/{saved['assistant_id']}").is_success
    for user, name in ((ann, "loose"), (bob, "own")):
        assert ids(user.http.get("/schedules").json()["schedules"]) == [name]
    execute(database, "update runwire.schedules set next_tick = now(), due_at = now()")
    (ticked,) = wait_until(lambda: ann.http.get("/threads?q=Tick").json()["threads"], "a tick")
    with ann:
        assert texts(ann.chat("recalling", ticked["id"]).settled()["messages"])[-1] == "ann: tea"
        (approval,) = ann.http.get("/approvals").json()["approvals"]
        chat = ann.chat("recalling", "paused")
        chat.apply("approve", interruptId=approval["id"])
        assert texts(chat.settled()["messages"])[-1] == "ann: tea"


async def test_a_schedule_gets_the_owners_id_that_a_handler_filters_by_and_nothing_else():
    auth = Auth()
    auth.authenticate(lambda authorization: authorization)

    @auth.on
    async def own(ctx, value):
        return {"by": ctx.user.identity, "for": {"$contains": ctx.user.identity}, "org": "public"}

    stamps = await Giver(None, None, Handlers(auth))._stamps("ann", "crons", {"cron_id": "1"})

    assert stamps == {"by": "ann", "for": ["ann"]}
