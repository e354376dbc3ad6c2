"""Runs that are to start later."""

from alembic import op

revision = "0023"
down_revision = "0022"

SCHEMA = """
-- While it is set, a queued run is passed over. It is cleared when that time has come.
alter table runwire.runs add column not_before timestamptz;
create index runs_delayed on runwire.runs (not_before)
    where not_before is not null and status = 'queued';
"""


def upgrade() -> None:
    op.execute(SCHEMA)
