"""Wake-ups alone move work between nodes, and so does polling alone."""

import pytest

from tests.faults.services import Redis, end_connections, query
from tests.support.chat import open_stream
from tests.support.checks import check_thread
from tests.support.events import outcome, texts
from tests.support.script import call, gate, script
from tests.support.waiting import wait_until

# Longer than any test waits, so that only a wake-up can bring news.
NEVER_SECONDS = 600
LISTENERS = """
    select pid from pg_stat_activity
    where datname = current_database() and query ilike 'listen %' and state = 'idle'
"""


@pytest.fixture
def redis(tmp_path):
    server = Redis(tmp_path)
    server.start()
    yield server
    server.stop()


@pytest.fixture
def far_chat(start, new_chat):
    """Start an API node and a worker, and give a thread on the first."""

    def make(**settings):
        start(**settings)
        return new_chat("chat", start("api", **settings))

    return make


def approve_and_stop(chat):
    """Use each kind of news that crosses nodes: work, events, a command and its result."""
    chat.say("hello")
    tab = chat.tab().load()
    tab.send(script(call("pay", to="ann", amount=1), ["So far", gate("never"), " only."]))
    chat.apply("approve", interruptId=tab.interrupts[0]["id"])
    tab.attach().until_text("So far")
    chat.apply("stop")
    assert outcome(tab.finish().events) == "cancelled"
    assert texts(tab.messages)[-2:] == ["paid ann", "So far"]
    check_thread(chat, tab)


def test_redis_carries_wake_ups_also_after_it_restarts(redis, database, far_chat):
    chat = far_chat(redis_url=redis.url, poll_seconds=NEVER_SECONDS)
    redis.wait_for_listeners(2)
    approve_and_stop(chat)

    redis.stop()
    redis.start()

    redis.wait_for_listeners(2)
    approve_and_stop(chat)
    assert query(database, LISTENERS) == []


def test_postgres_carries_wake_ups_also_after_its_connections_end(database, far_chat):
    chat = far_chat(poll_seconds=NEVER_SECONDS)
    wait_until(lambda: len(query(database, LISTENERS)) == 2, "the listeners")
    approve_and_stop(chat)
    old = set(query(database, LISTENERS))

    end_connections(database)

    wait_until(lambda: len(set(query(database, LISTENERS)) - old) == 2, "new listeners")
    approve_and_stop(chat)


def test_losing_redis_mid_run_loses_nothing(redis, far_chat):
    chat = far_chat(redis_url=redis.url)
    tab = chat.tab().start(script(["Before", gate("down"), " and after."])).until_text("Before")

    redis.stop()
    chat.probe.open("down")

    assert texts(tab.finish().messages)[1:] == ["Before and after."]
    assert chat.run(tab.run_id)["attempts"] == 1
    approve_and_stop(chat)


def test_nodes_that_never_get_a_wake_up_work_by_polling(redis, database, start, new_chat):
    redis.stop()
    other, api = start("all", redis_url=redis.url), start("api", redis_url=redis.url)
    approve_and_stop(chat := new_chat("chat", api))
    chats = [chat, *(new_chat("chat", api) for _ in range(5))]
    for quiet in chats[1:]:
        quiet.via(other).say("hello")
    # With more threads watched than have changed of late, a poll reads only those with news.
    query(database, "update runwire.threads set updated_at = now() - interval '1 h' returning id")
    cursors = {"threads": {chat.id: chat.view()["cursor"] for chat in chats}}

    with open_stream(api, "POST", "/events", json=cursors) as feed:
        for busy in chats[1:3]:  # The first poll after a quiet time reads all.
            last = busy.via(other).say("news")[-1].cursor
            feed.until(threadId=busy.id, cursor=last)

        other.http.delete(chats[-1].path)

        assert feed.until(threadId=chats[-1].id).event["error"]["code"] == "thread_not_found"


@pytest.mark.parametrize("kind", ["steer", "stop"])
def test_a_command_that_was_accepted_during_a_step_holds_for_the_next(redis, start, new_chat, kind):
    redis.stop()
    deaf = start("all", redis_url=redis.url, poll_seconds=NEVER_SECONDS)
    chat = new_chat("chat", deaf)
    tab = chat.tab().start(script(call("lookup", key="a", gate="tool"), "Found it."))
    chat.probe.reached("tool")
    far = chat.via(start("api", redis_url=redis.url))

    sent = far.offer(kind, **({"message": {"id": "m", "content": "b"}} if kind == "steer" else {}))
    chat.probe.open("tool")

    assert far.socket.final(sent)["status"] == "applied"
    assert outcome(tab.finish().events) == ("success" if kind == "steer" else "cancelled")
    later_inputs = [texts(given)[-1] for given in chat.probe.inputs[1:]]
    assert later_inputs == (["b"] if kind == "steer" else [])
