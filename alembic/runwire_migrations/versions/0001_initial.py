"""The first schema.

A thread's rows are keyed by thread first. JSON that users or models wrote is `bytea`,
because `text` and `jsonb` refuse a NUL.
"""

from alembic import op

revision = "0001"
down_revision = None

SCHEMA = """
create table runwire.threads (
    id text primary key,
    agent text not null,
    owner text,
    name text,
    archived boolean not null default false,
    branch integer not null default 1,
    -- The fold as of view_cursor, less its messages. The last turn starts at tail_start.
    view bytea,
    view_cursor bigint not null default 0,
    tail_start integer not null default 0,
    -- Where the last run left the graph.
    progress bytea,
    pruned_cursor bigint not null default 0,
    created_at timestamptz not null default clock_timestamp(),
    updated_at timestamptz not null default clock_timestamp()
);
create index threads_by_recency on runwire.threads (updated_at, id);
create index threads_by_owner on runwire.threads (owner, updated_at, id) where owner is not null;

-- One row. A deleted thread leaves no other trace by which a node that polls could notice it.
create table runwire.deletions (count bigint primary key);
insert into runwire.deletions values (0);

create sequence runwire.tokens;

create table runwire.runs (
    thread_id text not null references runwire.threads on delete cascade,
    id text not null,
    seq bigint generated always as identity,
    agent text not null,
    kind text not null,
    status text not null default 'queued' check (
        status in ('queued', 'running', 'succeeded', 'interrupted', 'cancelled', 'failed')),
    owner text,
    -- The verified user who asked for a turn. A run that only continues one has none.
    caller bytea,
    input bytea not null,
    -- What the POST that made the run brought, to tell a repeat from another use of its id.
    fingerprint bytea,
    -- Set only on the thread's active run: the time from which any worker may claim it.
    due_at timestamptz,
    token bigint,
    attempts integer not null default 0,
    handovers integer not null default 0,
    -- The number of the holder's last batch, so that a late copy of an older one writes nothing.
    batch bigint not null default 0,
    progress bytea,
    first_cursor bigint,
    last_cursor bigint,
    result bytea,
    created_at timestamptz not null default clock_timestamp(),
    started_at timestamptz,
    ended_at timestamptz,
    primary key (thread_id, id)
) with (fillfactor = 70);
create unique index runs_one_active on runwire.runs (thread_id) where due_at is not null;
create index runs_due on runwire.runs (due_at) where due_at is not null;
create index runs_queued on runwire.runs (thread_id, seq) where status = 'queued';
create index runs_unfinished on runwire.runs (owner)
    where owner is not null and status in ('queued', 'running');
create index runs_in_order on runwire.runs (thread_id, seq);

-- A POST that got no run of its own, so that sending it again does nothing new.
create table runwire.joins (
    thread_id text not null references runwire.threads on delete cascade,
    id text not null,
    fingerprint bytea not null,
    run_id text,
    primary key (thread_id, id)
);

-- One row is one commit of one run: its events, one JSON line each. No foreign key, since
-- checking it would lock the thread's row on the hot path.
create table runwire.events (
    thread_id text not null,
    first_cursor bigint not null,
    last_cursor bigint not null,
    lines bytea not null,
    created_at timestamptz not null default clock_timestamp(),
    primary key (thread_id, last_cursor)
);

-- Every message that the thread has ever had. Those with a position are its transcript.
create table runwire.messages (
    thread_id text not null references runwire.threads on delete cascade,
    id text not null,
    position integer,
    role text not null,
    body bytea not null,
    digest text not null,
    first_cursor bigint,
    -- For a message that a client sent: how it was posted, and the run that took it.
    posted_id text,
    posted_digest text,
    run_id text,
    waiting text check (waiting in ('steer', 'follow_up')),
    rewind_point bytea,
    seq bigint generated always as identity,
    primary key (thread_id, id)
);
create index messages_in_order on runwire.messages (thread_id, position)
    where position is not null;
create index messages_waiting on runwire.messages (thread_id) where waiting is not null;
create index messages_edited on runwire.messages (thread_id, posted_id)
    where posted_id is not null;

-- Values that state keys once had, to tell a client's echo from its edit.
create table runwire.past_values (
    thread_id text not null references runwire.threads on delete cascade,
    key text not null,
    digest text not null,
    until_cursor bigint not null,
    primary key (thread_id, key, digest)
);

-- A thread that was never rewound has no row. The last three columns are set on leaving a branch.
create table runwire.branches (
    thread_id text not null references runwire.threads on delete cascade,
    id integer not null,
    parent_id integer,
    message_id text,
    run_id text,
    created_at timestamptz not null default clock_timestamp(),
    message_ids text[],
    view bytea,
    progress bytea,
    primary key (thread_id, id),
    unique (thread_id, run_id)
);

create table runwire.commands (
    thread_id text not null references runwire.threads on delete cascade,
    id text not null,
    seq bigint generated always as identity,
    type text not null,
    body bytea not null,
    digest text not null,
    actor text,
    message_id text,
    run_id text,
    status text not null default 'accepted' check (status in ('accepted', 'applied', 'rejected')),
    -- A worker is putting this steer into the graph, so it can no longer be withdrawn.
    taken boolean not null default false,
    detail bytea,
    created_at timestamptz not null default clock_timestamp(),
    primary key (thread_id, id)
);
create index commands_pending on runwire.commands (thread_id, seq) where status = 'accepted';

create table runwire.interrupts (
    thread_id text not null references runwire.threads on delete cascade,
    id text not null,
    seq bigint generated always as identity,
    agent text not null,
    owner text,
    run_id text not null,
    tool text,
    -- What clients are shown, and where in the graph the answer goes.
    body bytea not null,
    source bytea not null,
    task text not null,
    approvers integer not null default 1 check (approvers > 0),
    status text not null default 'open' check (
        status in ('open', 'resolved', 'cancelled', 'expired', 'withdrawn')),
    -- The graph is still paused here, whether or not the interrupt is decided.
    holds boolean not null default true,
    -- The turn ended before the graph got the answer.
    unused boolean not null default false,
    payload bytea,
    created_at timestamptz not null default clock_timestamp(),
    expires_at timestamptz,
    decided_at timestamptz,
    primary key (thread_id, id),
    check (holds or status <> 'open')
);
create index interrupts_holding on runwire.interrupts (thread_id) where holds;
create index interrupts_open on runwire.interrupts (seq) where status = 'open';
create index interrupts_open_by_agent on runwire.interrupts (agent, seq) where status = 'open';
create index interrupts_decided on runwire.interrupts (decided_at, seq) where status <> 'open';
create index interrupts_by_owner on runwire.interrupts (owner, decided_at, seq)
    where owner is not null;
create index interrupts_expiring on runwire.interrupts (expires_at)
    where status = 'open' and expires_at is not null;

create table runwire.decisions (
    thread_id text not null,
    interrupt_id text not null,
    seq bigint generated always as identity,
    actor text,
    status text not null check (status in ('resolved', 'cancelled')),
    payload bytea not null,
    created_at timestamptz not null default clock_timestamp(),
    primary key (thread_id, interrupt_id, seq),
    foreign key (thread_id, interrupt_id) references runwire.interrupts on delete cascade
);

-- Side effects of tools. A row with no result was started and never seen to end.
create table runwire.effects (
    thread_id text not null references runwire.threads on delete cascade,
    key text not null,
    tries integer not null default 1,
    result_type text,
    result bytea,
    created_at timestamptz not null default clock_timestamp(),
    primary key (thread_id, key)
);

-- Webhooks not yet delivered.
create table runwire.outbox (
    thread_id text not null references runwire.threads on delete cascade,
    id uuid not null default gen_random_uuid(),
    url text not null,
    body bytea not null,
    attempts integer not null default 0,
    due_at timestamptz not null default clock_timestamp(),
    primary key (thread_id, id)
);
create index outbox_due on runwire.outbox (due_at);
"""


def upgrade() -> None:
    op.execute(SCHEMA)
