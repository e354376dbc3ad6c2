"""`runwire migrate`, and nodes that leave migrating to it."""

import pytest
from psycopg.conninfo import conninfo_to_dict

from tests.support.commands import Command
from tests.support.graphs import targets
from tests.support.postgres import create_database, execute

SERVE = ("serve", *targets("chat"), "--port", 0)


def test_a_node_that_may_not_migrate_waits_for_the_command(database, tmp_path, serve, new_chat):
    code, output = Command(tmp_path, *SERVE, database_url=database, migrate="false").result()
    assert (code, output.count("\n")) == (1, 1) and "runwire migrate" in output
    assert execute(database, "select relname from pg_stat_user_tables") == []

    for twin in [Command(tmp_path, "migrate", database_url=database) for _ in range(2)]:
        assert twin.result() == (0, "The tables are up to date.\n")

    # During an upgrade, old nodes may still restart on the new tables.
    execute(database, "update runwire.alembic_version set version_num = 'newer'")
    chat = new_chat(server=serve(targets("chat"), migrate=False))
    assert chat.say("Hello")[-1].event["type"] == "RUN_FINISHED"


@pytest.mark.parametrize(
    "set_back",
    [
        "update runwire.alembic_version set version_num = '0001'",
        "delete from runwire.store_migrations where v > 1",
    ],
)
def test_tables_that_are_behind_are_refused(database, tmp_path, set_back):
    Command(tmp_path, "migrate", database_url=database).result()
    execute(database, set_back)

    code, output = Command(tmp_path, *SERVE, database_url=database, migrate="false").result()

    assert code == 1 and "runwire migrate" in output


@pytest.mark.parametrize("url", ["", "postgres:/user:hunter2@"])
@pytest.mark.server
def test_migrate_names_the_setting_and_never_its_value(tmp_path, url):
    code, output = Command(tmp_path, "migrate", database_url=url).result()

    assert (code, output.count("\n")) == (1, 1)
    assert "RUNWIRE_DATABASE_URL" in output and "hunter2" not in output


def test_both_commands_take_the_url_of_another_library(database, tmp_path, serve, new_chat):
    at = conninfo_to_dict(database)
    url = f"postgresql+psycopg://{at['user']}@/{at['dbname']}?host={at['host']}&pgbouncer=true"

    assert Command(tmp_path, "migrate", database_url=url).result()[0] == 0
    chat = new_chat(server=serve(targets("chat"), database_url=url, migrate=False))

    assert chat.say("Hello")[-1].event["type"] == "RUN_FINISHED"


@pytest.mark.parametrize("command", [SERVE, ("migrate",)])
def test_a_latin1_database_is_refused_in_one_line(postgres, tmp_path, command):
    url = create_database(postgres, "encoding 'LATIN1' template template0")

    code, output = Command(tmp_path, *command, database_url=url).result()

    assert (code, output.count("\n")) == (1, 1) and "LATIN1" in output and "UTF8" in output
