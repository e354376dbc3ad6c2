"""Promoting a synchronous standby loses nothing that was shown, and runs go on."""

import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from runwire.store.primary import Primary, find_primary, split_hosts
from tests.faults.nodes import LEASE_SECONDS
from tests.faults.replication import Pair
from tests.faults.services import end_connections, execute, query, read_only
from tests.support.checks import check_problem, check_thread
from tests.support.events import streamed_text, texts
from tests.support.postgres import create_role
from tests.support.script import gate, script
from tests.support.thorough import thorough
from tests.support.waiting import wait_until

pytestmark = pytest.mark.server

HELD = script(["Before,", gate("down"), " during", gate("up"), " and after."])
WHOLE = "Before, during and after."


@pytest.fixture(scope="module")
def shared_pair():
    with Pair() as pair:
        yield pair


@pytest.fixture
def pair(shared_pair):
    shared_pair.rejoin()
    return shared_pair


@pytest.fixture
def order():
    return "primary first"


@pytest.fixture
def name(pair):
    name = f"test_{uuid.uuid4().hex}"
    execute(pair.primary.url, f"create database {name}")
    return name


@pytest.fixture
def database(pair, name, order):
    hosts = [pair.primary, pair.standby]
    yield pair.url(name, hosts if order == "primary first" else hosts[::-1])
    pair.standby.stop()
    pair.primary.configure("synchronous_standby_names", "")
    execute(pair.primary.url, f"drop database {name} with (force)")


def check_went_on(chat, tab):
    """The run ends with no step repeated, and its thread takes another turn."""
    chat.probe.open()
    assert streamed_text(tab.finish().events) == WHOLE
    assert chat.run(tab.run_id)["attempts"] == len(chat.probe.inputs) == 1
    check_thread(chat, tab.send("hello"))


@pytest.mark.parametrize(
    ("order", "how", "seconds"),
    [
        ("primary first", "freeze", 1.5 * LEASE_SECONDS),
        ("standby first", "stop", 0),
        thorough("primary first", "stop", 1.5 * LEASE_SECONDS),
        thorough("standby first", "freeze", 0),
    ],
)
def test_a_failover_only_pauses_a_run(pair, start, chat, how, seconds):
    start(), start()
    tab = chat.tab().start(HELD).until_text("Before,")
    watcher = chat.feed(after=0, follow=False)

    getattr(pair.primary, how)()
    chat.probe.open("down")
    chat.probe.reached("up")
    time.sleep(seconds)  # The length of the outage is the input.
    pair.promote()
    tab.until_text("during")
    chat.probe.open()
    watched = watcher.finish()

    assert watched == chat.log()
    check_went_on(chat, tab)


def test_nodes_follow_the_primary_there_and_back(pair, start, chat):
    start(poll_seconds=60)  # So it hears of work only if it listens to the new primary.
    tab = chat.tab().start(HELD).until_text("Before,")

    for gate_name, text in [("down", "during"), ("up", "after")]:
        pair.primary.stop()
        pair.promote()
        pair.rejoin()
        chat.probe.open(gate_name)
        tab.until_text(text)

    check_went_on(chat, tab)


def test_nodes_leave_a_primary_that_was_replaced_and_does_not_know(pair, start, chat):
    first = start()
    tab = chat.tab().start(HELD).until_text("Before,")

    pair.promote()
    chat.probe.open("down")
    tab.until_text("during")

    assert query(pair.standby.url, "select pg_is_in_recovery()") == [(False,)]
    check_went_on(chat, tab)
    first.kill()
    later = chat.via(start("all"))
    assert later.log() == chat.log()
    check_thread(later, later.tab().send("again"))


def test_a_migration_passes_over_a_primary_that_was_replaced(pair, name, start, new_chat):
    pair.promote()

    chat = new_chat("chat", start("all"))

    check_thread(chat, chat.tab().send("hello"))
    assert query(pair.url(name, [pair.standby]), "select to_regnamespace('runwire')") == [(None,)]


def test_among_equals_the_first_host_that_takes_writes_is_chosen(pair, name, database):
    pair.split()
    first, second = split_hosts(database)
    pair.primary.freeze()
    threading.Timer(0.2, pair.primary.thaw).start()  # The second host answers sooner.

    assert find_primary(database) == first

    with read_only(first):
        primary = Primary(database)
        primary.start()
        chosen = primary.conninfo
    try:
        assert chosen == second
        with read_only(second):
            end_connections(second)
            wait_until(lambda: primary.conninfo == first, "the host that takes writes again")
    finally:
        primary.stop()


@pytest.mark.parametrize("order", ["standby first"])
@pytest.mark.parametrize("grants", [[], ["revoke all on function pg_current_wal_lsn from public"]])
def test_a_role_with_no_privilege_finds_the_primary(pair, name, database, grants):
    role = conninfo_to_dict(create_role(pair.url(name, [pair.primary]), *grants))["user"]
    url = make_conninfo(database, user=role)

    assert find_primary(url) == split_hosts(url)[1]


@pytest.mark.parametrize("order", ["standby first"])
@pytest.mark.parametrize("how", ["stop", thorough("freeze")])
def test_a_node_starts_while_its_first_host_is_away(pair, start, new_chat, how):
    pair.primary.configure("synchronous_standby_names", "")
    getattr(pair.standby, how)()

    chat = new_chat("chat", start("all"))

    check_thread(chat, chat.tab().send("hello"))
    chat.server.wait_logged(f"The database at {pair.standby.address} cannot be used")


def test_a_node_is_unready_while_it_has_only_a_standby_or_only_a_primary(pair, api):
    for host in (pair.standby, pair.primary):
        host.stop()
        assert check_problem(api.http.get("/readyz"), 503)["code"] == "database_unavailable"
        host.start()
        api.wait_ready()


def test_a_standby_that_is_away_for_longer_than_a_lease_costs_no_takeover(pair, start, new_chat):
    node = start("all")
    idle, talking = new_chat("chat", node), new_chat("chat", node)
    tabs = [chat.tab().start(HELD).until_text("Before,") for chat in (idle, talking)]
    start()

    pair.standby.stop()
    talking.probe.open("down")
    time.sleep(2 * LEASE_SECONDS)
    pair.standby.start()

    check_went_on(idle, tabs[0])
    check_went_on(talking, tabs[1])


def holds(pair, name, text):
    """Tell whether a reader of the primary can see that text in the log."""
    sql = f"select from runwire.events where position('{text}' in lines) > 0"
    return bool(query(pair.url(name, [pair.primary]), sql))


def end_waits(pair, function):
    for pid in pair.waiting_commits():
        query(pair.primary.url, f"select {function}({pid})")


@pytest.mark.parametrize("function", ["pg_cancel_backend", "pg_terminate_backend"])
def test_a_commit_that_gave_up_on_the_standby_is_not_shown(pair, name, start, new_chat, function):
    # The worker's own readers get events from memory, and others from the database.
    node = start("all", lease_seconds=3 * LEASE_SECONDS)
    chat = new_chat("chat", node)
    tab = chat.tab().start(HELD).until_text("Before,")
    feeds = [chat.via(server).feed(after=0) for server in (node, start("api"))]

    def is_seen_on_the_primary():
        end_waits(pair, function)
        return holds(pair, name, "during")

    with ThreadPoolExecutor() as pool:
        shown = [pool.submit(read_until, feed, "during") for feed in feeds]
        pair.standby.stop()
        chat.probe.open("down")
        wait_until(is_seen_on_the_primary, "a commit that the standby lacks")
        reloaded = pool.submit(chat.view)
        time.sleep(1)  # Each node polls four times.
        was_shown = [reading.done() for reading in (*shown, reloaded)]
        pair.primary.stop()
        pair.standby.start()
        pair.promote()

    assert was_shown == [False, False, False]
    assert reloaded.result()["status"] == "running"
    assert [reading.result() for reading in shown] == [True, True]
    check_went_on(chat, tab)


def read_until(feed, text):
    while text not in feed.until("TEXT_MESSAGE_CONTENT").event["delta"]:
        pass
    return True


@pytest.mark.parametrize("setting", ["on", "off"])
def test_a_request_is_acknowledged_only_once_the_standby_has_it(
    pair, name, start, new_chat, setting
):
    execute(pair.primary.url, f"alter database {name} set synchronous_commit = {setting}")
    chat = new_chat("chat", start("api"))

    def is_seen_on_the_primary():
        end_waits(pair, "pg_cancel_backend")
        return query(pair.url(name, [pair.primary]), "select from runwire.runs")

    with ThreadPoolExecutor() as pool:
        pair.standby.stop()
        submitted = pool.submit(chat.submit, "hello")
        wait_until(is_seen_on_the_primary, "a commit that the standby lacks")
        pair.primary.stop()
        pair.standby.start()
        pair.promote()

    start()
    chat.settled()
    assert chat.run(submitted.result()["id"])["status"] == "succeeded"
    assert texts(chat.view()["messages"])[0] == "hello"
