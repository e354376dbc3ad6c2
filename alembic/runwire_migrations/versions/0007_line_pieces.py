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

-- For a message that has waited, the log's head as it began to. Any that is stored so far may have.
alter table runwire.messages add waited_after bigint default 0;
alter table runwire.messages alter waited_after drop default;

-- It is resolved in a way that the graph must not go on from.
alter table runwire.interrupts add ends_turn boolean not null default false;
"""


def upgrade() -> None:
    op.execute(SCHEMA)
