"""Loads of a running thread, so that a stream which is asked for just too late is still given."""

from alembic import op

revision = "0022"
down_revision = "0021"

SCHEMA = """
create table runwire.loads (
    thread_id text primary key references runwire.threads on delete cascade,
    -- The message that the newest load has left for its client's stream.
    left_id text not null,
    -- How many loads no request for the stream has followed yet.
    unfollowed integer not null,
    loaded_at timestamptz not null
);
"""


def upgrade() -> None:
    op.execute(SCHEMA)
