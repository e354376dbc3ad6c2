"""Statements that go to Postgres together."""

import asyncio

import psycopg
import pytest

from runwire.store import pipeline
from tests.faults.services import execute, query
from tests.store.test_database import opened

INSERT = "insert into kept values (%(one)s)"


@pytest.fixture
async def db(database):
    execute(database, "create table kept (one int primary key)")
    async with opened(database) as db:
        yield db


async def test_parameters_and_rows_are_those_of_psycopg(db, database):
    sql = """
        select %(text)s::text || '%%' || %(text)s as text, %(data)b::bytea as data,
            %(list)s::bigint[] as list, %(none)s::int as none, now() > 'epoch' as is_late
    """
    params = {"text": "é%s", "data": b"\0" * 2**20, "list": [1, 2**40], "none": None, "unused": 1}

    with psycopg.connect(database, row_factory=psycopg.rows.dict_row) as connection:
        assert await db.fetch(sql, params) == connection.execute(sql, params).fetchall()


async def test_a_transaction_with_nothing_to_read_takes_one_round_trip(db, database, monkeypatch):
    run, trips = pipeline.Pipeline.run, []
    monkeypatch.setattr(pipeline.Pipeline, "run", lambda *args: trips.append(1) or run(*args))

    async def work(transaction):
        await transaction.execute(INSERT, {"one": 1})
        await transaction.execute(INSERT, {"one": 2})
        return transaction.queue("select count(*) from kept", {})

    assert (await db.transact(work)).rows == [{"count": 2}]
    assert len(trips) == 1
    assert query(database, "select count(*) from kept") == [(2,)]


async def test_a_queued_statement_that_fails_undoes_its_transaction(db, database):
    async def work(transaction):
        for one in (1, 1):
            await transaction.execute(INSERT, {"one": one})
        await transaction.execute("delete from kept where false", {})

    with pytest.raises(psycopg.errors.UniqueViolation):
        await db.transact(work)

    assert await db.fetch("delete from kept where false", {}) == []
    assert query(database, "select from kept") == []


async def test_a_lone_statement_whose_commit_fails_raises(db, database):
    execute(database, "create table late (one int unique deferrable initially deferred)")

    with pytest.raises(psycopg.errors.UniqueViolation):
        await db.fetch("insert into late values (1), (1) returning one", {})

    assert await db.fetch("select from late", {}) == []


async def test_cancelling_ends_the_statement_and_commits_nothing(db, database):
    asleep = (
        "select from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'"
    )

    async def work(transaction):
        await transaction.execute(INSERT, {"one": 1})
        await transaction.execute("select pg_sleep(60)", {})

    working = asyncio.create_task(db.transact(work))
    while not await db.fetch(asleep, {}):
        await asyncio.sleep(0.01)
    working.cancel()
    await asyncio.wait([working])

    assert await db.fetch(asleep, {}) == await db.fetch("select from kept", {}) == []


async def test_much_is_sent_while_much_comes_back(db):
    data = b"x" * 2**22

    async def work(transaction):
        return [transaction.queue("select %(data)b::bytea as data", {"data": data}) for _ in "abc"]

    assert [statement.rows for statement in await db.transact(work)] == [[{"data": data}]] * 3


async def test_a_connection_keeps_only_so_many_prepared_statements(db):
    for number in range(pipeline.MOST_PREPARED + 10):
        assert await db.fetch(f"select {number} as number", {}) == [{"number": number}]

    [row] = await db.fetch("select count(*) from pg_prepared_statements", {})
    assert row["count"] < 20


async def test_statements_one_after_another_use_one_connection(db):
    pids = {(await db.fetch("select pg_backend_pid() as pid", {}))[0]["pid"] for _ in range(4)}

    assert len(pids) == 1


@pytest.mark.parametrize("is_prepared", [False, True])
async def test_a_process_that_freezes_while_it_sends_much_loses_its_locks(
    db, database, monkeypatch, is_prepared
):
    large, results, freezes = "select length(%(data)b::bytea)", pipeline._results, []
    await db.fetch(INSERT, {"one": 1})
    if is_prepared:
        await db.fetch(large, {"data": b""})

    def freezing(pgconn):
        if pgconn.flush() and not freezes:
            freezes.append(True)
            with psycopg.connect(database, options="-c lock_timeout=10s") as other:
                other.execute("select from kept for update")
            freezes.append("The lock was free.")
        return results(pgconn)

    async def work(transaction):
        await transaction.fetch("select from kept for update", {})
        await transaction.execute("set local idle_in_transaction_session_timeout = 300", {})
        await transaction.execute(large, {"data": bytes(2**25)})

    monkeypatch.setattr(pipeline, "_results", freezing)
    await db.transact(work)

    assert freezes == [True, "The lock was free."]
