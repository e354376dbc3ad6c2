"""How often a message has been answered again. And a load of a thread leaves no record."""

from alembic import op

revision = "0024"
down_revision = "0023"

SCHEMA = """
alter table runwire.messages add column repeats integer not null default 0;
drop table runwire.loads;
"""


def upgrade() -> None:
    op.execute(SCHEMA)
