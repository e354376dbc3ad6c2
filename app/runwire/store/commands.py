"""Commands. One is stored before it is acknowledged, and settled exactly once."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import NamedTuple

from runwire.store.database import Queries
from runwire_protocol import acks
from runwire_protocol.acks import Rejection
from runwire_protocol.statuses import CommandStatus, CommandType
from runwire_protocol.values import Json, decode, digest, encode


@dataclass(frozen=True, slots=True)
class Pending:
    id: str
    type: CommandType
    body: Json
    message_id: str | None
    run_id: str | None


class Receipt(NamedTuple):
    digest: str
    """Of the command's body. It tells a repeat from another command that has the same id."""
    ack: acks.Ack
    """Its acknowledgement as it stands."""


async def add(
    db: Queries,
    thread_id: str,
    body: Json,
    message_id: str | None = None,
    run_id: str | None = None,
    sent_digest: str | None = None,
) -> None:
    """`sent_digest` is that of the body as it was sent, if its files have been taken out."""
    await db.fetch(
        """
        insert into runwire.commands (thread_id, id, type, body, digest, actor, message_id, run_id)
        values (%(thread)s, %(id)s, %(type)s, %(body)b, %(digest)s, %(actor)s, %(message)s, %(run)s)
        """,
        {
            "thread": thread_id,
            "id": body["id"],
            "type": body["type"],
            "body": encode(body),
            "digest": sent_digest or digest(body),
            "actor": body.get("actor"),
            "message": message_id,
            "run": run_id,
        },
    )


async def find(db: Queries, thread_id: str, command_id: str) -> Receipt | None:
    rows = await db.fetch(
        """
        select id, digest, status, run_id, detail from runwire.commands
        where thread_id = %(thread)s and id = %(id)s
        """,
        {"thread": thread_id, "id": command_id},
    )
    if not rows:
        return None
    row = rows[0]
    if row["status"] == "rejected":
        ack = acks.rejected(row["id"], decode(row["detail"]), row["run_id"])
    else:
        ack = acks.ack(row["id"], row["status"], row["run_id"])
    return Receipt(row["digest"], ack)


async def pending(db: Queries, thread_id: str) -> list[Pending]:
    rows = await db.fetch(
        """
        select id, type, body, message_id, run_id from runwire.commands
        where thread_id = %(thread)s and status = 'accepted' order by seq
        """,
        {"thread": thread_id},
    )
    return [Pending(**row | {"body": decode(row["body"])}) for row in rows]


async def threads_with_news(db: Queries, thread_ids: Collection[str]) -> set[str]:
    """Give those of the threads that have a pending command or a waiting message."""
    rows = await db.fetch(
        """
        select thread_id from runwire.commands where thread_id = any(%(ids)s) and status = 'accepted'
        union
        select thread_id from runwire.messages where thread_id = any(%(ids)s) and waiting is not null
        """,  # noqa: E501
        {"ids": list(thread_ids)},
    )
    return {row["thread_id"] for row in rows}


async def settle(
    db: Queries,
    thread_id: str,
    command_ids: Collection[str],
    status: CommandStatus,
    rejection: Rejection | None = None,
    run_id: str | None = None,
) -> None:
    """Set the status of commands that are still pending. `accepted` only hands them to a run."""
    if command_ids:
        await db.fetch(
            """
            update runwire.commands
            set status = %(status)s, detail = %(detail)b, run_id = coalesce(%(run)s, run_id)
            where thread_id = %(thread)s and id = any(%(ids)s) and status = 'accepted'
            """,
            {
                "thread": thread_id,
                "ids": list(command_ids),
                "status": status,
                "detail": encode(rejection or {}),
                "run": run_id,
            },
        )


async def take_steers(
    db: Queries, thread_id: str, command_ids: Collection[str], run_id: str
) -> set[str]:
    """Put steers beyond withdrawal, and give the ids of those that were still pending."""
    rows = await db.fetch(
        """
        with taken as (
            update runwire.commands set taken = true
            where thread_id = %(thread)s and id = any(%(ids)s) and status = 'accepted'
            returning id, message_id
        ), assigned as (
            update runwire.messages set run_id = %(run)s
            where thread_id = %(thread)s and id in (select message_id from taken)
        )
        select id from taken
        """,
        {"thread": thread_id, "ids": list(command_ids), "run": run_id},
    )
    return {row["id"] for row in rows}


async def reject_untaken(
    db: Queries, thread_id: str, command_ids: Collection[str], rejection: Rejection
) -> list[str]:
    """Reject steers that no worker has taken, and give the ids of their messages."""
    rows = await db.fetch(
        """
        update runwire.commands set status = 'rejected', detail = %(detail)b
        where thread_id = %(thread)s and id = any(%(ids)s) and status = 'accepted' and not taken
        returning message_id
        """,
        {"thread": thread_id, "ids": list(command_ids), "detail": encode(rejection)},
    )
    return [row["message_id"] for row in rows]
