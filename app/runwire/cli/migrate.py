"""`runwire migrate`, for deployments whose nodes start with `RUNWIRE_MIGRATE=false`."""

from runwire.errors import SetupError


def migrate() -> None:
    """Create or update the tables at RUNWIRE_DATABASE_URL."""
    # Here, so that the other commands start without the server's imports.
    import psycopg

    from runwire.engine.internals.stores import STORE_MIGRATIONS
    from runwire.settings import read_settings
    from runwire.store import migrate as migrations
    from runwire.store.database import with_defaults

    url = read_settings().database_url
    try:
        conninfo = with_defaults(url) if url else None
    except psycopg.Error:  # Its text may repeat the password.
        conninfo = None
    if not conninfo:
        raise SetupError("Set RUNWIRE_DATABASE_URL, as in postgresql://user:password@host/name.")
    migrations.migrate(conninfo, STORE_MIGRATIONS)
    print("The tables are up to date.")
