"""Saved assistants with their versions, and what LangGraph's crons add to a schedule."""

from alembic import op

revision = "0020"
down_revision = "0019"

SCHEMA = """
create table runwire.assistants (
    -- It is empty for an assistant that was saved with no sign-in.
    owner text not null,
    -- A project's handlers may share an assistant, so no two owners have the same id.
    id text not null unique,
    version integer not null,
    -- These three are those of that version, in the form in which a search compares them.
    agent text not null,
    folded_name text not null,
    filterable jsonb not null,
    -- What a project's handlers have set in the metadata. It holds whichever version is in use.
    stamps bytea not null,
    created_at timestamptz not null,
    updated_at timestamptz not null,
    primary key (owner, id)
);
create index assistants_by_metadata on runwire.assistants using gin (filterable jsonb_path_ops);

create table runwire.assistant_versions (
    owner text not null,
    id text not null,
    version integer not null,
    -- Its context and its config are sealed.
    record bytea not null,
    created_at timestamptz not null,
    primary key (owner, id, version),
    foreign key (owner, id) references runwire.assistants on delete cascade on update cascade
);

alter table runwire.schedules
    -- The saved assistant through which it runs its agent.
    add column assistant_id text,
    -- A tick after this time makes no run, and ends the schedule.
    add column end_time timestamptz,
    add column updated_at timestamptz;
create index schedules_of_assistant on runwire.schedules (assistant_id)
    where assistant_id is not null;
"""


def upgrade() -> None:
    op.execute(SCHEMA)
