"""How often a message has been answered again."""

from alembic import op

revision = "0022"
down_revision = "0021"

SCHEMA = """
alter table runwire.messages add column repeats integer not null default 0;
"""


def upgrade() -> None:
    op.execute(SCHEMA)
