"""The large attachments and results that messages name by address.

Like the pieces that hold their bytes, they have no foreign key.
"""

from alembic import op

revision = "0008"
down_revision = "0007"

SCHEMA = """
create table runwire.files (
    thread_id text not null,
    address text not null,
    message_id text not null,
    -- JSON with its media type and name, which are a user's text.
    labels bytea not null,
    -- How many bytes are stored, and how many of the last are the padding of base64.
    size bigint not null,
    padding smallint not null,
    -- The keys of its slices, joined.
    pieces bytea not null,
    created_at timestamptz not null default clock_timestamp(),
    primary key (thread_id, address)
);
"""


def upgrade() -> None:
    op.execute(SCHEMA)
