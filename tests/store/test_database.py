"""What a `Database` does about a real server's settings and errors."""

import asyncio
import contextlib
import math

import psycopg
import pytest
from psycopg.conninfo import conninfo_to_dict

from runwire.store.any_thread import Blocking
from runwire.store.database import OVERLOAD_TRIES, Database
from runwire.store.sessions import required
from tests.faults.services import end_connections, execute, pgbouncer, query, read_only
from tests.support.waiting import wait_until

SETTINGS = """
    select current_setting('transaction_isolation') as isolation,
        current_setting('synchronous_commit') as commit
"""


@contextlib.asynccontextmanager
async def opened(url):
    db = Database(url, 4, 10)
    async with db.pool:
        await db.pool.wait()
        yield db.with_patience(math.inf)


def alter(database, *settings):
    name = conninfo_to_dict(database)["dbname"]
    execute(database, *(f"alter database {name} set {setting}" for setting in settings))


@pytest.fixture(params=["direct", "pgbouncer"])
def url(request, database):
    if request.param == "direct":
        yield database
        return
    with pgbouncer(database) as pooled:
        yield pooled


@pytest.mark.parametrize(
    ("given", "lock_timeout"),
    [
        ({}, None),
        ({"lock_timeout": "300"}, None),
        ({"statement_timeout": "1000"}, "500"),
        ({"statement_timeout": "1"}, "1"),
        ({"statement_timeout": "1000", "lock_timeout": "100"}, "100"),
        ({"statement_timeout": "1000", "lock_timeout": "5000"}, "500"),
        ({"statement_timeout": "1000", "transaction_timeout": "400"}, "200"),
    ],
)
def test_a_wait_for_a_lock_ends_before_any_other_timeout(given, lock_timeout):
    defaults = {"synchronous_commit": "on", "lock_timeout": "0", "statement_timeout": "0"}

    assert required(defaults | given).get("lock_timeout") == lock_timeout


@pytest.mark.parametrize(
    ("given", "used"), [("off", "on"), ("local", "on"), ("remote_apply", "remote_apply")]
)
def test_commits_are_never_less_durable_than_on(given, used):
    assert required({"synchronous_commit": given})["synchronous_commit"] == used


async def test_a_databases_defaults_change_neither_locking_nor_durability(database, url):
    alter(database, "default_transaction_isolation = serializable", "synchronous_commit = off")

    async with opened(url) as db:
        alone = await db.fetch(SETTINGS, {})
        inside = await db.transact(lambda transaction: transaction.fetch(SETTINGS, {}))

    assert alone == inside == [{"isolation": "read committed", "commit": "on"}]
    assert {row for _ in range(4) for row in query(url, SETTINGS)} == {("serializable", "off")}


async def test_a_statement_that_always_times_out_is_given_up(database):
    alter(database, "statement_timeout = 200")
    execute(database, "create sequence tries")

    async with opened(database) as db:
        with pytest.raises(psycopg.errors.QueryCanceled):
            await db.fetch("select nextval('tries'), pg_sleep(10)", {})

    assert query(database, "select last_value from tries") == [(OVERLOAD_TRIES,)]


async def test_a_statement_that_times_out_once_is_tried_again(database):
    alter(database, "statement_timeout = 200")
    execute(database, "create sequence tries")
    sql = (
        "select try, pg_sleep(case try when 1 then 10 else 0 end) is null from nextval('tries') try"
    )

    async with opened(database) as db:
        assert (await db.fetch(sql, {}))[0]["try"] == 2


async def test_a_statement_outwaits_a_lock_however_often_that_times_out(database, url):
    execute(database, "create table held as select 1 as one", "create sequence tries")
    alter(database, "statement_timeout = 300")
    sql = "with try as (select nextval('tries')) select one from try, held for update of held"

    def has_been_tried_often():
        return query(database, "select last_value from tries")[0][0] > 2 * OVERLOAD_TRIES

    async with opened(url) as db:
        with psycopg.connect(database) as holder:
            holder.execute("select from held for update")
            waiting = asyncio.create_task(db.fetch(sql, {}))
            await asyncio.to_thread(wait_until, has_been_tried_often, "the tries")

        assert await waiting == [{"one": 1}]


async def test_a_statement_goes_on_after_a_migration_has_changed_its_columns(database):
    execute(database, "create table grown as select 1 as one")

    async with opened(database) as db:
        for _ in range(db.pool.max_size):
            await db.fetch("select * from grown", {})
        execute(database, "alter table grown add column two int default 2")

        assert await db.fetch("select * from grown", {}) == [{"one": 1, "two": 2}]


async def test_statements_are_not_prepared_once_one_has_gone_missing(database):
    sql = "select count(*) as prepared from pg_prepared_statements"
    # Unlike a plain `deallocate`, this is not seen by psycopg.
    forget = "do $$ begin execute 'deallocate all'; end $$"

    async with opened(database) as db:
        for _ in range(db.pool.max_size):
            assert await db.fetch(sql, {}) == [{"prepared": 1}]
        await db.run(lambda session: session.connection.execute(forget, prepare=False))
        counts = [await db.fetch(sql, {}) for _ in range(db.pool.max_size)]

    assert counts[-1] == [{"prepared": 0}]


async def test_sessions_that_were_ended_for_idling_are_replaced(database):
    alter(database, "idle_session_timeout = 300")
    others = "select from pg_stat_activity where datname = current_database() offset 1"

    async with opened(database) as db:
        await asyncio.to_thread(wait_until, lambda: not query(database, others), "the timeout")

        assert await db.fetch("select 1 as one", {}) == [{"one": 1}]


async def test_blocking_work_outlasts_a_cut_connection_and_a_read_only_spell(database, url):
    execute(database, "create table kept (one int)")
    tries = []

    def insert(connection):
        tries.append(connection)
        return connection.execute("insert into kept values (1)").rowcount

    async with opened(url) as db:
        with contextlib.closing(Blocking(db)) as blocking:
            blocking.run(insert)
            with read_only(database):
                end_connections(database)
                waiting = asyncio.create_task(asyncio.to_thread(blocking.run, insert))
                await asyncio.to_thread(wait_until, lambda: len(tries) > 5, "some tries")

            assert await waiting == 1

    assert query(database, "select count(*) from kept") == [(2,)]
