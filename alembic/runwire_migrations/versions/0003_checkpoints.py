"""Checkpoints, and what retention needs.

`runwire.store.pieces` and `runwire.engine.saver` describe what the `bytea` columns hold. Like the
events, these tables have no foreign key: checking it would lock the thread's row at every step.
"""

from alembic import op

revision = "0003"
down_revision = "0002"

SCHEMA = """
create table runwire.checkpoints (
    thread_id text not null,
    namespace text collate "C" not null,
    id text collate "C" not null,
    parent_id text collate "C",
    -- For a subgraph's checkpoint, the root graph's under which it was called.
    root_id text collate "C",
    -- How many ancestors its delta channels are rebuilt from.
    reach integer not null,
    body bytea not null,
    -- The keys of the pieces that the body names, joined.
    pieces bytea not null,
    created_at timestamptz not null default clock_timestamp(),
    primary key (thread_id, namespace, id)
);

-- What the tasks of a checkpoint's step have written.
create table runwire.writes (
    thread_id text not null,
    namespace text collate "C" not null,
    checkpoint_id text collate "C" not null,
    task_id text collate "C" not null,
    position integer not null,
    body bytea not null,
    pieces bytea not null,
    primary key (thread_id, namespace, checkpoint_id, task_id, position)
);

create table runwire.pieces (
    thread_id text not null,
    key bytea not null,
    data bytea not null,
    primary key (thread_id, key)
);

alter table runwire.runs add pruned boolean not null default false;
create index runs_unpruned on runwire.runs (ended_at) where last_cursor is not null and not pruned;
"""


def upgrade() -> None:
    op.execute(SCHEMA)
