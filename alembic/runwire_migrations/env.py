"""Alembic's entry point. The caller brings the connection, the transaction and the lock."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"], version_table_schema="runwire"
)
context.run_migrations()
