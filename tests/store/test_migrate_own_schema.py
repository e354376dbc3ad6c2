"""Runwire works inside its own schema, with few privileges, beside whatever an app has there."""

import asyncio
from contextlib import nullcontext

import psycopg
import pytest
from langgraph.store.postgres import PostgresStore

from runwire.engine.internals.stores import STORE_MIGRATIONS
from runwire.engine.memory.store import memory_for
from runwire.store.database import Database
from runwire.store.migrate import migrate
from tests.faults.services import pgbouncer
from tests.support.events import outcome
from tests.support.graphs import targets
from tests.support.postgres import create_role, execute

MAY_CREATE = "grant create on database {database} to {role}"
OWNS_SCHEMA = "create schema runwire authorization {role}"
NO_PUBLIC = "revoke all on schema public from public"
APPS_TABLES = (
    "create table public.store as select 'Main Street' as address",
    "create table public.store_migrations as select 'opened' as v",
    "create table public.alembic_version as select 'theirs' as version_num",
    "grant all on all tables in schema public to {role}",
)
# A row of a catalogue gets a new `xmin` whenever its object is altered.
OUTSIDE = """
    select relname, xmin::text from pg_class
    where relnamespace::regnamespace::text not in ('runwire', 'pg_toast', 'pg_catalog')
    union all select nspname, xmin::text from pg_namespace where nspname <> 'runwire'
    union all select extname, xmin::text from pg_extension
    union all select proname, xmin::text from pg_proc where pronamespace = 'public'::regnamespace
    union all select setconfig::text, xmin::text from pg_db_role_setting
    order by 1, 2
"""
# PL/pgSQL's own settings appear, with their defaults, once a session has used it.
SETTINGS = """
    select name, setting from pg_settings
    where not (starts_with(name, 'plpgsql.') and source = 'default') order by 1
"""


@pytest.mark.parametrize("rights", [[MAY_CREATE, NO_PUBLIC], [OWNS_SCHEMA, *APPS_TABLES]])
def test_a_server_changes_nothing_outside_its_schema(database, serve, new_chat, rights):
    url = create_role(database, *rights)
    before = execute(database, OUTSIDE)

    chat = new_chat(server=serve(targets("chat"), database_url=url))

    assert outcome([frame.event for frame in chat.say("Hello")]) == "success"
    assert execute(database, OUTSIDE) == before


@pytest.mark.parametrize("route", [nullcontext, pgbouncer])
async def test_memory_works_from_any_code_and_leaves_no_setting_behind(database, route):
    with route(create_role(database, MAY_CREATE, *APPS_TABLES)) as url:
        before = execute(url, SETTINGS)
        migrate(url, STORE_MIGRATIONS)
        db = Database(url, 4, 10)
        async with db.pool:
            memory = memory_for(db, "ann")
            await asyncio.gather(*(memory.aput(("a",), str(n), {"n": n}) for n in range(12)))
            memory.put(("b",), "blocking", {"name": "雪"})
            await asyncio.to_thread(memory.put, ("c",), "thread", {})

            assert len(memory.search(("a",), limit=20)) == 12
            assert (await memory.aget(("b",), "blocking")).value == {"name": "雪"}
            assert await memory.alist_namespaces() == [("a",), ("b",), ("c",)]

        # The pooler takes turns among its four connections.
        assert [execute(url, SETTINGS) for _ in range(8)] == [before] * 8
    assert execute(database, "select * from public.store") == [("Main Street",)]
    assert execute(database, "select count(*) from runwire.store") == [(14,)]


def test_a_new_database_takes_nothing_from_the_apps_own_store(database):
    url = create_role(database, MAY_CREATE, "grant create on schema public to {role}")
    with PostgresStore.from_conn_string(url) as theirs:
        theirs.setup()
        theirs.put(("shared", "prices"), "tea", {"pence": 90})

        with psycopg.connect(url) as app:  # Any use of its tables would wait for ever.
            app.execute("lock table store, store_migrations")
            migrate(url, STORE_MIGRATIONS)
        migrate(url, STORE_MIGRATIONS)

        assert theirs.get(("shared", "prices"), "tea").value == {"pence": 90}
    assert execute(url, "select * from runwire.store") == []
