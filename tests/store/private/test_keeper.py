"""The private Postgres is started again however it has ended, and runs go on."""

import os
import signal
from contextlib import suppress

import psycopg
import pytest

from runwire.store.private import home as home_module
from runwire.store.private.keeper import kept_running
from tests.store.private.test_postgres import home_of, postmaster_pid, query
from tests.support.checks import check_thread
from tests.support.events import streamed_text
from tests.support.graphs import targets
from tests.support.script import gate, script
from tests.support.waiting import wait_until

pytestmark = pytest.mark.server


def wait_restarted(conninfo, began):
    def has_restarted():
        with suppress(psycopg.OperationalError):
            return started_at(conninfo) > began

    wait_until(has_restarted, "Postgres to be started again")


def started_at(conninfo):
    return query(conninfo, "select pg_postmaster_start_time()")


def test_it_comes_back_from_each_signal_with_its_data(tmp_path):
    with kept_running(tmp_path) as conninfo, kept_running(tmp_path):
        query(conninfo, "create table kept (signal int)")
        numbers = [signal.SIGKILL, signal.SIGQUIT, signal.SIGINT, signal.SIGTERM]
        for number in numbers:
            # After SIGTERM, Postgres lets nobody in, and waits for ever for such a client to leave.
            with psycopg.connect(conninfo, autocommit=True) as client:
                client.execute("insert into kept values (%s)", [int(number)])
                began = started_at(conninfo)
                os.kill(postmaster_pid(tmp_path), number)
                wait_restarted(conninfo, began)

        assert query(conninfo, "select array_agg(signal) from kept") == numbers
        assert "smart shutdown" in (tmp_path / "postgres" / "postgres.previous.log").read_text()
    assert not home_of(tmp_path).is_running()


@pytest.mark.parametrize("has_proc", [True, False])
def test_a_busy_backend_does_not_keep_it_down(tmp_path, postgres, monkeypatch, has_proc):
    if not has_proc:
        monkeypatch.setattr(home_module, "_PROC", tmp_path)
    with (
        kept_running(tmp_path) as conninfo,
        psycopg.connect(postgres) as of_another_postgres,
        psycopg.connect(conninfo, autocommit=True) as busy,
    ):
        began = started_at(conninfo)
        busy.pgconn.send_query(b"do $$ begin for n in 1..2000000000 loop end loop; end $$")
        state = f"select state from pg_stat_activity where pid = {busy.info.backend_pid}"
        wait_until(lambda: query(conninfo, state) == "active", "the loop to begin")
        os.kill(busy.info.backend_pid, signal.SIGSTOP)  # It stays busy, and spares the core.

        os.kill(postmaster_pid(tmp_path), signal.SIGKILL)

        wait_restarted(conninfo, began)
        assert of_another_postgres.execute("select 1").fetchone() == (1,)
        busy.close()


def test_a_start_that_fails_is_logged_and_tried_again(tmp_path, caplog):
    with kept_running(tmp_path) as conninfo:
        settings = home_of(tmp_path).cluster / "postgresql.auto.conf"
        began = started_at(conninfo)
        settings.write_text("nonsense = 1")
        os.kill(postmaster_pid(tmp_path), signal.SIGQUIT)
        wait_until(lambda: "did not start: configuration file" in caplog.text, "the error")

        settings.write_text("")

        wait_restarted(conninfo, began)


def test_data_that_is_gone_is_not_replaced_by_none(tmp_path, caplog):
    with kept_running(tmp_path):
        cluster, pid = home_of(tmp_path).cluster, postmaster_pid(tmp_path)
        cluster.rename(tmp_path / "elsewhere")
        os.kill(pid, signal.SIGQUIT)

        wait_until(lambda: "is gone" in caplog.text, "the error")
        assert not cluster.exists()


def test_a_run_goes_on_in_nodes_that_share_it(tmp_path, serve, new_chat):
    api, _ = (serve(targets("chat"), role, database_url="") for role in ("api", "worker"))
    chat = new_chat(server=api)
    tab = chat.tab().start(script(["Before", gate("down"), " and after."])).until_text("Before")

    os.kill(postmaster_pid(tmp_path / ".runwire"), signal.SIGKILL)
    chat.probe.open("down")

    assert streamed_text(tab.finish().events) == "Before and after."
    assert chat.run(tab.run_id)["attempts"] == 1
    check_thread(chat, tab)
