"""`runwire chat`: talk to an agent in the terminal."""

import shlex
from typing import Annotated
from uuid import uuid4

import typer

from runwire.cli.chat.session import Session
from runwire.cli.terminal.options import Actor, Token, Url, name_actor, run_command
from runwire.cli.terminal.screen import Screen, brief
from runwire.client import DEFAULT_URL, AgentInfo, Client, Thread
from runwire.errors import Refusal, RunwireError

RETRY_SECONDS = 120


def chat(
    agent: Annotated[
        str | None,
        typer.Argument(help="Whom to talk to.", show_default="the thread's, or the server's first"),
    ] = None,
    url: Url = DEFAULT_URL,
    thread: Annotated[
        str | None, typer.Option(help="A thread to reopen, or the id for a new one.")
    ] = None,
    actor: Actor = None,
    token: Token = None,
) -> None:
    """Talk to an agent in the terminal."""
    run_command(_chat(agent, url, token, thread or uuid4().hex[:12], name_actor(actor)))


async def _chat(
    name: str | None, url: str, token: str | None, thread_id: str, actor: str | None
) -> None:
    # A server that was never there is reported at once. One that goes away is waited for.
    async with Client(
        url, token=token, retry_seconds=0, silence_seconds=10, files="address"
    ) as client:
        agents = await client.list_agents()
        thread = await _find_thread(client, thread_id)
    agent = _choose_agent(agents, name, thread)
    screen = Screen()
    screen.line(f"{agent.name}: {brief(agent.description)}" if agent.description else agent.name)
    others = [each.name for each in agents if each is not agent]
    was_chosen = name or thread
    if others and not was_chosen:
        screen.note(brief(f"Other agents: {', '.join(others)}"))
    screen.note(f"{'Thread' if thread else 'New thread'} {thread_id}. /help lists the commands.")

    def report_outage() -> None:
        screen.note("[connection lost; rejoining]")

    async with Client(
        url, token=token, retry_seconds=RETRY_SECONDS, on_outage=report_outage, files="address"
    ) as client:
        session = Session(client, screen, agent.name, thread_id, actor)
        try:
            await session.run(exists=thread is not None)
        except Refusal as refusal:
            if refusal.code != "thread_not_found":
                raise
            session.exists = False
            raise RunwireError(f"Thread {thread_id} was deleted. Start a new one.") from None
        finally:
            if session.exists:
                where = [] if url == DEFAULT_URL else ["--url", url]
                command = shlex.join(["runwire", "chat", *where, "--thread", thread_id])
                screen.note(f"To come back: {command}")


async def _find_thread(client: Client, thread_id: str) -> Thread | None:
    try:
        thread = await client.get_thread(thread_id)
    except Refusal as refusal:
        if refusal.status != 404:
            raise
        return None
    return thread if thread.agent else None  # Until its first run it is as good as new.


def _choose_agent(agents: list[AgentInfo], name: str | None, thread: Thread | None) -> AgentInfo:
    if thread and name not in (None, thread.agent):
        raise RunwireError(f"Thread {thread.id} is with {thread.agent}. Leave out {name!r}.")
    wanted = thread.agent if thread else name
    for agent in agents:
        if wanted in (None, agent.name):
            return agent
    names = ", ".join(agent.name for agent in agents) or "none"
    raise RunwireError(f"The server has no agent {wanted!r}. It has: {names}.")
