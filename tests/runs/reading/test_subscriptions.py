"""Many threads on one connection: `subscribe` and `POST /events`."""

import json

from tests.support.chat import open_stream
from tests.support.checks import check_problem, shown
from tests.support.events import kinds
from tests.support.script import gate, script
from tests.support.sse import parse_frame


def pairs(frames):
    return [(frame.cursor, frame.event) for frame in frames]


def as_frames(feed):
    return [parse_frame(f"data: {json.dumps(event)}\n\n".encode()) for _, event in feed]


def follow_many(server, cursors):
    return open_stream(server, "POST", "/events", json={"threads": cursors})


def feed_of(stream, chat):
    return [(e["cursor"], e["event"]) for e in stream.events if e["threadId"] == chat.id]


def until_cursor(socket, chat, cursor):
    wanted = {"type": "event", "threadId": chat.id, "cursor": cursor}.items()
    socket.until(lambda message: wanted <= message.items(), f"cursor {cursor}")


def test_a_subscription_gives_the_log_from_its_cursor_and_follows_on(chat):
    chat.say("first")

    chat.apply("subscribe", after=3)
    until_cursor(chat.socket, chat, chat.say("second")[-1].cursor)

    assert chat.socket.feed(chat.id) == pairs(chat.log()[3:])


def test_a_subscription_with_no_cursor_opens_with_a_restatement(chat):
    live = chat.tab().start(script(["one", gate("mid"), " two"])).until_text("one")

    chat.apply("subscribe")
    chat.socket.until_event(chat.id, "TEXT_MESSAGE_CONTENT")
    chat.probe.open("mid")
    chat.socket.until_event(chat.id, "RUN_FINISHED")

    feed = chat.socket.feed(chat.id)
    assert feed[0][0] is None
    assert shown(chat.tab().replay(as_frames(feed)).report()) == shown(live.finish().report())


def test_a_whole_conversation_needs_only_the_socket(chat):
    chat.say("first")
    chat.apply("subscribe")

    chat.apply("follow_up", message={"id": "m", "content": script(["one", gate("mid")])})
    chat.socket.until_event(chat.id, "TEXT_MESSAGE_CONTENT")
    chat.apply("stop")

    chat.socket.until_event(chat.id, "RUN_FINISHED", outcome={"type": "cancelled"})
    tab = chat.tab().replay(as_frames(chat.socket.feed(chat.id)))
    assert shown(tab.report()) == shown(chat.view())


def test_unsubscribing_ends_one_threads_events_and_not_anothers(new_chat):
    left, kept = new_chat(), new_chat()
    socket = kept.socket
    for chat in (left, kept):
        socket.do(chat.command("subscribe", after=chat.say("first")[-1].cursor))

    assert socket.do(left.command("unsubscribe"))["status"] == "applied"
    left.say("second")
    second = kept.say("second")

    until_cursor(socket, kept, second[-1].cursor)
    assert (socket.feed(left.id), socket.feed(kept.id)) == ([], pairs(second))


def test_subscribing_twice_does_not_double_the_events(chat):
    end = chat.say("first")[-1].cursor
    for _ in range(2):
        chat.do("subscribe", after=end)

    later = chat.say("second") + chat.say("third")

    until_cursor(chat.socket, chat, later[-1].cursor)
    assert chat.socket.feed(chat.id) == pairs(later)


def test_a_subscription_to_an_unknown_thread_or_a_bad_cursor_is_rejected(chat):
    chat.refuse("subscribe")
    end = chat.say("first")[-1].cursor

    for after in (end + 1, -1, "start"):
        chat.refuse("subscribe", after=after)

    chat.apply("subscribe", after=end)


def test_one_response_follows_many_threads_each_from_its_own_cursor(new_chat, cluster):
    chats = [new_chat() for _ in range(12)]
    for chat in chats:
        chat.submit(script(["one", gate("mid"), " two"]))
    for chat in chats:
        chat.probe.reached("mid")
    cursors = {chat.id: index % 3 for index, chat in enumerate(chats)}

    with follow_many(cluster.api, cursors) as stream:
        for chat in chats:
            chat.probe.open("mid")
        for _ in chats:
            stream.until(where=lambda item: item["event"]["type"] == "RUN_FINISHED")

    for chat in chats:
        assert feed_of(stream, chat) == pairs(chat.log()[cursors[chat.id] :])


def test_a_null_cursor_opens_with_a_restatement(chat):
    end = chat.say("first")[-1].cursor

    with follow_many(chat.server, {chat.id: None}) as stream:
        stream.until(cursor=end)

    feed = feed_of(stream, chat)
    assert {cursor for cursor, _ in feed[:-1]} == {None}
    assert "MESSAGES_SNAPSHOT" in kinds([event for _, event in feed])
    assert shown(chat.tab().replay(as_frames(feed)).report()) == shown(chat.view())


def test_a_thread_that_cannot_be_followed_does_not_end_the_others(new_chat, cluster):
    unknown, ahead, good = new_chat(), new_chat(), new_chat()
    ahead.say("first")
    end = good.say("first")[-1].cursor

    with follow_many(cluster.api, {unknown.id: None, ahead.id: 999, good.id: end}) as stream:
        errors = {frame.event["threadId"]: frame.event["error"] for frame in stream.take(2)}
        second = good.say("second")
        stream.until(cursor=second[-1].cursor)

    assert errors.keys() == {unknown.id, ahead.id}
    assert all(error["code"] and error["message"] for error in errors.values())
    assert feed_of(stream, good) == pairs(second)


def test_a_malformed_list_of_threads_gets_422(cluster):
    for body in ({}, {"threads": ["a"]}, {"threads": {"a": "start"}}, {"threads": {"a\x00": 0}}):
        with cluster.api.http.stream("POST", "/events", json=body) as response:
            assert response.status_code == 422, body
            response.read()
            check_problem(response, 422)
