"""Postgres restarts and dropped connections pause runs, and lose nothing that was shown."""

import tempfile
import time

import pytest

from tests.faults.nodes import LEASE_SECONDS
from tests.faults.services import (
    RestartingPostgres,
    end_connections,
    pgbouncer,
    refusing_connections,
)
from tests.support.checks import check_problem, check_thread
from tests.support.events import outcome, streamed_text, texts
from tests.support.postgres import create_database
from tests.support.script import call, gate, pause, script
from tests.support.thorough import thorough
from tests.support.waiting import wait_until

HELD = script(["Before,", gate("down"), " during", gate("up"), " and after."])
ROUNDS = 5


@pytest.fixture(scope="module")
def restarting():
    with tempfile.TemporaryDirectory() as folder:
        postgres = RestartingPostgres(folder)
        try:
            yield postgres
        finally:
            postgres.stop()


@pytest.fixture
def database(restarting):
    restarting.start()
    yield create_database(restarting.conninfo)
    restarting.stop()


@pytest.mark.parametrize(
    ("how", "seconds"), [thorough("stop", 0), ("crash", 0), ("stop", 2 * LEASE_SECONDS)]
)
def test_a_restart_only_pauses_a_run(start, restarting, chat, how, seconds):
    start(), start()
    tab = chat.tab().start(HELD).until_text("Before,")
    watcher = chat.feed(after=0, follow=False)

    getattr(restarting, how)()
    chat.probe.open("down")
    chat.probe.reached("up")
    time.sleep(seconds)  # The length of the outage is the input.
    restarting.start()
    tab.until_text("during")
    chat.probe.open("up")

    assert streamed_text(tab.finish().events) == "Before, during and after."
    assert watcher.finish() == chat.log()
    assert chat.run(tab.run_id)["attempts"] == len(chat.probe.inputs) == 1
    check_thread(chat, tab)


def test_after_a_long_outage_a_worker_has_time_to_renew_its_lease(start, restarting, chat):
    lease = 2 * LEASE_SECONDS
    slow = start(lease_seconds=lease)
    tab = chat.tab().start(HELD).until_text("Before,")
    quick = start(lease_seconds=lease)

    with refusing_connections(restarting.conninfo, slow.database):
        slow.freeze()
        time.sleep(lease)
    quick.wait_ready()
    time.sleep(0.5)  # It looks for runs five times.
    slow.thaw()
    chat.probe.open()

    assert streamed_text(tab.finish().events) == "Before, during and after."
    assert chat.run(tab.run_id)["attempts"] == 1


def test_nodes_are_unready_during_an_outage_and_serve_again_after_it(start, restarting, chat):
    nodes = [chat.server, start()]

    restarting.stop()

    for node in nodes:
        assert check_problem(node.http.get("/readyz"), 503)["code"] == "database_unavailable"
        assert node.http.get("/healthz").status_code == 200
    restarting.start()
    for node in nodes:
        node.wait_ready()
    check_thread(chat, chat.tab().send("hello"))


def test_a_worker_that_dies_during_an_outage_is_taken_over_after_it(start, restarting, chat):
    first = start()
    tab = chat.tab().start(HELD).until_text("Before,")
    start()

    restarting.stop()
    chat.probe.open("down")
    chat.probe.reached("up")
    first.kill()
    chat.probe.open("up")
    restarting.start()

    assert texts(tab.finish().messages)[1:] == ["Before, during and after."]
    assert chat.run(tab.run_id)["attempts"] == 2
    check_thread(chat, tab)


def test_a_worker_can_be_stopped_during_an_outage(start, restarting, chat):
    first = start()
    tab = chat.tab().start(HELD).until_text("Before,")
    restarting.stop()

    assert first.stop() == 0

    restarting.start()
    chat.probe.open()
    start()
    assert texts(tab.finish().messages)[1:] == ["Before, during and after."]
    check_thread(chat, tab)


@pytest.fixture(params=["direct", "pgbouncer"])
def url(request, database):
    if request.param == "direct":
        yield database
        return
    with pgbouncer(database) as pooled:
        yield pooled


def test_runs_complete_while_their_connections_are_ended(database, url, start, new_chat):
    api, _ = start("api", url=url), start(url=url)
    chats = [new_chat(agent, api) for agent in ("one_node", "task_per_call") * 2]
    reply = [gate("go"), *["word ", pause(0.02)] * 10, call("charge_async_ask")]
    streams = [chat.post(chat.body(script(*[reply] * ROUNDS))) for chat in chats]
    for chat in chats:
        chat.probe.reached("go")
        chat.probe.open("go")

    ended = 0
    for count in range(1, ROUNDS + 1):
        ended += end_connections(database)
        wait_until(lambda n=count: len(chats[0].probe.values("effect")) >= n, "the next tool")
        ended += end_connections(database)

    assert ended >= ROUNDS
    for chat, stream in zip(chats, streams, strict=True):
        assert stream.finish() == chat.log()
        assert outcome(stream.events) == "success"
        assert streamed_text(stream.events) == "word " * 10 * ROUNDS + "Done."
        assert len(chat.probe.values("effect")) == ROUNDS
    check_thread(chats[0])


def test_approvals_and_takeovers_work_through_pgbouncer(database, start, new_chat):
    with pgbouncer(database) as url:
        api, first = start("api", url=url), start(url=url)
        chat = new_chat("chat", api)
        tab = chat.tab().send(script(call("pay", to="ann", amount=1), ["It", gate("mid"), " is."]))
        chat.apply("approve", interruptId=tab.interrupts[0]["id"])
        tab.attach().until_text("It")

        first.freeze()
        chat.probe.open("mid")
        start(url=url)

        assert texts(tab.finish().messages)[2:] == ["paid ann", "It is."]
        assert len(chat.probe.tools) == 1
        check_thread(chat, tab)
