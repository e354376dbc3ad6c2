"""Cursors, and going on from one."""

import httpx
import pytest

from tests.support.chat import Chat
from tests.support.checks import check_problem, shown
from tests.support.events import kinds
from tests.support.script import call, gate, pause, script
from tests.support.sse import Stream

# The pauses keep neighbouring deltas from merging, so there are cursors inside messages.
WORDS = ["Let", pause(0.02), " me", pause(0.02), " look."]
BUSY_TURN = script(
    [*WORDS, call("lookup", key="a"), call("store", values={"notes": ["n"], "count": 1})],
    call("store", values={"count": 2}),
    WORDS,
)


def since(cursor):
    return {"Last-Event-ID": str(cursor)}


def test_a_finished_stream_resumes_at_every_cursor_to_the_same_bytes(chat, cluster):
    body = chat.body(BUSY_TURN)
    whole = chat.post(body).finish()
    assert {"TEXT_MESSAGE_CONTENT", "TOOL_CALL_RESULT", "STATE_DELTA"} <= {
        frame.event["type"] for frame in whole
    }
    assert [frame.cursor for frame in whole] == list(range(1, len(whole) + 1))

    nodes = [chat, chat.via(cluster.worker)]
    for cursor in range(len(whole)):
        node, rest = nodes[cursor % 2], whole[cursor:]
        assert node.run_events(body["runId"], since(cursor)).finish() == rest
        assert node.feed(after=cursor, follow=False).finish() == rest
        assert node.post(body, since(cursor)).finish() == rest


def test_a_live_stream_cut_after_every_event_loses_and_repeats_nothing(chat, cluster):
    gated = [part for word in ("a", " b", " c") for part in (word, gate(word.strip()))]
    run = chat.submit(script([*gated, call("store", values={"count": 1})], WORDS))
    nodes = [chat, chat.via(cluster.worker)]

    frames = []
    while not frames or frames[-1].event["type"] != "RUN_FINISHED":
        with nodes[len(frames) % 2].run_events(run["id"], since(len(frames))) as stream:
            frames += stream.take(1)
        if frames[-1].event["type"] == "TEXT_MESSAGE_CONTENT":
            chat.probe.open(frames[-1].event["delta"].strip())

    assert frames == chat.log()
    assert shown(chat.tab().replay(frames).report()) == shown(chat.view())


def test_a_client_cut_at_every_cursor_catches_up_by_restatement(chat):
    whole = chat.say(BUSY_TURN)
    view = shown(chat.view())

    for cursor in range(1, len(whole)):
        assert shown(chat.tab().replay(whole[:cursor]).load().report()) == view, cursor


def test_a_stream_cut_inside_frames_resumes_from_the_last_whole_one(chat, proxy):
    run = chat.submit(BUSY_TURN)
    proxy.reply_limit = 1500

    frames, cuts = [], 0
    while not frames or frames[-1].event["type"] != "RUN_FINISHED":
        url = f"{proxy.url}{chat.path}/runs/{run['id']}/events"
        with httpx.stream("GET", url, headers=since(len(frames)), trust_env=False) as response:
            stream = Stream(response)
            try:
                stream.finish()
            except httpx.TransportError:
                cuts += 1
        frames += stream.frames

    assert cuts > 1
    assert frames == chat.log()


def test_cursors_count_on_across_runs(chat):
    first, second = chat.say("first"), chat.say("second")

    assert chat.log() == first + second
    assert second[0].cursor == first[-1].cursor + 1
    assert [(run["firstCursor"], run["lastCursor"]) for run in chat.runs()] == [
        (1, first[-1].cursor),
        (second[0].cursor, second[-1].cursor),
    ]


def test_a_runs_events_stay_within_that_run(chat):
    turns = [chat.say(text) for text in ("first", "second", "third")]
    middle = chat.runs()[1]["id"]

    assert chat.run_events(middle).finish() == turns[1]
    assert chat.run_events(middle, after=0).finish() == turns[1]


def test_a_restatements_cursor_is_a_place_to_go_on_from(chat):
    live = chat.post(chat.body(script(["one", gate("mid"), " two"])))
    live.until("TEXT_MESSAGE_CONTENT")
    with chat.feed() as opening:
        while opening.cursor is None:
            opening.until()
    chat.probe.open("mid")

    rest = chat.feed(after=opening.cursor, follow=False).finish()

    assert rest == live.finish()[opening.cursor :]
    assert shown(chat.tab().replay(opening.frames + rest).report()) == shown(chat.view())


def test_the_header_wins_over_the_query(chat):
    whole = chat.say("hello")

    assert chat.feed(since(3), after=1, follow=False).finish() == whole[3:]


def test_a_cursor_at_the_end_of_a_run_gets_204(chat):
    end = chat.say("first")[-1].cursor
    chat.say("second")
    path = f"{chat.path}/runs/{chat.runs()[0]['id']}/events"

    assert chat.server.http.get(path, headers=since(end)).status_code == 204
    assert chat.server.http.get(path, params={"after": end}).status_code == 204


def test_a_feed_at_the_end_of_the_log_waits_for_the_next_run(chat):
    feed = chat.feed(after=chat.say("first")[-1].cursor)

    second = chat.say("second")

    assert feed.take(len(second)) == second
    assert kinds(feed.events)[0] == "RUN_STARTED"


@pytest.fixture(scope="module")
def finished(cluster):
    with Chat(cluster.api) as chat:
        body = chat.body("hello")
        yield chat, body, chat.post(body).finish()[-1].cursor


@pytest.mark.parametrize("cursor", ["abc", "1.5", "-1", "1e3", "1_0", "9" * 30, "ahead"])
def test_a_bad_cursor_gets_400(finished, cursor):
    chat, body, end = finished
    cursor = end + 1 if cursor == "ahead" else cursor

    for path in (f"{chat.path}/events", f"{chat.path}/runs/{body['runId']}/events"):
        for given in ({"headers": since(cursor)}, {"params": {"after": cursor}}):
            with chat.server.http.stream("GET", path, **given) as response:
                assert response.status_code == 400
                response.read()
                check_problem(response, 400)
    check_problem(chat.request(body, since(cursor)), 400)
