"""What LangGraph's SDK says about a run, and when the run may start."""

from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.execute(
        """
        alter table runwire.runs
            -- What its client has said about it, for clients to read back.
            add column note bytea,
            -- Its client has deleted it. Its events stay in the log.
            add column is_unlisted boolean not null default false
        """
    )
