"""`runwire approvals`: the inbox, the audit trail, and decisions."""

from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from typing import Annotated, Any

import typer

from runwire.cli.approvals.record import show_record
from runwire.cli.terminal.answers import edited_arguments
from runwire.cli.terminal.options import Actor, Token, Url, name_actor, run_command
from runwire.cli.terminal.screen import Screen, one_line
from runwire.cli.terminal.typed import parse_value
from runwire.client import DEFAULT_URL, Ack, Approval, Client
from runwire.errors import RunwireError

approvals_app = typer.Typer()

Id = Annotated[str, typer.Argument(metavar="ID", help="The approval's id, or the start of it.")]
InThread = Annotated[str | None, typer.Option(help="Look only in this thread.")]
Reason = Annotated[str | None, typer.Option(help="Why, for the audit trail.")]
Waiver = Annotated[
    bool,
    typer.Option("--even-if-changed", help="Let it hold even if the agent then asks otherwise."),
]
Server = Annotated[str | None, typer.Option(help="The server's address.")]
SubToken = Annotated[str | None, typer.Option(help="A bearer token.")]


@approvals_app.callback(invoke_without_command=True)
def approvals(
    context: typer.Context,
    url: Url = DEFAULT_URL,
    decided: Annotated[bool, typer.Option("--decided", help="Show the audit trail.")] = False,
    agent: Annotated[str | None, typer.Option(help="Only this agent's.")] = None,
    thread: InThread = None,
    tool: Annotated[str | None, typer.Option(help="Only calls of this tool.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="Show at most this many.")] = 50,
    token: Token = None,
) -> None:
    """List the open approvals, or decide one."""
    if context.invoked_subcommand is None:
        status = "decided" if decided else "open"
        where = {"status": status, "agent": agent, "thread_id": thread, "tool": tool}
        run_command(_list(url, token, limit, **where))


@approvals_app.command()
def approve(
    context: typer.Context,
    approval: Id,
    args: Annotated[str | None, typer.Option(help="Arguments to change, as JSON.")] = None,
    even_if_changed: Waiver = False,
    reason: Reason = None,
    actor: Actor = None,
    thread: InThread = None,
    url: Server = None,
    token: SubToken = None,
) -> None:
    """Say yes, to the arguments as they stand or with changes."""

    def send(client: Client, it: Approval) -> Awaitable[Ack]:
        edited = None if args is None else edited_arguments(it.interrupt, it.args, args.strip())
        return client.approve(
            it.thread_id,
            it.id,
            edited_args=edited,
            even_if_changed=even_if_changed,
            reason=reason,
            actor=name_actor(actor),
        )

    run_command(_decide(context, url, token, thread, approval, "Approved", send))


@approvals_app.command()
def deny(
    context: typer.Context,
    approval: Id,
    reason: Reason = None,
    actor: Actor = None,
    thread: InThread = None,
    url: Server = None,
    token: SubToken = None,
) -> None:
    """Say no. The agent is told, or else its turn ends."""

    def send(client: Client, it: Approval) -> Awaitable[Ack]:
        return client.deny(it.thread_id, it.id, reason=reason, actor=name_actor(actor))

    run_command(_decide(context, url, token, thread, approval, "Denied", send))


@approvals_app.command()
def resolve(
    context: typer.Context,
    approval: Id,
    answer: Annotated[str | None, typer.Argument(help="JSON, or else plain text.")] = None,
    cancel: Annotated[bool, typer.Option("--cancel", help="End the turn unanswered.")] = False,
    even_if_changed: Waiver = False,
    actor: Actor = None,
    thread: InThread = None,
    url: Server = None,
    token: SubToken = None,
) -> None:
    """Give the agent's code exactly this answer. To say no, use `deny`."""
    if cancel == (answer is not None):
        raise typer.BadParameter("Give either an answer or --cancel.")

    def send(client: Client, it: Approval) -> Awaitable[Ack]:
        if answer is None:
            return client.resolve(it.thread_id, it.id, status="cancelled", actor=name_actor(actor))
        return client.resolve(
            it.thread_id,
            it.id,
            parse_value(answer),
            even_if_changed=even_if_changed,
            actor=name_actor(actor),
        )

    verb = "Cancelled" if cancel else "Answered"
    run_command(_decide(context, url, token, thread, approval, verb, send))


@approvals_app.command()
def remove(
    context: typer.Context,
    thread: Annotated[str, typer.Argument(help="The id of a thread that was deleted.")],
    url: Server = None,
    token: SubToken = None,
) -> None:
    """For operators: remove the records that have outlived a deleted thread."""
    run_command(_remove(context, url, token, thread))


def _connect(url: str, token: str | None) -> Client:
    return Client(url, token=token, retry_seconds=2, silence_seconds=15, websocket=False)


def _shared(context: typer.Context) -> dict[str, Any]:
    """Give the options that came before the subcommand's name. They count on either side of it."""
    return (context.parent or context).params


async def _remove(
    context: typer.Context, url: str | None, token: str | None, thread_id: str
) -> None:
    shared = _shared(context)
    async with _connect(url or shared["url"], token or shared["token"]) as client:
        count = await client.remove_approvals(thread_id)
    if count:
        Screen().line(f"Removed {count} {'record' if count == 1 else 'records'}.")
    else:
        Screen().line(one_line(f"No records have outlived a deleted thread {thread_id!r}."))


async def _read_all(client: Client, **where: Any) -> AsyncGenerator[Approval, None]:
    cursor = None
    while True:
        page = await client.list_approvals(cursor=cursor, **where)
        for approval in page.items:
            yield approval
        if (cursor := page.next_cursor) is None:
            return


async def _list(url: str, token: str | None, limit: int, **where: Any) -> None:
    screen, count = Screen(), 0
    async with _connect(url, token) as client, aclosing(_read_all(client, **where)) as found:
        async for approval in found:
            if (count := count + 1) > limit:
                screen.line("There are more. Raise --limit, or narrow the list.")
                return
            show_record(screen, approval)
    if not count:
        screen.line(f"No {where['status']} approvals.")


async def _decide(
    context: typer.Context,
    url: str | None,
    token: str | None,
    thread_id: str | None,
    wanted: str,
    verb: str,
    send: Callable[[Client, Approval], Awaitable[Ack]],
) -> None:
    shared = _shared(context)
    async with _connect(url or shared["url"], token or shared["token"]) as client:
        approval = await _find(client, wanted, thread_id or shared["thread"])
        ack = await send(client, approval)
    waits = not ack.run_id and verb != "Cancelled"
    sequel = " The thread still waits for another decision." if waits else ""
    Screen().line(f"{verb} {approval.id}.{sequel}")


async def _find(client: Client, wanted: str, thread_id: str | None) -> Approval:
    inbox = _read_all(client, thread_id=thread_id)
    found = [approval async for approval in inbox if wanted and approval.id.startswith(wanted)]
    if not found:
        raise RunwireError(f"No open approval has the id {wanted!r}. It may be under --decided.")
    if len(found) > 1:
        raise RunwireError(f"{len(found)} approvals match. Give more of the id, or --thread.")
    return found[0]
