"""The Python client against real servers, through networks that misbehave."""

import asyncio
import socket
import threading
import uuid
from contextlib import aclosing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psycopg
import pytest
from ag_ui.core import TextPart

from runwire.client import Client, Rejected, Unfollowed, Unreachable
from runwire.errors import Refusal, RunwireError
from tests.support.checks import check_thread
from tests.support.events import kinds, streamed_text, texts
from tests.support.script import call, echo, gate, script
from tests.support.server import free_port

HELD = script(["Before", gate("mid"), " after."])
MAIL = script(call("send_mail", to="a", body="hi"))


@pytest.fixture
async def client(cluster):
    async with Client(cluster.api.url) as client:
        yield client


@pytest.fixture(params=["socket", "http"])
async def commander(request, cluster):
    async with Client(cluster.api.url, websocket=request.param == "socket") as client:
        yield client


@pytest.fixture
async def far(proxy):
    async with Client(proxy.url) as client:
        yield client


def events(frames):
    return [frame.event.model_dump(mode="json", by_alias=True) for frame in frames]


def logged(chat):
    return [(frame.cursor, frame.event) for frame in chat.log()]


def received(frames):
    return list(zip([frame.cursor for frame in frames], events(frames), strict=True))


async def read(frames):
    return [frame async for frame in frames]


async def read_until(frames, kind):
    seen = [await anext(frames)]
    while seen[-1].event.type != kind:
        seen.append(await anext(frames))
    return seen


def prune(chat):
    with psycopg.connect(chat.server.database) as database:
        cursor = chat.view()["cursor"]
        database.execute("delete from runwire.events where thread_id = %s", [chat.id])
        database.execute(
            "update runwire.threads set pruned_cursor = %s where id = %s", [cursor, chat.id]
        )


@contextmanager
def gateway(*replies):
    """A stand-in for what sits in front of a server. It gives these replies, and keeps requests."""
    requests, left = [], list(replies)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            requests.append((self.command, self.headers.get("Last-Event-ID"), body))
            status, kind, content = left.pop(0)
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", requests
        finally:
            server.shutdown()


async def test_a_run_gives_exactly_the_logged_events(client, chat):
    text = script(["Line\u2028break 日本語", call("store", values={"count": 1})])
    frames = await read(client.run("chat", text, thread_id=chat.id))
    assert received(frames) == logged(chat)
    assert "Line\u2028break 日本語" in streamed_text(events(frames))
    check_thread(chat)


async def test_a_second_turn_posts_parts_and_state_and_replays_nothing(client, chat):
    chat.say("first")
    content, state = [TextPart(text="second")], {"feedback": "good"}
    frames = await read(client.run("chat", content, thread_id=chat.id, state=state))
    assert "MESSAGES_SNAPSHOT" not in kinds(events(frames))
    thread = await client.get_thread(chat.id)
    assert thread.messages[-1].content == echo("second")
    assert thread.state["feedback"] == "good"


async def test_the_same_run_id_from_another_client_is_the_same_run(client, far, chat):
    first = await read(client.run("chat", "hi", thread_id=chat.id, run_id="r"))
    assert await read(far.run("chat", "hi", thread_id=chat.id, run_id="r")) == first
    assert len(chat.probe.inputs) == 1


@pytest.mark.parametrize("limit", [950, 1111, 1500])
async def test_replies_cut_inside_frames_lose_and_repeat_nothing(far, proxy, chat, limit):
    proxy.reply_limit = limit
    text = script(["word " * 20, call("store", values={"count": 1})])
    frames = await read(far.run("chat", text, thread_id=chat.id))
    assert received(frames) == logged(chat)
    assert len(chat.runs()) == 1


async def test_a_post_whose_reply_is_lost_makes_one_run(proxy, chat):
    proxy.reply_limit = 1
    async with Client(proxy.url, on_outage=lambda: setattr(proxy, "reply_limit", None)) as client:
        run = await client.start("chat", "hi", thread_id=chat.id)
        frames = await read(client.join(chat.id, run.id))
        assert await read(client.join(chat.id, run.id, after=frames[-1].cursor)) == []
    assert proxy.reply_limit is None
    assert [each["id"] for each in chat.runs()] == [run.id]
    assert received(frames) == logged(chat)


async def test_a_post_that_steers_survives_a_cut(far, proxy, chat):
    chat.submit(script(call("lookup", key="k", gate="tool")))
    chat.probe.reached("tool")
    frames = far.run("chat", "this too", thread_id=chat.id, if_busy="steer")
    seen = [await anext(frames)]
    proxy.cut()
    chat.probe.open()
    seen += await read(frames)
    assert kinds(events(seen)).count("RUN_STARTED") == 1
    assert echo("this too") in streamed_text(events(seen))
    assert texts(chat.view()["messages"]).count("this too") == 1


async def test_a_cut_inside_a_restatement_repeats_nothing(proxy, chat):
    chat.say("long " * 500)
    proxy.reply_limit = 1500
    async with Client(proxy.url, on_outage=lambda: setattr(proxy, "reply_limit", None)) as client:
        frames = await read(client.follow(chat.id, until_idle=True))
    assert proxy.reply_limit is None
    assert events(frames) == [frame.event for frame in chat.feed(follow=False).finish()]


@pytest.mark.parametrize("method", ["follow", "subscribe"])
async def test_a_feed_goes_on_across_runs_and_cuts(far, proxy, chat, method):
    chat.say("first")
    async with aclosing(getattr(far, method)(chat.id, after=0)) as feed:
        seen = await read_until(feed, "RUN_FINISHED")
        chat.submit(HELD)
        seen += await read_until(feed, "TEXT_MESSAGE_CONTENT")
        proxy.cut()
        chat.probe.open()
        seen += await read_until(feed, "RUN_FINISHED")
    assert received(seen) == logged(chat)


async def test_one_connection_follows_many_threads_through_a_cut(far, proxy, new_chat):
    one, two = new_chat(), new_chat()
    one.say("hi")
    two.submit(HELD)
    seen = {one.id: [], two.id: [], "missing": []}
    async with aclosing(far.follow_many({"missing": None, one.id: 0, two.id: 0})) as feed:
        while not seen[two.id] or not seen["missing"]:
            item = await anext(feed)
            seen[item.thread_id].append(item)
        proxy.cut()
        two.probe.open()
        while sum(map(len, seen.values())) <= len(logged(one)) + len(logged(two)):
            item = await anext(feed)
            seen[item.thread_id].append(item)
    assert [type(item) for item in seen["missing"]] == [Unfollowed]
    assert [received(seen[each.id]) for each in (one, two)] == [logged(one), logged(two)]


@pytest.mark.parametrize("method", ["follow", "subscribe", "follow_many", "join"])
async def test_a_pruned_cursor_starts_afresh(client, chat, method):
    run = chat.submit("hi")
    chat.settled()
    prune(chat)
    feed = {
        "follow": client.follow(chat.id, after=2),
        "subscribe": client.subscribe(chat.id, after=2),
        "follow_many": client.follow_many({chat.id: 2}),
        "join": client.join(chat.id, run["id"], after=2),
    }[method]
    async with aclosing(feed):
        snapshot = (await read_until(feed, "MESSAGES_SNAPSHOT"))[-1].event
    assert [message.content for message in snapshot.messages] == ["hi", echo("hi")]


async def test_a_silent_connection_is_replaced(serve, new_chat):
    server = serve(heartbeat_seconds=0.2, lease_seconds=60)
    chat, outages = new_chat(server=server), []

    def wake():
        outages.append(True)
        server.thaw()
        chat.probe.open()

    async with Client(server.url, silence_seconds=2, on_outage=wake) as client:
        frames = client.run("chat", HELD, thread_id=chat.id)
        seen = await read_until(frames, "TEXT_MESSAGE_CONTENT")
        server.freeze()
        seen += await read(frames)
    assert outages
    assert received(seen) == logged(chat)


async def test_a_503_and_a_clean_end_inside_a_run_are_retried_as_the_same_request():
    started = b'id: 1\ndata: {"type":"RUN_STARTED","threadId":"t","runId":"r"}\n\n'
    finished = b'id: 2\ndata: {"type":"RUN_FINISHED","threadId":"t","runId":"r"}\n\n'
    replies = [
        (503, "text/html", b"<h1>Back soon</h1>"),
        (200, "text/event-stream", started + finished[:-1]),
        (200, "text/event-stream", b": beat\n\n" + finished),
    ]
    with gateway(*replies) as (url, requests):
        async with Client(url) as client:
            assert [frame.cursor for frame in await read(client.run("chat", "hi"))] == [1, 2]
    assert [cursor for _, cursor, _ in requests] == [None, None, "1"]
    assert [method for method, _, _ in requests] == ["POST", "POST", "GET"]
    assert requests[0] == requests[1]


async def test_a_queued_run_does_not_bring_back_its_deleted_thread(client, chat):
    chat.submit(HELD)
    reading = asyncio.create_task(read(client.run("chat", "next", thread_id=chat.id)))
    await asyncio.to_thread(chat.until_runs, 2)

    await client.delete_thread(chat.id)

    with pytest.raises(Refusal) as caught:
        await reading
    assert caught.value.code == "thread_not_found"
    assert chat.server.http.get(chat.path).status_code == 404


async def test_a_refused_socket_sends_the_command_over_http_until_it_is_settled():
    replies = [
        (403, "text/plain", b"No WebSockets here"),
        (202, "application/json", b'{"type":"ack","id":"c","status":"accepted"}'),
        (200, "application/json", b'{"type":"ack","id":"c","status":"applied"}'),
    ]
    with gateway(*replies) as (url, requests):
        async with Client(url) as client:
            assert (await client.steer("t", "hi", command_id="c")).status == "applied"
    assert [method for method, _, _ in requests] == ["GET", "POST", "POST"]
    assert requests[1] == requests[2]


async def test_another_kind_of_server_is_named_as_such():
    with gateway((200, "text/html", b"<h1>Hello</h1>")) as (url, _):
        async with Client(url) as client:
            with pytest.raises(Refusal, match="not a Runwire server"):
                await client.list_agents()


async def test_a_server_that_stays_away_or_says_nothing_is_unreachable():
    with socket.create_server(("127.0.0.1", 0)) as mute:
        for port in (free_port(), mute.getsockname()[1]):
            url = f"http://127.0.0.1:{port}"
            async with Client(url, retry_seconds=0.1, silence_seconds=0.2) as client:
                with pytest.raises(Unreachable, match=url):
                    await read(client.run("chat", "hi"))
                with pytest.raises(Unreachable, match=url):
                    await client.stop("t")


@pytest.mark.parametrize("url", ["", "127.0.0.1:8000", "http://", "http://127.0.0.1:99999"])
def test_a_bad_address_is_refused_at_once(url):
    with pytest.raises(RunwireError, match="not a server's address"):
        Client(url)


async def test_a_problem_document_is_a_refusal(client, chat):
    chat.submit(HELD)
    with pytest.raises(Refusal) as caught:
        await read(client.run("chat", "hi", thread_id=chat.id, if_busy="reject"))
    problem = chat.request(chat.body("hi"), if_busy="reject").json()
    assert (caught.value.status, caught.value.code) == (409, problem["code"])


async def test_stop_ends_the_run(commander, chat):
    run = await commander.start("chat", HELD, thread_id=chat.id)
    chat.probe.reached("mid")
    assert (await commander.stop(chat.id, run.id)).status == "applied"
    assert (await commander.get_run(chat.id, run.id)).status == "cancelled"


async def test_bad_commands_are_rejected_and_the_next_one_works(commander, chat):
    chat.say("hi")
    for thread_id, patch in [
        ("missing", []),
        (chat.id, [{"op": "explode"}]),
        (chat.id, [{"op": "remove", "path": "/nothing"}]),
    ]:
        with pytest.raises(Rejected):
            await commander.edit_state(thread_id, patch)
    await commander.edit_state(chat.id, [{"op": "add", "path": "/count", "value": 2}])
    assert chat.view()["state"]["count"] == 2


async def test_waiting_messages_enter_in_order_or_are_withdrawn(commander, chat):
    chat.submit(script(call("lookup", key="k", gate="tool")))
    chat.probe.reached("tool")
    await commander.follow_up(chat.id, "later", command_id="later", wait=False)
    await commander.follow_up(chat.id, "never", message_id="never", wait=False)
    await commander.steer(chat.id, "now", wait=False)
    await commander.withdraw(chat.id, "never")
    waiting = (await commander.get_thread(chat.id)).waiting
    assert [each.content for each in waiting] == ["later", "now"]
    chat.probe.open()
    assert (await commander.follow_up(chat.id, "later", command_id="later")).status == "applied"
    assert texts(chat.settled()["messages"], "user")[1:] == ["now", "later"]


async def test_a_command_that_waits_through_a_cut_is_applied_once(far, proxy, client, chat):
    chat.submit(script(call("lookup", key="k", gate="tool")))
    chat.probe.reached("tool")
    steering = asyncio.create_task(far.steer(chat.id, "now"))
    async with aclosing(client.follow(chat.id, after=0)) as feed:
        await read_until(feed, "CUSTOM")
    proxy.cut()
    chat.probe.open()
    assert (await steering).status == "applied"
    assert texts(chat.settled()["messages"]).count("now") == 1


async def test_an_approval_is_listed_decided_once_and_on_record(commander, new_chat):
    chat = new_chat("batched")
    chat.say(MAIL)
    async with aclosing(commander.follow_approvals(thread_id=chat.id)) as inbox:
        [approval] = (await anext(inbox)).items
        edited = {**approval.args, "to": "b"}
        ack = await commander.approve(chat.id, approval.id, edited_args=edited, actor="ann")
        assert (await anext(inbox)).items == []
    await read(commander.join(chat.id, ack.run_id))
    with pytest.raises(Rejected) as caught:
        await commander.deny(chat.id, approval.id)
    assert caught.value.code == "already_decided"
    assert caught.value.ack.decision["payload"]["approved"] is True
    [record] = (await commander.list_approvals(status="decided", thread_id=chat.id)).items
    assert (record.used_args, record.decisions[0].actor) == (edited, "ann")
    assert chat.probe.tools == [("send_mail", edited)]


async def test_falsy_answers_reach_the_graph_unchanged(client, chat):
    answers = [False, 0, None]
    chat.say(script(call("ask", questions=["a", "b", "c"])))
    for answer in answers:
        [question] = (await client.get_thread(chat.id)).interrupts
        ack = await client.resolve(chat.id, question.id, answer)
        await read(client.join(chat.id, ack.run_id))
    assert chat.probe.tools == [("ask", {"answers": answers})]


async def test_a_rewind_makes_a_branch_that_can_be_read_and_left(client, chat):
    chat.say("first")
    await client.rewind(chat.id, chat.view()["messages"][0]["id"], "second")
    assert texts(chat.settled()["messages"]) == ["second", echo("second")]
    branches = (await client.list_branches(chat.id)).items
    assert {branch.id: branch.current for branch in branches} == {1: False, 2: True}
    assert (branches[0].messages, branches[0].state) == (None, None)
    assert (await client.get_branch(chat.id, 1)).messages[0].content == "first"
    await client.switch_branch(chat.id, 1)
    assert (await client.get_thread(chat.id)).branch_id == 1


@pytest.mark.parametrize("thread_id", ["..", f"a b?#%é {uuid.uuid4()}"], ids=["dots", "signs"])
async def test_views_and_lists_cover_a_threads_life(client, thread_id):
    assert "chat" in [agent.name for agent in await client.list_agents()]
    for text in ("one", "two"):
        await read(client.run("chat", text, thread_id=thread_id))
    newest = await client.list_messages(thread_id, limit=2)
    oldest = await client.list_messages(thread_id, limit=2, cursor=newest.next_cursor)
    assert [page.items[0].content for page in (oldest, newest)] == ["one", "two"]
    assert [run.status for run in (await client.list_runs(thread_id)).items] == ["succeeded"] * 2
    await client.update_thread(thread_id, name="Mine", archived=True)
    [listed] = (await client.list_threads(agent="chat", archived=True, limit=1)).items
    assert (listed.id, listed.name) == (thread_id, "Mine")
    await client.delete_thread(thread_id)
    with pytest.raises(Refusal) as caught:
        await client.get_thread(thread_id)
    assert caught.value.status == 404
