"""What is known of the workers that a run has lost, by which blame is told apart."""

from alembic import op

revision = "0005"
down_revision = "0004"

SCHEMA = """
alter table runwire.runs
    -- Who leased it last, and when.
    add worker uuid,
    add leased_at timestamptz,
    -- Its worker is stuck, and any other may take it.
    add is_offered boolean not null default false,
    -- Its worker has died, and no other has leased it since.
    add is_lost boolean not null default false,
    add losses integer not null default 0,
    -- The deaths of workers that it is suspected of, each named by a token that was lost in it.
    add suspected_of bigint[] not null default '{}',
    -- How long an attempt must last to end that suspicion.
    add probation interval not null default '0',
    add give_ups integer not null default 0;
create index runs_suspected on runwire.runs using gin (suspected_of) where losses > 0;
"""


def upgrade() -> None:
    op.execute(SCHEMA)
