"""A database and what the routes answered about its threads, as files.

`schema.json` has the migrations that were applied and the columns that they made. `rows.sql` has
the rows as `copy` statements, which any Postgres reads. `answers.jsonl` has a line for each thread
and route.
"""

import json
import re
from pathlib import Path

import psycopg
import sqlalchemy
from alembic import command
from alembic.config import Config
from langgraph.store.postgres.aio import AsyncPostgresStore

import runwire_migrations

RECORDED = Path(__file__).with_name("recorded")
_COPY = re.compile(r"^(copy [^\n]+ from stdin);\n(.*?)^\\\.\n", re.MULTILINE | re.DOTALL)
# In the order of their making, so that a row comes after the one that it refers to.
_COLUMNS = """
    select relnamespace::regnamespace || '.' || relname, attname, format_type(atttypid, atttypmod)
    from pg_class join pg_attribute on attrelid = pg_class.oid
    where relnamespace::regnamespace::text in ('runwire', 'public') and relkind = 'r'
        and relname not in ('alembic_version', 'store_migrations')
        and attnum > 0 and not attisdropped
    order by pg_class.oid, attnum
"""
_SEQUENCES = """
    select format('select setval(%L, %s);', schemaname || '.' || sequencename, last_value)
    from pg_sequences where last_value is not null order by 1
"""


def read_routes(chat):
    """What the routes say about a thread, whether or not it is at rest."""
    view, branches = chat.view(), chat.get("/branches")["branches"]
    log = []
    if view["cursor"]:
        with chat.feed(after=0) as feed:
            log = [frame.event for frame in feed.take(view["cursor"])]
    return {
        "view": view,
        "runs": chat.runs(),
        "branches": [chat.get(f"/branches/{branch['id']}") | branch for branch in branches],
        "open": chat.approvals(),
        "decided": chat.approvals("decided"),
        "log": log,
    }


def save(commit, database, answers):
    """Write a recording. `answers` has a dict of answers for each thread."""
    with psycopg.connect(database) as connection:
        revision, store_migrations = connection.execute(
            "select version_num, (select count(*) from store_migrations)"
            " from runwire.alembic_version"
        ).fetchone()
        tables = _tables(connection)
        rows = "".join(_dump(connection, tables))
    schema = {"revision": revision, "store_migrations": store_migrations, "tables": tables}
    lines = [
        json.dumps([thread, route, answer], separators=(",", ":")) + "\n"
        for thread, routes in answers.items()
        for route, answer in routes.items()
    ]
    folder = RECORDED / commit
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "schema.json").write_text(json.dumps(schema, indent=2) + "\n")
    (folder / "rows.sql").write_bytes(rows.encode())
    (folder / "answers.jsonl").write_text("".join(lines))
    return folder


def load_answers(commit):
    answers = {}
    for line in (RECORDED / commit / "answers.jsonl").read_text().splitlines():
        thread, route, answer = json.loads(line)
        answers.setdefault(thread, {})[route] = answer
    return answers


def load_database(commit, database, store_schema="runwire"):
    """Make an empty database into the recorded one, with every lease run out.

    The recording's role was named `runwire`, and so had that schema first on its path. Under any
    other role the memories lay elsewhere, which `store_schema` says.
    """
    schema = json.loads((RECORDED / commit / "schema.json").read_text())
    rows = (RECORDED / commit / "rows.sql").read_bytes().decode()
    _migrate(database, schema["revision"], schema["store_migrations"])
    with psycopg.connect(database) as connection:
        assert _tables(connection) == schema["tables"], "A released migration was changed."
        connection.execute(f"truncate {', '.join(schema['tables'])}")  # Migrations add rows too.
        for statement, data in _COPY.findall(rows):
            with connection.cursor().copy(statement) as copy:
                copy.write(data)
        connection.execute(_COPY.sub("", rows))
        connection.execute("update runwire.runs set due_at = now() where due_at > now()")
        for table in ("store", "store_migrations"):
            connection.execute(f"alter table runwire.{table} set schema {store_schema}")


def _tables(connection):
    tables = {}
    for table, column, kind in connection.execute(_COLUMNS):
        tables.setdefault(table, {})[column] = kind
    return tables


def _dump(connection, tables):
    connection.execute("set bytea_output = escape; set timezone = utc; set datestyle = iso")
    for table, columns in tables.items():
        target = f"{table} ({', '.join(columns)})"
        with connection.cursor().copy(f"copy {target} to stdout") as copy:
            rows = sorted(bytes(row).decode() for row in copy)
        yield from (f"copy {target} from stdin;\n", *rows, "\\.\n")
    for (statement,) in connection.execute(_SEQUENCES):
        yield f"{statement}\n"


def _migrate(database, revision, store_migrations):
    engine = sqlalchemy.create_engine(
        "postgresql+psycopg://",
        creator=lambda: psycopg.connect(database),
        poolclass=sqlalchemy.NullPool,
    )
    with engine.begin() as connection:
        run = connection.exec_driver_sql
        run("create schema runwire")
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", f"{runwire_migrations.__name__}:.")
        command.upgrade(config, revision)
        run("set local search_path = runwire")
        run("create table store_migrations (v integer primary key)")
        for version in range(store_migrations):
            run(AsyncPostgresStore.MIGRATIONS[version].replace(" CONCURRENTLY", ""))
            run("insert into store_migrations values (%s)", (version,))
