"""Old threads in every position, made by LangGraph's own saver, go on in Runwire."""

import asyncio
import base64
import importlib
from types import SimpleNamespace

import pytest

from tests.engine.importing.old_threads import CONFIGURED, PICTURE, THREADS
from tests.support.checks import check_agreement, check_problem, check_thread
from tests.support.events import ids, roles, texts, tool_calls
from tests.support.old_app import old_app, run_import
from tests.support.postgres import create_database
from tests.support.script import DONE, SECRET, echo
from tests.support.thorough import thorough
from tests.support.users import is_stored

MODULES = ["tests.support.graphs.agents", "tests.engine.importing.graphs"]
MODULES += ["tests.system.packages.graphs"]
PAID = ("pay", {"to": "ann", "amount": 5})
PAID_BOB = ("pay", {"to": "bob", "amount": 7})
MAILED = ("send_mail", {"to": "ann", "body": "Hi"})
LOOKED = ("lookup", {"key": "a"})


def module_of(agent):
    return next(name for name in MODULES if hasattr(importlib.import_module(name), agent))


async def make_old_threads(threads, source, folder):
    states = {}
    async with old_app(source, folder) as open_thread:
        for name, (agent, make) in threads.items():
            graph = getattr(importlib.import_module(module_of(agent)), agent)
            await make(old := open_thread(graph, name, graph_id=agent, **CONFIGURED))
            states[name] = await old.state()
    return states


@pytest.fixture(scope="module")
def imported(shared_server, postgres, request):
    """The import runs beside the server. `deepagents` is slow to load, and only if it is tested."""
    has_deep = any(i.module is request.module and "[deep" in i.name for i in request.session.items)
    threads = {name: one for name, one in THREADS.items() if has_deep or one[0] != "deep"}
    agents = {agent for agent, _ in threads.values()}
    targets = [f"{agent}={module_of(agent)}:{agent}" for agent in sorted(agents)]
    source = create_database(postgres)
    with shared_server(targets, "imported") as server:
        states = asyncio.run(make_old_threads(threads, source, server.folder))
        done = run_import(server.folder, source, server.database, *targets)
        assert done.returncode == 0, done.stdout + done.stderr
        note, totals = done.stdout.splitlines()[:2]
        assert note.startswith("Thread 'one_task' note: It stands amid several tool calls.")
        assert totals == f"Threads: {len(threads)} imported."
        yield SimpleNamespace(server=server, states=states)


@pytest.fixture
def old(imported, new_chat):
    def open_thread(name):
        chat = new_chat(THREADS[name][0], imported.server, name)
        chat.at_source = imported.states[name]
        return chat

    return open_thread


def approve(chat, approval):
    chat.apply("approve", interruptId=approval["id"])
    return chat.settled()


def answer(chat, question, value):
    (interrupt,) = chat.view()["interrupts"]
    assert interrupt["message"] == question
    tab = chat.tab().load()
    tab.resume(value)
    return tab


def test_a_thread_keeps_its_transcript_state_and_times(old, imported):
    chat = old("ended")
    view, stored = chat.view(), chat.at_source.values["messages"]

    assert roles(view["messages"]) == [
        *("user", "assistant", "user", "reasoning", "assistant", "tool"),
        *("assistant", "tool", "assistant"),
    ]
    assert ids(m for m in view["messages"] if m["role"] != "reasoning") == [
        message.id for message in stored[1:]
    ]
    assert (view["status"], view["state"]) == ("idle", {"count": 2, "notes": []})
    assert view["createdAt"] < view["updatedAt"]
    assert view["updatedAt"][:23] == chat.at_source.created_at[:23]
    assert SECRET not in str([frame.event for frame in chat.log()])
    check_thread(chat)
    assert chat.probe.values("state")[-1]["secret"] == SECRET
    assert ids(chat.probe.inputs[-1][:-1]) == [message.id for message in stored]


def test_the_config_that_langgraph_has_copied_into_its_checkpoints_is_not_stored(old, imported):
    assert not is_stored(imported.server.database, "forked", SECRET)


def test_a_fork_keeps_the_branch_that_it_is_on_and_cannot_be_rewound_to_before_the_import(old):
    chat = old("forked")
    messages = chat.view()["messages"]

    assert texts(messages, "user") == ["One", "Two"]
    assert "imported" in chat.refuse("rewind", messageId=messages[0]["id"])["message"]
    check_thread(chat)
    chat.apply("rewind", messageId=chat.view()["messages"][-2]["id"], content="Three")
    assert texts(chat.settled()["messages"], "user") == ["One", "Two", "Three"]
    assert texts(chat.probe.inputs[-1], "user") == ["One", "Two", "Three"]


def test_an_edit_of_an_imported_message_is_refused_and_leaves_the_approval_open(old):
    chat = old("rewound")
    before = chat.view()

    refused = chat.request(chat.body(before["messages"][0] | {"content": "Changed"}))

    assert check_problem(refused, 409)["code"] == "not_rewindable"
    assert chat.view() == before


def test_an_update_that_no_step_has_applied_is_in_the_state_once(old):
    chat = old("updated")

    assert chat.view()["state"] == {"notes": ["late"]}
    check_thread(chat)
    assert chat.view()["state"] == {"notes": ["late"]}


def test_messages_with_no_id_are_each_shown_once(old):
    chat = old("idless")

    assert texts(chat.view()["messages"]) == ["Same", echo("Same")] * 2
    check_thread(chat)


def test_a_large_attachment_becomes_a_file(old):
    chat = old("picture")
    _, image = chat.get(files="address")["messages"][0]["content"]

    file = chat.server.http.get(f"{chat.path}/files/{image['source']['value']}")

    assert file.content == base64.b64decode(PICTURE)
    check_thread(chat)
    assert chat.probe.inputs[-1][0]["blocks"][1]["base64"] == PICTURE


def test_a_call_that_never_got_its_result_is_closed(old):
    chat = old("call_left_open")

    assert roles(chat.view()["messages"]) == ["user", "assistant", "tool", "user", "assistant"]
    check_thread(chat)


@pytest.mark.parametrize(
    ("name", "done", "tool"),
    [
        ("tool", PAID, "pay"),
        thorough("tool_at_exit", PAID, "pay"),
        ("tool_in_subgraph", PAID, "pay"),
        thorough("tool_in_create_agent", PAID, "pay"),
        ("tool_by_hand", PAID, None),
        ("tool_in_a_tool", PAID, None),
        ("batch", MAILED, "send_mail"),
        ("per_call", MAILED, "send_mail"),
        thorough("batch_in_subgraph", MAILED, "send_mail"),
        thorough("batch_in_a_node", MAILED, "send_mail"),
        ("before", MAILED, "send_mail"),
        thorough("before_in_subgraph", MAILED, "send_mail"),
        ("deltas", PAID, "pay"),
        thorough("deep", MAILED, "send_mail"),
        thorough("deep_inside", MAILED, "send_mail"),
    ],
)
def test_a_paused_thread_is_approved_and_its_tool_runs_once(old, name, done, tool):
    chat = old(name)
    shown, model_calls = check_agreement(chat).messages, len(chat.probe.inputs)
    (approval,) = chat.approvals()
    assert (chat.view()["status"], approval["tool"], chat.probe.tools) == ("interrupted", tool, [])

    view = approve(chat, approval)

    assert (view["status"], chat.probe.tools) == ("idle", [done])
    assert [one["outcome"] for one in chat.approvals("decided")] == ["delivered"]
    assert [key for key in ids(view["messages"]) if key in ids(shown)] == ids(shown)
    assert roles(view["messages"]).count("tool") == len(tool_calls(view["messages"]))
    assert texts(view["messages"])[-1] == DONE
    assert len(chat.probe.inputs) - model_calls == 1 + (name in ("tool_in_a_tool", "deep_inside"))
    check_thread(chat)


@pytest.mark.parametrize("name", ["deltas", "after"])
def test_langgraphs_sdk_reads_the_newest_state_and_no_part_of_an_older_one(imported, name):
    path, old = f"/langgraph/threads/{name}", imported.states[name]
    history = imported.server.http.post(f"{path}/history", json={"limit": 100}).json()
    [state] = [one for one in history if one["created_at"] <= old.created_at]

    assert [m["content"] for m in state["values"]["messages"]] == [
        m.text for m in old.values["messages"]
    ]
    assert state["next"] == list(old.next)


def test_a_delta_channel_is_whole(old, imported):
    said = [message.text for message in imported.states["deltas"].values["messages"]]

    assert texts(old("deltas").view()["messages"])[: len(said)] == said


def test_a_breakpoint_after_a_node_is_asked_about(old):
    chat = old("after")

    approve(chat, *chat.approvals())

    assert chat.probe.tools == [MAILED]


@pytest.mark.parametrize("name", ["denied", "denied_in_subgraph"])
def test_a_denied_tool_does_not_run(old, name):
    chat = old(name)

    chat.apply("deny", interruptId=chat.approvals()[0]["id"])

    assert (texts(chat.settled()["messages"])[-1], chat.probe.tools) == (DONE, [])
    check_thread(chat)


@pytest.mark.parametrize(("name", "done"), [("edited", MAILED), ("edited_in_subgraph", PAID)])
def test_an_approver_edits_the_call(old, name, done):
    chat, arguments = old(name), done[1] | {"to": "cy"}

    chat.apply("approve", interruptId=chat.approvals()[0]["id"], editedArgs=arguments)

    assert tool_calls(chat.settled()["messages"]) == chat.probe.tools == [(done[0], arguments)]


def test_a_stop_leaves_what_a_subgraph_had_said_in_the_history(old):
    chat = old("stopped")

    check_thread(chat)

    assert chat.probe.tools == []
    assert tool_calls(chat.probe.inputs[-1]) == [PAID]


def test_a_finished_call_is_shown_and_not_made_again(old):
    chat = old("siblings")
    approvals = chat.approvals()
    assert texts(chat.view()["messages"], "tool") == ["value of a"]
    assert sorted(one["args"]["to"] for one in approvals) == ["ann", "bob"]

    for approval in approvals:
        view = approve(chat, approval)

    assert sorted(chat.probe.tools, key=str) == [LOOKED, PAID, PAID_BOB]
    assert sorted(texts(view["messages"], "tool")) == ["paid ann", "paid bob", "value of a"]
    check_thread(chat)


def test_of_the_calls_in_one_task_only_the_one_that_was_shown_is_approved(old):
    chat = old("one_task")
    (first,) = chat.view()["interrupts"]

    (second,) = approve(chat, first)["interrupts"]

    assert [f"Pay {a['amount']} to {a['to']}?" for _, a in chat.probe.tools] == [first["message"]]
    approve(chat, second)
    assert sorted(chat.probe.tools, key=str) == [PAID, PAID_BOB]


def test_parallel_branches_each_ask_and_a_finished_one_is_in_the_state(old):
    chat = old("parallel")
    assert chat.view()["state"] == {"notes": ["small"]}
    tab = check_agreement(chat)

    tab.resume("yes", "yes")

    assert sorted(item for _, item in chat.probe.tools) == ["car", "house", "small"]
    assert tab.state == {"notes": ["small", "car", "house"]}
    check_thread(chat, tab)


@pytest.mark.parametrize("name", ["second_question", "second_question_of_tool"])
def test_an_earlier_answer_stays_with_its_own_question(old, name):
    chat = old(name)

    answer(chat, "What?", "Tea")
    answer(chat, "When?", "Now")

    ((_, given),) = chat.probe.tools
    assert given in (["Ann", "Tea", "Now"], {"answers": ["Ann", "Tea", "Now"]})
    check_thread(chat)


def test_an_entrypoint_keeps_what_it_saved_and_what_its_tasks_have_done(old):
    chat = old("functional")
    messages = chat.view()["messages"]
    assert roles(messages) == ["user", "assistant", "user", "assistant", "tool", "assistant"]

    view = approve(chat, *chat.approvals())

    assert chat.probe.tools == [PAID, PAID_BOB]
    assert roles(view["messages"]) == [*roles(messages), "tool", "assistant"]
    check_thread(chat)
    assert texts(chat.probe.inputs[-1])[:2] == ["Hello", echo("Hello")]


def test_a_graph_that_is_no_chat_gives_its_result(old):
    chat = old("job")

    answer(chat, "Pay 5?", True)

    assert chat.run(chat.runs()[-1]["id"])["result"] == {"amount": 5, "is_paid": True}


def test_a_subgraph_keeps_its_own_state(old):
    chat = old("remembering")

    answer(chat, "Go?", "yes")

    check_thread(chat)
    assert [calls for _, calls in chat.probe.tools] == [0, 1, 1, 2]


@pytest.mark.parametrize(
    ("name", "code"), [("failed_tool", "agent_error"), ("failed_model", "agent_error")]
)
def test_a_failed_thread_says_so_and_takes_a_new_turn(old, name, code):
    chat = old(name)
    (run,) = chat.runs()

    assert (run["status"], run["error"]["code"]) == ("failed", code)
    assert SECRET not in str([frame.event for frame in chat.log()])
    check_thread(chat)
    assert len(chat.probe.tools) <= 1


@pytest.mark.parametrize(
    ("name", "tools", "last"),
    [
        ("cut_off", [LOOKED], "End."),
        ("only_input", [], echo("Hello")),
        ("failed_after_answer", [("try", "yes")] * 2, echo("ask")),
        ("failed_in_subgraph", [("try", "yes")] * 2, echo("ask")),
    ],
)
def test_a_retry_goes_on_from_the_step_that_did_not_end(old, name, tools, last):
    chat = old(name)
    assert chat.approvals() == []

    chat.apply("retry")

    messages = chat.settled()["messages"]
    assert (chat.probe.tools, texts(messages)[-1]) == (tools, last)
    assert roles(messages).count("user") == 1
    check_thread(chat)
