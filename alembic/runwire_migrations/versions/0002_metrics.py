"""The counters behind `/metrics` and `/stats`. They belong to the deployment, not to a thread."""

from alembic import op

revision = "0002"
down_revision = "0001"

SCHEMA = """
-- A series has a row for each recent minute, and its total of all time under `infinity`.
create table runwire.metrics (
    minute timestamptz not null,
    name text not null,
    labels text[] not null,
    value float8 not null,
    primary key (minute, name, labels)
) with (fillfactor = 50);

-- The last batch that each process added, so that sending one again adds nothing.
create table runwire.metric_writers (
    id uuid primary key,
    batch bigint not null,
    written_at timestamptz not null default now()
);
"""


def upgrade() -> None:
    op.execute(SCHEMA)
