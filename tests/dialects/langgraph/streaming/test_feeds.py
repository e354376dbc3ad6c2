"""Joining streams, and resuming them."""

import itertools
from ast import PyCF_ALLOW_TOP_LEVEL_AWAIT

import pytest
from langgraph_sdk import get_client, get_sync_client
from langgraph_sdk.errors import BadRequestError, UnprocessableEntityError

from tests.dialects.langgraph.streaming.reading import (
    MODES,
    TARGETS,
    Thread,
    saying,
    says,
    texts_shown,
    until,
)
from tests.support import docs
from tests.support.checks import check_thread
from tests.support.proxy import CuttingProxy
from tests.support.script import call, gate, script
from tests.support.waiting import wait_until

HALTING = script(["One two", gate("mid"), " three."])


def test_a_stream_resumes_after_any_frame_on_another_node(thread_of, nodes):
    thread = thread_of("tools")
    asked = saying(script(call("consult", question="Why?"), "So."))
    parts = thread.run(asked, stream_subgraphs=True)
    run_id = parts[0].data["run_id"]

    assert len({part.id for part in parts}) == len(parts)
    with get_sync_client(url=f"{nodes.worker.url}/langgraph") as client:
        thread.client = client
        assert list(thread.join(run_id, last_event_id="-1")) == parts
        for index, part in enumerate(parts):
            assert list(thread.join(run_id, last_event_id=part.id)) == parts[index + 1 :]
        for mode in MODES:
            rest = [one for one in parts[6:] if one.event.startswith(mode.removesuffix("-tuple"))]
            assert list(thread.join(run_id, last_event_id=parts[5].id, stream_mode=mode)) == rest


def test_a_pause_is_replayed_as_it_was_once_its_task_has_gone_on(thread_of):
    thread = thread_of("asking_twice")
    runs = [thread.run(saying("Hi"))]
    runs += [thread.run(command={"resume": "yes"}) for _ in range(2)]
    runs += [thread.run(), thread.run(saying("Again"))]

    for first, *parts in runs:
        _, *later = thread.join(first.data["run_id"])
        assert [part[:2] for part in later] == [part[:2] for part in parts]


def test_a_reload_in_mid_answer_gets_the_whole_answer(thread_of):
    thread = thread_of("chat")
    first, *_ = until(left := thread.stream(saying(HALTING)), says("two"))
    left.close()

    joined = thread.join(first.data["run_id"], last_event_id="-1", params={"checkpoint_id": "any"})
    parts = until(joined, says("two"))
    assert texts_shown(parts) == [HALTING, "One two"]
    thread.probe.open()
    assert texts_shown([*parts, *until(joined, says("three"))]) == [HALTING, "One two three."]


def test_the_sdk_goes_on_by_itself_after_a_cut(thread_of, nodes):
    thread = thread_of("chat")
    with CuttingProxy(nodes.api.port) as proxy:
        thread.client = get_sync_client(url=f"{proxy.url}/langgraph")
        parts = until(stream := thread.stream(saying(HALTING)), says("two"))
        proxy.cut()
        thread.probe.open()
        parts += stream

        assert list(thread.join(parts[0].data["run_id"])) == parts
        thread.client.close()


def test_a_takeover_takes_back_the_lost_workers_text(serve, tmp_path):
    targets = [target for target in TARGETS if target.startswith("chat=")]
    api = serve(targets, "api")
    worker = serve(targets, lease_seconds=1, poll_seconds=0.1)
    with get_sync_client(url=f"{api.url}/langgraph") as client:
        thread = Thread(client, "chat", tmp_path)
        parts = until(stream := thread.stream(saying(HALTING)), says("two"))
        worker.kill()
        serve(targets, lease_seconds=1, poll_seconds=0.1)
        parts += until(stream, says("two"))
        assert texts_shown(parts) == [HALTING, "One two"]
        thread.probe.open()
        parts += stream

    steps = [part.event for part in parts if part.event != "messages"]
    assert steps == ["metadata", "values", "updates", "values"]


def test_a_steer_is_in_the_values_before_it_is_answered(thread_of, nodes, new_chat):
    thread = thread_of("tools")
    stream = thread.stream(saying(script(["Hm", gate("mid"), call("look", key="a")])))
    parts = until(stream, says("Hm"))
    chat = new_chat("tools", nodes.api, thread.id)
    chat.offer("steer", message={"id": "steer", "content": "Hurry"})
    thread.probe.open()
    parts += until(stream, says("Hurry"))

    assert texts_shown(parts)[1:] == ["Hm", "Found a.", "Hurry", "You said: Hurry"]
    updates = [part.data for part in (*parts, *stream) if part.event == "updates"]
    assert [[*update] for update in updates] == [["model"], ["tools"], ["model"]]


def test_a_run_of_another_dialect_can_be_joined(thread_of, nodes, new_chat):
    thread = thread_of("tools")
    chat = new_chat("tools", nodes.api, thread.id)
    logged = chat.say(script(call("look", key="a"), "Found."))

    parts = list(thread.join(chat.runs()[0]["id"]))

    assert "RAW" not in str(logged)
    assert [event for event, _ in itertools.groupby(part.event for part in parts)] == [
        *("metadata", "values", "messages", "updates", "values", "custom"),
        *("messages", "updates", "values", "messages", "updates", "values"),
    ]
    said = [part.data for part in parts if part.event == "messages"]
    assert said[0][0]["tool_call_chunks"][0]["name"] == "look"
    told = [(message["content"], where["langgraph_node"]) for message, where in said[-2:]]
    assert told == [("Found a.", "tools"), ("Found.", "model")]


def test_the_stock_ag_ui_client_can_watch_a_run_of_this_dialect(thread_of, nodes, new_chat):
    thread = thread_of("tools")
    thread.run(saying(script(call("consult", question="Why?"), "So.")), stream_subgraphs=True)

    check_thread(new_chat("tools", nodes.api, thread.id))


def test_a_threads_stream_has_each_run_and_resumes(thread_of):
    thread = thread_of("chat")
    runs = [thread.run(saying("Hi"), stream_mode=mode) for mode in ("updates", "values")]

    def follow(count, **options):
        return list(
            itertools.islice(thread.client.threads.join_stream(thread.id, **options), count)
        )

    parts = follow(7, last_event_id="-")
    ends = [parts[2], parts[6]]
    assert parts == [*runs[0], ends[0], *runs[1], ends[1]]
    assert ends[0].data == {"status": "run_done", "run_id": runs[0][0].data["run_id"]}
    for index, part in enumerate(parts[:-1]):
        assert follow(1, last_event_id=part.id) == [parts[index + 1]]
    life = follow(4, last_event_id="-", stream_mode="lifecycle")
    assert life == [part for part in parts if part.event == "metadata"]


def test_a_threads_stream_starts_from_now(thread_of, nodes):
    thread = thread_of("chat")
    thread.run(saying("Hi"))
    with nodes.api.http.stream("GET", f"/langgraph/threads/{thread.id}/stream") as response:
        run_id = thread.run(saying("Again"))[0].data["run_id"]
        assert run_id in next(line for line in response.iter_lines() if line.startswith("data"))


def test_a_joined_run_is_cancelled_on_disconnect_if_that_is_asked(thread_of):
    thread = thread_of("chat")
    run_id = next(thread.stream(saying(HALTING))).data["run_id"]

    until(joined := thread.join(run_id, cancel_on_disconnect=True), says("two"))
    joined.close()

    wait_until(lambda: thread.probe.values("cancelled"), "the model to be cancelled")


def test_a_run_with_no_thread_is_joined_by_its_id(thread_of, nodes):
    run = thread_of("chat").client.runs.create(None, "chat", input=saying("Hi"))

    assert "You said: Hi" in nodes.api.http.get(f"/langgraph/runs/{run['run_id']}/stream").text


def test_a_served_graph_can_call_another_by_remote_graph(thread_of, nodes):
    parts = thread_of("calling").run(saying(f"{nodes.api.url}/langgraph"), stream_subgraphs=True)

    assert parts[-1].data["notes"] == ["a", "b"]


async def test_the_example_of_the_docs(nodes):
    code = docs.read("langgraph-sdk.md").partition("## Streams")[2].split("```")[1]
    code = code.removeprefix("python").replace("greeter", "chat")
    async with get_client(url=f"{nodes.api.url}/langgraph") as client:
        await eval(compile(code, "Streams", "exec", PyCF_ALLOW_TOP_LEVEL_AWAIT), {"client": client})


def test_what_is_not_served_is_refused_before_a_run_is_made(thread_of):
    thread = thread_of("chat")
    run_id = thread.run(saying("Hi"))[0].data["run_id"]

    for refused in (
        thread.stream(saying("Hi"), stream_mode=["values", "debug"]),
        thread.join(run_id, stream_mode="messages"),
        thread.client.threads.join_stream(thread.id, stream_mode="state_update"),
    ):
        with pytest.raises(UnprocessableEntityError, match="does not serve the `stream_mode`"):
            list(refused)
    for last_event_id in ("soon", "99999-0"):
        with pytest.raises(BadRequestError):
            list(thread.join(run_id, last_event_id=last_event_id))
    assert len(thread.client.runs.list(thread.id)) == 1
