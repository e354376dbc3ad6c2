"""Where in the log each checkpoint and each task's writes were stored."""

from alembic import op

revision = "0018"
down_revision = "0017"

SCHEMA = """
-- The last event that was logged before the row. Rows of earlier releases have none.
alter table runwire.checkpoints add cursor bigint;
-- `node` is that of the task, unless LangGraph hides the task, as it does `START`'s.
alter table runwire.writes add cursor bigint, add node text;
"""


def upgrade() -> None:
    op.execute(SCHEMA)
