"""A statement that Postgres gives up on costs no run, reader or loop that can do without it."""

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from tests.faults.services import execute, query
from tests.support.checks import check_problem, check_thread
from tests.support.events import outcome, streamed_text, texts
from tests.support.script import call, gate, script
from tests.support.waiting import wait_until

TIME_OUT = "raise query_canceled using message = 'canceling statement due to statement timeout'"


def time_out_writes(database, table, when="true"):
    execute(
        database,
        f"create function slow() returns trigger language plpgsql as $$ begin {TIME_OUT}; end $$",
        f"""create trigger slow before insert or update on runwire.{table}
            for each row when ({when}) execute function slow()""",
    )


def test_a_request_that_times_out_is_told_to_come_back(database, chat):
    time_out_writes(database, "runs")

    response = chat.server.http.post("/agents/chat", json=chat.body("hello"))

    assert check_problem(response, 503)["code"] == "database_unavailable"
    assert response.headers["retry-after"]


def test_a_long_lock_under_a_short_timeout_only_pauses_a_run(database, start, new_chat):
    name = conninfo_to_dict(database)["dbname"]
    execute(database, f"alter database {name} set statement_timeout = 400")
    chat = new_chat("one_node", start("all"))
    tab = chat.tab().start(script(["Paying", gate("go"), call("charge_async_ask")]))
    tab.until_text("Paying")
    waits = set()

    def has_waited_often():
        sql = "select query_start from pg_stat_activity where wait_event_type = 'Lock'"
        waits.update(query(database, sql))
        return len(waits) > 6

    with psycopg.connect(database) as holder:
        holder.execute("lock table runwire.effects")
        chat.probe.open()
        wait_until(has_waited_often, "several timeouts")

    assert texts(tab.finish().messages, "tool") == ["receipt 1"]
    check_thread(chat, tab)


@pytest.mark.parametrize(
    ("when", "stored"),
    [
        pytest.param("nextval('tries') % 3 = 1", "msgpack", id="now and then"),
        pytest.param("new.result_type = 'msgpack'", "unstorable", id="always, for its result"),
    ],
)
def test_an_effect_whose_record_times_out_does_not_fail(database, start, new_chat, when, stored):
    chat = new_chat("one_node", start("all"))
    execute(database, "create sequence tries")
    time_out_writes(database, "effects", when)

    tab = chat.tab().send(script(call("charge_async_ask")))

    assert outcome(tab.events) == "success"
    assert texts(tab.messages, "tool") == ["receipt 1"]
    assert (stored,) in query(database, "select result_type from runwire.effects")


def time_out_reads(database, table, when):
    """Put a view in the table's place. Writes go through it."""
    execute(
        database,
        f"""create function slow(fails bool) returns bool language plpgsql as $$
            begin if fails then {TIME_OUT}; end if; return true; end $$""",
        f"""alter table runwire.{table} rename to hidden;
            create view runwire.{table} as select * from runwire.hidden where slow({when})""",
    )


def mend_reads(database):
    execute(database, "create or replace function slow(fails bool) returns bool return true")


def test_a_run_can_be_stopped_after_its_commands_could_not_be_read(database, start, chat):
    worker = start(url=make_conninfo(database, application_name="worker"))
    tab = chat.tab().start(script(["Before", gate("never")])).until_text("Before")
    its_read = "current_setting('application_name') = 'worker' and current_query() ~ 'body'"
    time_out_reads(database, "commands", its_read)

    stop = chat.offer("stop")
    worker.wait_logged("were not read")
    mend_reads(database)

    assert chat.socket.final(stop)["status"] == "applied"
    assert outcome(tab.finish().events) == "cancelled"


def test_a_thread_whose_log_cannot_be_read_holds_up_no_other(database, start, chat_with):
    start()
    chats = bad, good = chat_with(), chat_with()
    streams = [chat.post(chat.body(script(["One", gate("go"), " two"]))) for chat in chats]
    for stream in streams:
        stream.until("TEXT_MESSAGE_CONTENT")
    reads_it = f"thread_id = '{bad.id}' and current_query() ~ 'offset_bytes'"
    time_out_reads(database, "events", reads_it)

    bad.probe.open()
    bad.server.wait_logged("Waiting for the database")
    good.probe.open()

    streams[1].finish()
    assert streamed_text(streams[1].events) == "One two"
    bad.server.wait_logged("could not be read")
    mend_reads(database)
    assert streamed_text([frame.event for frame in bad.log()]) == "One two"
