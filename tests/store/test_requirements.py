"""A database that will not do is refused at start, with the true cause."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from runwire.engine.internals.stores import STORE_MIGRATIONS
from runwire.errors import SetupError
from runwire.store.migrate import check_migrated, migrate
from runwire.store.private.postgres import private_postgres
from runwire.store.requirements import shortfall_of
from runwire.store.url import conninfo_for
from tests.support.postgres import create_database, create_role, execute
from tests.support.waiting import wait_until

MAY_CREATE = "grant create on database {database} to {role}"
GRANTS = (
    "grant usage on schema runwire to {role}",
    "grant select, insert, update, delete on all tables in schema runwire to {role}",
    "grant usage on all sequences in schema runwire to {role}",
)
either_way = pytest.mark.parametrize("prepare", [migrate, check_migrated])


def refusal(url, prepare=migrate):
    with pytest.raises(SetupError) as caught:
        prepare(conninfo_for(url), STORE_MIGRATIONS)
    assert "\n" not in str(caught.value) and "that it is up" not in str(caught.value)
    return str(caught.value)


def test_postgres_14_is_the_oldest():
    assert "runs Postgres 13. Upgrade it to 14" in shortfall_of(13, "UTF8", is_read_only=False)
    assert shortfall_of(14, "UTF8", is_read_only=False) is None


@either_way
@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_another_encoding_is_refused_and_the_advice_works(postgres, prepare, encoding):
    database = create_database(postgres, f"encoding '{encoding}' template template0")

    said = refusal(database, prepare)

    assert f"encoding is {encoding}" in said
    assert execute(database, "select to_regnamespace('runwire') is null") == [(True,)]
    advised = said.split("`")[1].removeprefix("create database NAME")
    migrate(create_database(postgres, advised), STORE_MIGRATIONS)


@either_way
@pytest.mark.parametrize("attributes", ["any", "read-write"])
def test_a_read_only_database_is_named(database, prepare, attributes):
    migrate(database, STORE_MIGRATIONS)
    options = "-c default_transaction_read_only=on"

    url = make_conninfo(database, options=options, target_session_attrs=attributes)

    assert "is read-only" in refusal(url, prepare) and "at the primary" in refusal(url, prepare)


@pytest.mark.parametrize(
    ("statements", "expected"),
    [
        ([], "Grant the role CREATE on the database"),
        (["revoke connect on database {database} from public"], "CONNECT privilege.). Grant that"),
        ([MAY_CREATE, "create schema runwire"], "permission denied for schema runwire"),
        (["alter role {role} nologin"], "not permitted to log in"),
        (["alter role {role} connection limit 0"], "Close other connections"),
    ],
)
def test_what_a_role_lacks_is_named(database, statements, expected):
    assert expected in refusal(create_role(database, *statements))


def test_a_missing_database_is_named(postgres):
    assert "does not exist). Create it" in refusal(make_conninfo(postgres, dbname="nowhere"))


@either_way
def test_a_role_that_owns_no_table_needs_the_documented_grants(database, prepare):
    migrate(database, STORE_MIGRATIONS)
    prepare(create_role(database, *GRANTS), STORE_MIGRATIONS)

    short = create_role(database, *GRANTS, "revoke insert on runwire.store from {role}")

    assert "lacks the privilege INSERT on runwire.store" in refusal(short, prepare)
    assert "USAGE on runwire.tokens" in refusal(create_role(database, *GRANTS[:2]), prepare)


@pytest.mark.server
def test_a_wrong_password_is_named_and_not_shown(tmp_path):
    with private_postgres(tmp_path) as database:
        url = create_role(database, MAY_CREATE, "alter role {role} password 'right'")
        rules = tmp_path / "postgres" / "cluster" / "pg_hba.conf"
        rules.write_text("local all runwire trust\nlocal all all scram-sha-256\n")
    with private_postgres(tmp_path):
        said = refusal(make_conninfo(url, password="hunter2"))
        migrate(make_conninfo(url, password="right"), STORE_MIGRATIONS)

    assert "password authentication failed" in said and "Check the user and the password" in said
    assert "hunter2" not in said


def test_nodes_wait_for_each_others_migration_whatever_their_roles_settings(database):
    settings = {
        "statement_timeout": "200ms",
        "lock_timeout": "1ms",
        "default_transaction_isolation": "serializable",
    }
    if execute(database, "select current_setting('transaction_timeout', true)") != [(None,)]:
        settings["transaction_timeout"] = "400ms"
    alterations = [f"alter role {{role}} set {name} = '{v}'" for name, v in settings.items()]
    url = create_role(database, MAY_CREATE, *alterations)
    long_waits = """
        select count(*) from pg_stat_activity where datname = current_database()
            and wait_event = 'advisory' and query_start < now() - interval '0.5s'
    """

    with ThreadPoolExecutor() as threads, psycopg.connect(database) as first:
        first.execute("select pg_advisory_xact_lock(%s)", [int.from_bytes(b"runwire")])
        nodes = [threads.submit(migrate, url, STORE_MIGRATIONS) for _ in range(2)]
        wait_until(
            lambda: any(node.done() for node in nodes) or execute(database, long_waits) == [(2,)],
            "both to wait for longer than their timeouts",
        )

    assert [node.result() for node in nodes] == [None, None]
    check_migrated(url, STORE_MIGRATIONS)
