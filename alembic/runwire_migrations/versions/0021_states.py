"""What it takes to show checkpoints to clients, and a thread's own time to live."""

from alembic import op

revision = "0021"
down_revision = "0020"

SCHEMA = """
-- The messages that have lost text to a guardrail, which the thread's checkpoints still have.
create table runwire.taken_back (
    thread_id text not null references runwire.threads on delete cascade,
    message_id text not null,
    text_key text not null,
    primary key (thread_id, message_id, text_key)
);
-- Of those that are stored already, any may have.
insert into runwire.taken_back
select thread_id, id, '' from runwire.messages where role in ('user', 'assistant', 'tool');

alter table runwire.threads add ttl interval;
create index threads_with_ttl on runwire.threads (updated_at) where ttl is not null;
"""


def upgrade() -> None:
    op.execute(SCHEMA)
