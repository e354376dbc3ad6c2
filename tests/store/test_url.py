"""A URL as any common library writes it is taken, or refused with its cause and no password."""

import traceback

import pytest
from psycopg.conninfo import conninfo_to_dict

from runwire.errors import SetupError
from runwire.store.database import with_defaults
from runwire.store.url import conninfo_for

PLAIN = "postgresql://me:pw@db:6543/app"
HOSTS = "postgresql://me:pw@a:1,b:2/app"


@pytest.mark.parametrize(
    ("url", "meaning"),
    [
        ("postgres://me:pw@db:6543/app", PLAIN),
        ("postgresql+psycopg://me:pw@db:6543/app", PLAIN),
        ("postgresql+psycopg2://me:pw@db:6543/app", PLAIN),
        ("PostgreSQL+asyncpg://me:pw@db:6543/app?prepared_statement_cache_size=0", PLAIN),
        (f"{PLAIN}?pgbouncer=true&schema=public&connection_limit=1&pool_timeout=0", PLAIN),
        (f"{PLAIN}?pgbouncer=true&sslmode=verify-ca", f"{PLAIN}?sslmode=verify-ca"),
        (f"{PLAIN}?client_encoding=latin1", PLAIN),
        (f"{PLAIN}?ssl=true", f"{PLAIN}?sslmode=require"),
        (f"{PLAIN}?ssl=False", f"{PLAIN}?sslmode=disable"),
        (f"{PLAIN}?ssl=verify-full", f"{PLAIN}?sslmode=verify-full"),
        (f"{PLAIN}?sslmode=verify-full&ssl=true", f"{PLAIN}?sslmode=verify-full"),
        ("jdbc:postgresql://db:6543/app?user=me&password=pw&currentSchema=x", PLAIN),
        (f"jdbc:{PLAIN}?ssl=true", f"{PLAIN}?sslmode=verify-full"),
        (f' "{PLAIN}"\r\n', PLAIN),
        (f"'{PLAIN}'", PLAIN),
        ("postgresql+psycopg://me:pw@/app?host=a:1&host=b:2", HOSTS),
        ("postgresql+psycopg://me:pw@/app?host=a&host=b&port=1,2", HOSTS),
    ],
)
def test_another_librarys_url_is_taken(url, meaning):
    assert conninfo_to_dict(conninfo_for(url)) == conninfo_to_dict(with_defaults(meaning))


@pytest.mark.parametrize(
    "url",
    [
        HOSTS,
        "postgresql://",
        "postgresql://me@[::1]:1,[fe80::1%25eth0],db.example.:2/app?target_session_attrs=any",
        "postgresql://me:p%40%2F%25%20'w?#:@db/app",
        "postgresql://db/app?user=me@server&password=a+b%26c&requiressl=1",
        "postgresql://me@/app?host=/cloudsql/project:region:name",
        "postgresql://%2Frun%2Fpostgresql/app?options=-c%20search_path%3Dapp",
        "host=a,b port=1,2 user=me password='a b://c'",
        "service=app",
    ],
)
def test_what_libpq_takes_keeps_its_meaning(url):
    assert conninfo_to_dict(conninfo_for(url)) == conninfo_to_dict(with_defaults(url))


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("sqlite:///runs.db", "starts with sqlite://"),
        ("mysql+pymysql://me:SECRET@db/app", "only with Postgres"),
        ("jdbc:mysql://db/app?password=SECRET", "starts with mysql://"),
        ("prisma+postgres://db/?api_key=SECRET", "only with Postgres"),
        ("postgresql://me:SECRET@db/app?sslaccept=strict", "'sslaccept'"),
        ("postgresql://me:a@SECRET@db/app", "%40"),
        ("postgresql://me:SECRET/SECRET@db/app", "%2F"),
        ("postgresql://me:12/a?SECRET=b@db/app", "%2F"),
        ("postgresql://me:SECRET%@db/app", "%25"),
        ("postgresql://me:SECRET%ff@db/app", "%25"),
        ("postgresql://db/app?password=a&SECRET", "%26"),
        ("postgresql://db/app?password=SECRET%00", "NUL"),
        ("postgresql://me:SECRET/app", "port"),
        ("postgresql://me:SECRET@db..example/app", "host"),
        ("postgresql://me:SECRET@[::1/app", r"\[ out of place"),
        ("host=db;password=SECRET", "host"),
        ("host=db password=a SECRET", "neither"),
        ("me:SECRET@db/app", "neither"),
        ("DATABASE_URL=postgresql://me:SECRET@db/app", "neither"),
        ('""', "neither"),
    ],
)
def test_a_refusal_names_the_cause_and_no_part_of_the_password(url, cause):
    with pytest.raises(SetupError, match=f"not valid: .*{cause}.* Its form is") as caught:
        conninfo_for(url)

    assert "SECRET" not in "".join(traceback.format_exception(caught.value))
