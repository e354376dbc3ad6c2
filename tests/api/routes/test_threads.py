"""Thread views, lists, renaming, archiving and deleting."""

from tests.support.chat import all_pages, pages
from tests.support.checks import check_problem, check_thread
from tests.support.events import ids, texts
from tests.support.postgres import tables_mentioning
from tests.support.script import call, echo, gate, script
from tests.support.waiting import wait_until


def listed(chat, **query):
    return chat.id in ids(all_pages(chat.server, "/threads", "threads", agent=chat.agent, **query))


def patch(chat, **fields):
    return chat.server.http.patch(chat.path, json=fields)


def test_the_view_follows_a_thread_through_its_statuses(chat):
    run = chat.submit(script(["Wait", gate("mid"), call("pay", to="ann", amount=5)]))
    chat.probe.reached("mid")
    view = chat.view()
    assert (view["id"], view["agent"]) == (chat.id, "chat")
    assert (view["status"], view["activeRunId"]) == ("running", run["id"])
    assert chat.run(run["id"])["status"] == "running"

    chat.probe.open("mid")
    view = chat.settled()
    assert (view["status"], view["activeRunId"]) == ("interrupted", None)

    chat.apply("deny", interruptId=view["interrupts"][0]["id"])
    view = chat.settled()
    assert (view["status"], view["activeRunId"], view["interrupts"]) == ("idle", None, [])
    assert view["cursor"] == chat.log()[-1].cursor


def test_threads_are_paged_and_filtered_by_agent(new_chat):
    chats = [new_chat("whole") for _ in range(5)]
    other = new_chat("chat")
    for chat in [*chats, other]:
        chat.say("hello")

    found = list(pages(other.server, "/threads", "threads", agent="whole", limit=2))

    assert {len(page) for page in found[:-1]} == {2}
    threads = [thread for page in found for thread in page]
    assert ids(threads)[:5] == [chat.id for chat in reversed(chats)]
    assert len(set(ids(threads))) == len(threads)
    assert {thread["agent"] for thread in threads} == {"whole"}
    assert threads[0]["status"] == "idle"


def test_messages_and_runs_are_paged_from_the_newest(chat):
    tab = chat.tab()
    run_ids = [tab.send(text).run_id for text in "abc"]

    messages = pages(chat.server, f"{chat.path}/messages", "messages", limit=4)
    runs = pages(chat.server, f"{chat.path}/runs", "runs", limit=2)

    assert [texts(page) for page in messages] == [
        ["b", echo("b"), "c", echo("c")],
        ["a", echo("a")],
    ]
    assert [ids(page) for page in runs] == [run_ids[:0:-1], run_ids[:1]]


def test_a_thread_is_renamed_archived_and_brought_back(new_chat):
    chat = new_chat("whole")
    chat.say("hello")

    assert patch(chat, name="Ann's refund").status_code == 200
    assert patch(chat, archived=True).status_code == 200
    assert (chat.view()["name"], chat.view()["archived"]) == ("Ann's refund", True)
    assert listed(chat, archived=True) and not listed(chat, archived=False)

    patch(chat, archived=False)
    assert listed(chat) and not listed(chat, archived=True)


def test_a_bad_patch_changes_nothing(chat):
    chat.say("hello")
    view = chat.view()

    check_problem(patch(chat, name=["a"]), 422)
    check_problem(patch(chat, name="new", archived="perhaps"), 422)

    assert chat.view() == view


def test_deleting_a_thread_leaves_no_row_and_frees_its_id(chat):
    tab = chat.tab().send(script(call("pay", to="ann", amount=5)))
    chat.apply("approve", interruptId=tab.interrupts[0]["id"])
    chat.settled()
    assert "checkpoints" in tables_mentioning(chat.server.database, chat.id)

    assert chat.server.http.delete(chat.path).status_code == 204

    check_problem(chat.server.http.get(chat.path), 404)
    assert tables_mentioning(chat.server.database, chat.id) == []
    assert chat.say("afresh")[0].cursor == 1
    assert texts(chat.probe.inputs[-1]) == ["afresh"]
    check_thread(chat)


def test_deleting_a_running_thread_ends_its_run(chat):
    chat.submit(script(["one", gate("mid"), " two"]))
    chat.probe.reached("mid")

    assert chat.server.http.delete(chat.path).status_code == 204

    wait_until(lambda: chat.probe.values("ended"), "the model call to end")
    assert chat.probe.values("token") == ["one"]
    assert tables_mentioning(chat.server.database, chat.id) == []


def test_an_old_tab_cannot_bring_back_a_deleted_thread(chat):
    old = chat.tab().send("a secret").messages
    chat.server.http.delete(chat.path)

    for history in (old, old[:1]):
        refused = check_problem(chat.request(chat.body(*history, "more")), 410)
        assert (refused["code"], "deleted" in refused["detail"]) == ("thread_deleted", True)
    check_problem(chat.server.http.get(chat.path), 404)

    fresh = chat.tab().send("anew")
    check_problem(chat.request(chat.body(*old, "more")), 410)
    assert texts(fresh.load().messages, "user") == ["anew"]
    check_thread(chat, fresh)
