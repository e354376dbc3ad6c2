"""Indexes by which the inbox passes over whole groups of approvals. See `runwire.store.inbox`."""

from alembic import op

revision = "0006"
down_revision = "0005"

SCHEMA = r"""
-- Its agent and its tool. Names that would not fit an index share one mixed kind for each agent.
-- So do those that may have had a NUL, which `tool` leaves out.
alter table runwire.interrupts add kind text collate "C" not null generated always as (
    case when tool is null then 'none ' || agent
        when octet_length(tool) > 200 or position('\x5c7530303030'::bytea in body) > 0
            then 'mixed ' || agent
        else length(agent)::text || ' ' || agent || tool end
) stored;

drop index runwire.interrupts_by_owner;
create index interrupts_open_by_owner on runwire.interrupts (owner, seq)
    where status = 'open' and owner is not null;
create index interrupts_decided_by_owner on runwire.interrupts (owner, decided_at, seq)
    where status <> 'open' and owner is not null;
create index interrupts_open_by_kind on runwire.interrupts (kind, seq) where status = 'open';
create index interrupts_decided_by_kind on runwire.interrupts (kind, decided_at, seq)
    where status <> 'open';
create index interrupts_open_by_kind_and_owner
    on runwire.interrupts (kind, coalesce(owner, ''), seq) where status = 'open';
create index interrupts_decided_by_kind_and_owner
    on runwire.interrupts (kind, coalesce(owner, ''), decided_at, seq) where status <> 'open';

-- The arguments of an interrupt's call that are numbers. A trigger keeps them in step with it.
create table runwire.interrupt_numbers (
    thread_id text not null,
    interrupt_id text not null,
    is_open boolean not null,
    kind text collate "C" not null,
    name text collate "C" not null,
    value float8 not null,
    primary key (thread_id, interrupt_id, name),
    foreign key (thread_id, interrupt_id) references runwire.interrupts on delete cascade
);
create index interrupt_numbers_by_value on runwire.interrupt_numbers (is_open, kind, name, value);

-- Postgres takes no JSON apart that has an escaped NUL, so each becomes another character. That
-- can make two names alike. Neither is ever looked up, nor is a long one.
create function runwire.numbers_in(body bytea) returns table (name text, value float8)
language sql stable as $$
    select distinct on (arg.key) arg.key, arg.value::text::float8
    from json_extract_path(
        replace(convert_from(body, 'UTF8'), E'\\u0000', E'\\u0001')::json,
        'metadata', 'runwire', 'args'
    ) args, json_each(case when json_typeof(args) = 'object' then args end) arg
    where json_typeof(arg.value) = 'number' and length(arg.key) <= 100
$$;

create function runwire.keep_numbers() returns trigger language plpgsql as $$
begin
    if tg_op = 'INSERT' then
        insert into runwire.interrupt_numbers
        select new.thread_id, new.id, new.status = 'open', new.kind, name, value
        from runwire.numbers_in(new.body);
    else
        update runwire.interrupt_numbers set is_open = (new.status = 'open')
        where thread_id = new.thread_id and interrupt_id = new.id;
    end if;
    return null;
end
$$;
create trigger keep_numbers after insert or update of status on runwire.interrupts
    for each row when (new.tool is not null) execute function runwire.keep_numbers();

insert into runwire.interrupt_numbers
select thread_id, id, status = 'open', kind, name, value
from runwire.interrupts, runwire.numbers_in(body) where tool is not null;
"""


def upgrade() -> None:
    op.execute(SCHEMA)
