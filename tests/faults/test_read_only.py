"""A node is unready while it cannot write, and every connection of its works again afterwards."""

import time

import pytest

from tests.faults.nodes import LEASE_SECONDS
from tests.faults.services import end_connections, pgbouncer, query, read_only
from tests.support.checks import check_problem, check_thread
from tests.support.events import streamed_text
from tests.support.postgres import temporary_postgres
from tests.support.script import gate, script
from tests.support.thorough import thorough
from tests.support.waiting import wait_until

HELD = script(["Before,", gate("down"), " during", gate("up"), " and after."])


@pytest.fixture(scope="module")
def postgres():
    """One of its own, as these tests change the whole server."""
    with temporary_postgres() as conninfo:
        yield conninfo


@pytest.fixture
def url(database, way):
    if way == "direct":
        yield database
        return
    with pgbouncer(database) as pooled:
        yield pooled


@pytest.mark.parametrize(
    ("scope", "cuts", "way", "seconds"),
    [
        ("database", True, "direct", 8),
        ("database", True, "pgbouncer", 0),
        thorough("role", True, "direct", 0),
        thorough("role", True, "pgbouncer", 0),
        thorough("system", True, "direct", 0),
        thorough("system", True, "pgbouncer", 0),
        thorough("system", False, "direct", 0),
        thorough("system", False, "pgbouncer", 0),
    ],
)
def test_a_read_only_spell_only_pauses_a_run(database, url, start, new_chat, scope, cuts, seconds):
    nodes = [start("api", url=url), start(url=url), start(url=url)]
    chat = new_chat("chat", nodes[0])
    tab = chat.tab().start(HELD).until_text("Before,")

    with read_only(database, scope):
        ends_at = time.monotonic() + seconds
        if cuts:
            end_connections(database)
        chat.probe.open("down")
        for node in nodes:
            assert check_problem(node.http.get("/readyz"), 503)["code"] == "database_unavailable"
        assert chat.view()["status"] == "running"
        time.sleep(max(ends_at - time.monotonic(), 0))  # The length of the spell is the input.
    for node in nodes:
        node.wait_ready()
    tab.until_text("during")
    due = "select due_at from runwire.runs"
    before = query(database, due)
    wait_until(lambda: query(database, due) > before, "a renewal of the lease")
    chat.probe.open()

    assert streamed_text(tab.finish().events) == "Before, during and after."
    assert chat.run(tab.run_id)["attempts"] == len(chat.probe.inputs) == 1
    check_thread(chat, tab.send("hello"))


@pytest.mark.parametrize("scope", [thorough("database"), thorough("role")])
def test_a_spell_that_open_sessions_do_not_notice_costs_nothing(database, start, chat, scope):
    start()
    tab = chat.tab().start(HELD).until_text("Before,")

    with read_only(database, scope):
        chat.probe.open("down")
        time.sleep(LEASE_SECONDS)  # The length of the spell is the input.
    chat.probe.open()

    assert streamed_text(tab.finish().events) == "Before, during and after."
    check_thread(chat, tab.send("hello"))


def test_asking_whether_a_node_is_ready_writes_nothing(database, api):
    writes = """
        select (select count(*) from runwire.metric_writers),
            pg_snapshot_xmax(pg_current_snapshot())::text::bigint
    """
    [(rows, transactions)] = query(database, writes)

    assert {api.http.get("/readyz").status_code for _ in range(50)} == {200}

    [(rows_now, transactions_now)] = query(database, writes)
    assert rows_now == rows
    assert transactions_now - transactions < 25  # Others may write to the same server.
