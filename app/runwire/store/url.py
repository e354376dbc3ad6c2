"""`RUNWIRE_DATABASE_URL`, as other libraries write it, made into a connection string for libpq.

Invariant: no refusal repeats what may be part of a password. Nor is a URL passed on in which part
of the password would be read as a host, a port or a database, since libpq's errors name those.
"""

import re
from urllib.parse import unquote

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from runwire.errors import SetupError
from runwire.store.database import with_defaults

_URL = re.compile(
    r"(?P<jdbc>jdbc:)?(?P<scheme>[a-z][\w+.-]*)://(?P<rest>.*)", re.IGNORECASE | re.DOTALL
)
_POSTGRES = re.compile(r"postgres(ql)?(\+\w+)?", re.IGNORECASE)
_ADDRESS_AND_QUERY = re.compile(r"((?:[^@/]*@)?[^@?]*)(?:\?(.*))?", re.DOTALL)
_HOST = re.compile(r"[/@].*|([\w:%-]{1,63}\.)*[\w:%-]{0,63}")
_PORT = re.compile(r"[0-9]*")
_ESCAPE = "In a password, write @ as %40, / as %2F, & as %26, % as %25 and a space as %20"

# These set up another library's pool, statement cache or tables. None bears on security.
_IGNORED = {
    *("pgbouncer", "schema", "connection_limit", "pool_timeout", "socket_timeout"),  # Prisma
    *("statement_cache_size", "max_connection_lifetime", "max_idle_connection_lifetime"),
    *("prepared_statement_cache_size", "command_timeout"),  # asyncpg
    *("currentSchema", "prepareThreshold", "ApplicationName", "reWriteBatchedInserts"),  # JDBC
    *("pool", "supa", "uselibpqcompat"),  # Rails, Supabase and node-postgres
}
_SSL_MODES = {"true": "require", "1": "require", "false": "disable", "0": "disable"}


def conninfo_for(url: str) -> str:
    """Take a URL or a `key=value` string, or raise a `SetupError` that says what is wrong."""
    text = url.strip()
    if len(text) > 1 and text[0] == text[-1] and text[0] in "'\"":
        text = text[1:-1].strip()
    found = _URL.fullmatch(text)
    options = _read_url(found) if found else _read_pairs(text)
    if not all(map(_HOST.fullmatch, options.get("host", "").split(","))):
        raise _invalid(f"its host is not a name, an address or a folder. {_ESCAPE}")
    if not all(map(_PORT.fullmatch, options.get("port", "").split(","))):
        raise _invalid(f"its port is not a number. {_ESCAPE}")
    if any("\0" in value for value in options.values()):
        raise _invalid(f"it has a NUL. {_ESCAPE}")
    options.pop("client_encoding", None)  # Any but our own would refuse some text.
    return with_defaults(make_conninfo("", **options))


def _read_url(url: re.Match[str]) -> dict[str, str]:
    if not _POSTGRES.fullmatch(url["scheme"]):
        raise _invalid(f"it starts with {url['scheme']}://, and Runwire works only with Postgres")
    parts = _ADDRESS_AND_QUERY.fullmatch(url["rest"])
    if not parts:
        raise _invalid(f"it has an @ in its host or its database's name. {_ESCAPE}")
    try:
        options = _parse(f"postgresql://{parts[1]}")
    except (psycopg.Error, UnicodeError):  # Its text may repeat the password.
        raise _invalid(f"it has a space, a % or a [ out of place. {_ESCAPE}") from None
    return options | _read_query(parts[2] or "", is_jdbc=bool(url["jdbc"]))


def _read_query(query: str, is_jdbc: bool) -> dict[str, str]:
    known = {option.keyword.decode() for option in psycopg.pq.Conninfo.get_defaults()}
    options: dict[str, str] = {}
    hosts = []
    for pair in filter(None, query.split("&")):
        name, _, value = map(unquote, pair.partition("="))
        if name == "host":
            hosts.append(value)
        elif name == "ssl" and is_jdbc and value.lower() in ("true", ""):
            options.setdefault("sslmode", "verify-full")  # JDBC checks the certificate.
        elif name == "ssl":
            options.setdefault("sslmode", _SSL_MODES.get(value.lower(), value))
        elif name == "requiressl":  # libpq's own old spelling, which it does not list.
            options["sslmode"] = "require" if value.startswith("1") else "prefer"
        elif name in known:
            options[name] = value
        elif name not in _IGNORED:
            if "@" in query or "password" in options:  # The name may be the rest of a password.
                raise _invalid(f"it has a parameter that Postgres does not know. {_ESCAPE}")
            raise _invalid(f"Postgres does not know its parameter {name!r}. Leave that out")
    return options | _read_hosts(hosts)


def _read_hosts(hosts: list[str]) -> dict[str, str]:
    """SQLAlchemy lists hosts as `?host=a:5432&host=b:5432`, of which libpq would keep the last."""
    if not hosts:
        return {}
    with_ports = [re.fullmatch(r"([\w.-]+):([0-9]+)", host) for host in hosts]
    pairs = [found.groups() for found in with_ports if found]
    if len(pairs) < len(hosts):
        return {"host": ",".join(hosts)}
    names, ports = zip(*pairs, strict=True)
    return {"host": ",".join(names), "port": ",".join(ports)}


def _read_pairs(text: str) -> dict[str, str]:
    try:
        options = _parse(text)
    except (psycopg.Error, UnicodeError):  # Its text may repeat the password.
        options = {}
    if not options:
        raise _invalid("it is neither a Postgres URL nor libpq's `key=value` pairs")
    return options


def _parse(text: str) -> dict[str, str]:
    return {name: str(value) for name, value in conninfo_to_dict(text).items()}


def _invalid(cause: str) -> SetupError:
    return SetupError(
        f"RUNWIRE_DATABASE_URL is not valid: {cause}. "
        "Its form is postgresql://user:password@host/name."
    )
