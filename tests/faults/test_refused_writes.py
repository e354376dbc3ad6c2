"""A run whose write Postgres refuses fails alone and once. One that is kept waiting goes on."""

from functools import partial

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from runwire.store.database import OVERLOAD_TRIES
from tests.conftest import SERVERS
from tests.faults.flood_graphs import TARGETS, order
from tests.faults.services import execute, query
from tests.support.checks import check_thread
from tests.support.events import outcome, streamed_text, texts
from tests.support.script import echo, gate, script
from tests.support.server import Server
from tests.support.waiting import wait_until

MB = 1000_000
LOCK_WAITS = "select query_start from pg_stat_activity where wait_event_type = 'Lock'"
HELD = script(["So far", gate("mid"), " only."])


@pytest.fixture
def hurried(database, tmp_path, pytestconfig):
    """A server whose statements may take half a second."""
    url = make_conninfo(database, options="-c statement_timeout=500ms")
    with Server(TARGETS, url, tmp_path) as server:
        pytestconfig.stash[SERVERS].append(server)
        yield server
        pytestconfig.stash[SERVERS].remove(server)


def on_insert(database, table, condition, action):
    execute(
        database,
        f"""
        create function act() returns trigger language plpgsql
            as $$ begin {action}; return new; end $$;
        create trigger act before insert on runwire.{table}
            for each row when ({condition}) execute function act()
        """,
    )


def check_refused_alone(chat, neighbour, message):
    waiting = neighbour.tab().start(HELD).until_text("So far")
    tab = chat.tab().send("hello").send(message)
    neighbour.probe.open()

    assert tab.events[-1].get("code") == "write_refused", tab.events[-1]
    assert len(chat.probe.values("node")) == chat.run(tab.run_id)["attempts"] == 1
    assert streamed_text(waiting.finish().events) == "So far only."
    assert neighbour.run(waiting.run_id)["attempts"] == 1
    check_thread(chat, tab)
    assert texts(chat.probe.inputs[-1])[:2] == ["hello", echo("hello")]
    return tab


def test_a_large_write_that_cannot_end_in_time_fails_its_run(hurried, database, new_chat):
    # Whatever the machine, 10 MB take too long, and a few rows do not.
    on_insert(database, "pieces", "true", "perform pg_sleep(0.002)")
    chat, neighbour = new_chat("flood", hurried), new_chat("flood", hurried)

    tab = check_refused_alone(chat, neighbour, order("value", size=10 * MB, text="first"))

    assert "statement_timeout" in tab.events[-1]["message"]


@pytest.mark.thorough
def test_100_mb_under_a_short_timeout_fail_their_run(hurried, database, new_chat):
    on_insert(database, "pieces", "true", "perform pg_sleep(0.002)")
    chat, neighbour = new_chat("flood", hurried), new_chat("flood", hurried)

    check_refused_alone(chat, neighbour, order("value", size=100 * MB))


@pytest.mark.parametrize(
    ("table", "column", "state"),
    [("events", "lines", "22000"), ("writes", "body", "XX000"), ("messages", "body", "54000")],
)
def test_a_write_that_postgres_will_never_take_fails_its_run(
    serve, database, new_chat, table, column, state
):
    server = serve(TARGETS)
    # The user's own message has the word too, in escaped quotes.
    condition = f"""new.{column} like '%poison%' and new.{column} not like '%do [%'"""
    if table == "events":
        condition = """new.lines like '%"poison"%'"""
    on_insert(database, table, condition, f"raise sqlstate '{state}'")
    chat, neighbour = new_chat("flood", server), new_chat("flood", server)

    check_refused_alone(chat, neighbour, order("named_value", key="poison"))


def test_a_run_whose_first_events_are_refused_fails(serve, database, new_chat):
    chat = new_chat("flood", serve(TARGETS))
    on_insert(database, "events", "new.lines like '%poison%'", "raise sqlstate '22000'")

    frames = chat.say("poison")

    assert frames[-1].event["code"] == "write_refused"
    check_thread(chat)


@pytest.mark.parametrize(
    ("table", "size"),
    [("events", 2), ("pieces", 10 * MB), ("past_values", 2)],
    ids=["small", "large", "last"],
)
def test_a_run_whose_write_times_out_on_a_lock_waits(hurried, database, new_chat, table, size):
    chat = new_chat("flood", hurried)
    tab = chat.tab().start(order("branches", size=size, count=1, gate_at=0))
    chat.probe.reached("mid")
    waits = set()

    def has_waited_enough():
        waits.update(query(database, LOCK_WAITS))
        return len(waits) > OVERLOAD_TRIES + 1

    with psycopg.connect(database) as holder:
        holder.execute(f"lock runwire.{table} in share mode")
        chat.probe.open()
        wait_until(has_waited_enough, "writes to time out")

    assert outcome(tab.finish().events) == "success"
    assert chat.run(tab.run_id)["attempts"] == 1
    check_thread(chat, tab)


def test_a_small_write_is_not_blamed_however_often_it_times_out(serve, database, new_chat):
    chat = new_chat("flood", serve(TARGETS))
    execute(database, "create sequence public.tries")
    action = f"if nextval('public.tries') <= {OVERLOAD_TRIES + 2} then raise query_canceled; end if"
    on_insert(database, "pieces", "true", action)

    tab = chat.tab().send(order("value", size=MB // 10))

    assert outcome(tab.events) == "success"
    assert chat.probe.values("node") == ["value"]


def test_runs_that_share_a_commit_with_a_refused_one_go_on(serve, database, new_chat):
    server = serve(TARGETS)
    on_insert(database, "events", """new.lines like '%"poison"%'""", "raise sqlstate '22000'")
    first, guilty, *innocent = chats = [new_chat("flood", server) for _ in range(4)]
    tabs = []
    for chat in chats:
        key = "poison" if chat is guilty else "fine"
        tabs.append(chat.tab().start(order("named_value", key=key, waits=True)))
        chat.probe.reached("mid")

    # While one commit is held up, all that the others write piles up for the next.
    with psycopg.connect(database) as holder:
        holder.execute("lock runwire.events in share mode")
        first.probe.open()
        wait_until(lambda: query(database, LOCK_WAITS), "a commit to wait")
        for chat in (guilty, *innocent):
            chat.probe.open()
            wait_until(partial(chat.probe.values, "sent"), "the node to send its event")

    endings = [tab.finish().events[-1].get("code") for tab in tabs]
    assert endings == [None, "write_refused", None, None]
    assert [chat.probe.values("node") for chat in chats] == [["named_value"]] * 4


def test_a_large_write_holds_up_no_other_run_and_no_lease(serve, database, new_chat):
    server = serve(TARGETS, lease_seconds=2)
    on_insert(database, "pieces", "true", "perform pg_advisory_xact_lock_shared(1)")
    chat, neighbour = new_chat("flood", server), new_chat("flood", server)

    with psycopg.connect(database, autocommit=True) as holder:

        def look(sql):
            return holder.execute(sql).fetchone()

        holder.execute("select pg_advisory_lock(1)")
        tab = chat.tab().start(order("value", size=3 * MB))
        wait_until(lambda: look("select 1 from pg_locks where not granted"), "the large write")
        due = look("select max(due_at) from runwire.runs")

        assert texts(neighbour.tab().send("hello").messages) == ["hello", echo("hello")]
        wait_until(lambda: look("select max(due_at) from runwire.runs") > due, "a renewal")

    assert outcome(tab.finish().events) == "success"


@pytest.mark.parametrize("event", ["RUN_STARTED", "RUN_FINISHED"])
def test_a_small_write_that_is_always_slow_outlasts_the_timeout(hurried, database, new_chat, event):
    chat = new_chat("flood", hurried)
    on_insert(database, "events", f"new.lines like '%{event}%'", "perform pg_sleep(0.6)")

    tab = chat.tab().send("hello")

    assert outcome(tab.events) == "success"
    assert chat.run(tab.run_id)["attempts"] == 1


@pytest.mark.thorough
def test_a_state_that_is_too_large_for_one_statement_does_not_end_its_thread(
    request, serve, database, new_chat
):
    patient = serve(TARGETS)
    chat = new_chat("flood", patient)
    tab = chat.tab()
    for _ in range(3):
        tab.send(order("branches", size=MB, count=3))
    patient.stop()
    chat = chat.via(request.getfixturevalue("hurried"))
    on_insert(database, "events", "length(new.lines) > 1000000", "perform pg_sleep(0.6)")

    tab = chat.tab().load().send("hello")

    assert outcome(tab.events) == "success"
    assert len(chat.view()["state"]["notes"]) == 9
    assert texts(chat.tab().load().messages)[-2:] == ["hello", echo("hello")]
