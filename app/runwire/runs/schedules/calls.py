"""Schedules whose ticks are runs as LangGraph's clients ask for them, in place of plain jobs.

Such a schedule keeps the run's body. Its dialect reads that anew for each tick, which so gets the
assistant's version of the moment.
"""

from collections.abc import Awaitable, Callable
from typing import NamedTuple, TypeAlias

from runwire.runs.control import echoes, quotas
from runwire.runs.control.invocations import Invocation
from runwire.runs.schedules.stored_job import StoredJob
from runwire.runs.services.node import Node
from runwire_protocol.values import Json, encode


class Call(NamedTuple):
    schedule_id: str
    assistant_id: str
    """A saved assistant's, or the agent's name."""
    thread_id: str | None
    metadata: Json
    job: StoredJob


ReadCall: TypeAlias = Callable[[Node, Call], Awaitable[tuple[str, Invocation]]]
"""It gives the agent and the request, or refuses. Nothing is stored."""


async def check_call(node: Node, read_call: ReadCall, call: Call) -> Json:
    """Refuse a call that no tick could make. Give its context, with the assistant's."""
    node.settings.check("max_schedule_bytes", len(encode(call.job.options)))
    _, request = await read_call(node, call)
    assert request.whole is not None
    quotas.check_attachments(node.settings, request.messages)
    if call.thread_id is None and request.whole.needs_state:
        raise request.whole.needs_state
    echoes.sort_messages(request.whole.given, echoes.Had(), request.may_forge)
    return request.configurable | request.context
