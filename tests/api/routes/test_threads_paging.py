"""What the routes offer to a page: the newest messages first, long polls, and prompt answers."""

from tests.support.chat import open_stream
from tests.support.checks import check_problem
from tests.support.events import texts
from tests.support.script import call, gate, script


def poll(chat, cursors, wait=10, **fields):
    body = {"threads": cursors, **fields}
    return chat.server.http.post("/events", params={"wait": wait}, json=body)


def newest(chat, count):
    """The restated messages, and the cursor of the page before them."""
    frames = poll(chat, {chat.id: None}, messages=count).json()["frames"]
    named = {frame["event"].get("name", frame["event"]["type"]): frame["event"] for frame in frames}
    earlier = named.get("runwire.earlier", {"value": {"nextCursor": None}})
    return named["MESSAGES_SNAPSHOT"]["messages"], earlier["value"]["nextCursor"]


def test_a_restatement_of_any_size_and_the_pages_before_it_make_the_transcript(chat):
    chat.say("first")
    chat.say(script(call("lookup", key="a")))
    whole = chat.view()["messages"]

    for count in range(1, len(whole)):
        messages, cursor = newest(chat, count)
        assert len(messages) == count
        assert chat.get("/messages", cursor=cursor)["messages"] + messages == whole
    assert newest(chat, len(whole)) == newest(chat, 1000) == (whole, None)


def test_a_short_restatement_keeps_all_of_a_running_turn(chat):
    chat.say("first")
    asked = script(call("lookup", key="a"), ["one", gate("mid")])
    chat.tab().start(asked).until_text("one")

    messages, cursor = newest(chat, 1)

    assert texts(messages)[0] == asked
    assert len(chat.get("/messages", cursor=cursor)["messages"]) == 2


def test_long_polls_give_the_log_once_and_in_order(chat):
    log = [(frame.cursor, frame.event) for frame in chat.say("first")]
    seen = []

    while len(seen) < len(log):
        frames = poll(chat, {chat.id: len(seen)}).json()["frames"]
        seen += [(frame["cursor"], frame["event"]) for frame in frames]

    assert seen == log
    assert poll(chat, {chat.id: len(log)}, wait=0).json() == {"frames": []}


def test_a_long_poll_answers_for_every_thread_that_it_opens(chat):
    chat.say("first")

    frames = poll(chat, {chat.id: None, "nobody's": None}).json()["frames"]

    last = {frame["threadId"]: frame for frame in frames}
    assert last[chat.id]["cursor"] == chat.view()["cursor"]
    assert last["nobody's"]["error"]["code"] == "thread_not_found"


def test_a_wait_or_a_page_size_out_of_range_is_refused(chat):
    check_problem(poll(chat, {chat.id: None}, wait=31), 422)
    check_problem(poll(chat, {chat.id: None}, wait="nan"), 422)
    check_problem(poll(chat, {chat.id: None}, messages=0), 422)


def test_a_stream_of_many_threads_opens_with_a_heartbeat(chat):
    chat.say("first")

    with open_stream(chat.server, "POST", "/events", json={"threads": {chat.id: 0}}) as stream:
        stream.until_heartbeat()
        assert stream.frames == []
