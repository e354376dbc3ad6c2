"""A whole record of each decision, which can outlive its thread, and the ids of deleted threads.

A node of format 1 would claim runs that it cannot read, and pass a denial on as an answer. So two
columns get new names: without one it claims no run, and without the other it changes no thread.
"""

from alembic import op

revision = "0004"
down_revision = "0003"

SCHEMA = """
alter table runwire.threads rename branch to branch_id;
alter table runwire.runs rename handovers to handover_count;

-- These two tell which version of the state a client was sent.
alter table runwire.runs add was_cut boolean not null default false;
alter table runwire.joins add edit_cursor bigint;

alter table runwire.interrupts
    drop constraint interrupts_thread_id_fkey,
    -- The payload stands for `approve` or `deny`, and is not the graph's answer as it is.
    add is_verdict boolean not null default false,
    add even_if_changed boolean not null default false,
    -- What came of the decision, what the graph was given, and what it had asked by then.
    add outcome text,
    add answer bytea,
    add later_question bytea,
    add thread_deleted boolean not null default false;

alter table runwire.decisions
    add is_verdict boolean not null default false,
    add even_if_changed boolean not null default false;

update runwire.interrupts set
    outcome = case
        when status = 'resolved' and not unused then 'delivered'
        when status = 'withdrawn' then 'question_changed'
        else 'turn_ended' end,
    -- A question that was asked with a plain `interrupt()` got the payload as it was.
    answer = case when status = 'resolved' and not unused and (
        position('"kind":"value"' in source) > 0 or position('"kind":"tool"' in source) > 0
    ) then payload end
where not holds;

-- Decisions that the graph has yet to get take their new meaning.
update runwire.interrupts i set is_verdict = true
where holds and status = 'resolved' and exists (
    select from runwire.commands c
    where c.thread_id = i.thread_id and c.type in ('approve', 'deny') and c.status = 'applied'
        and position(convert_to(i.id, 'UTF8') in c.body) > 0
);
update runwire.decisions d set is_verdict = true
from runwire.interrupts i
where (i.thread_id, i.id) = (d.thread_id, d.interrupt_id) and i.holds and exists (
    select from runwire.commands c
    where c.thread_id = d.thread_id and c.type in ('approve', 'deny') and c.status = 'applied'
        and c.actor is not distinct from d.actor
        and position(convert_to(i.id, 'UTF8') in c.body) > 0
);

alter table runwire.interrupts drop unused;

-- The SHA-256 of a deleted thread's id, and of the id of each of its messages and runs.
create table runwire.deleted_ids (
    thread bytea not null,
    id bytea not null,
    primary key (thread, id)
);
"""


def upgrade() -> None:
    op.execute(SCHEMA)
