"""What lets a withdrawal, a decision and a turn write only what changed.

`runwire.store.lines` describes the pieces of the log's long lines.
"""

from alembic import op

revision = "0007"
down_revision = "0006"

SCHEMA = """
-- Like the events, it has no foreign key.
create table runwire.line_pieces (
    thread_id text not null,
    key bytea not null,
    data bytea not null,
    primary key (thread_id, key)
);

-- Both are null unless some of the row's lines are stored as pieces.
alter table runwire.events
    -- The keys that stand for those lines, joined.
    add roots bytea,
    -- How many bytes a reader gets.
    add size integer;

-- The state, apart from the view, so that it is written only when it changes. Where this is null,
-- the view has it.
alter table runwire.threads add state bytea;
alter table runwire.branches add state bytea;

-- It is resolved in a way that the graph must not go on from.
alter table runwire.interrupts add ends_turn boolean not null default false;
"""


def upgrade() -> None:
    op.execute(SCHEMA)
