"""`runwire migrate`, for deployments whose nodes start with `RUNWIRE_MIGRATE=false`."""

from runwire.errors import SetupError


def migrate() -> None:
    """Create or update the tables at RUNWIRE_DATABASE_URL."""
    # Here, so that the other commands start without the server's imports.
    from runwire.engine.internals.stores import STORE_MIGRATIONS
    from runwire.settings import read_settings
    from runwire.store import migrate as migrations
    from runwire.store.url import conninfo_for

    url = read_settings().database_url
    if not url:
        raise SetupError("Set RUNWIRE_DATABASE_URL, as in postgresql://user:password@host/name.")
    migrations.migrate(conninfo_for(url), STORE_MIGRATIONS)
    print("The tables are up to date.")
