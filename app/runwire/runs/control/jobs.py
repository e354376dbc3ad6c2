"""Jobs: runs that give a graph its own input. They are admitted as any other request is."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias, TypeVar
from uuid import NAMESPACE_OID, uuid5

from runwire.engine.context.input_types import invalid_input
from runwire.engine.context.job_input import CheckedInput, InputRules
from runwire.engine.context.state import StateRules
from runwire.engine.isolation.exits import exits_as_failures
from runwire.engine.messages.convert import new_id
from runwire.errors import Refusal, no_such
from runwire.runs.control import admission, contexts, quotas
from runwire.runs.control.busy import thread_busy
from runwire.runs.control.digests import digest_of
from runwire.runs.control.intents import StartTurn
from runwire.runs.control.locked_thread import LockedThread
from runwire.runs.control.requests import RunRequest, Ticket
from runwire.runs.services.node import Node
from runwire.store.spec import JobInput
from runwire_protocol.messages import Message
from runwire_protocol.values import Json, encode

C = TypeVar("C", bound=CheckedInput)
IfBusy: TypeAlias = Literal["enqueue", "reject", "interrupt"]


@dataclass(frozen=True, kw_only=True)
class Job:
    input: Any = None
    """JSON, as the graph's `invoke` takes it."""
    thread_id: str | None = None
    """With none, the job has a thread of its own, which its `run_id` leads to again."""
    run_id: str = field(default_factory=new_id)
    """A job with an id that its thread knows is a repeat, and starts nothing."""
    context: Json = field(default_factory=dict)
    thread_metadata: Json = field(default_factory=dict)
    """The thread's first metadata, if the job creates it."""
    if_busy: IfBusy = "enqueue"
    """What becomes of it if its thread is running or paused."""


@dataclass(frozen=True, kw_only=True)
class _JobRequest(RunRequest):
    input: Any
    checked: CheckedInput
    input_digest: str
    if_busy: IfBusy

    @property
    def graph_input(self) -> object:
        return self.input

    def fingerprint(self, taken: Sequence[Message]) -> Json:
        return super().fingerprint(taken) | {"input": self.input_digest}

    def matches(self, fingerprint: Json) -> bool:
        lacks_context = "context" in fingerprint and not self.context
        has_input = fingerprint.get("input") == self.input_digest
        return has_input and not lacks_context and super().matches(fingerprint)


async def check_job(node: Node, agent: str, job: Job) -> None:
    """Refuse a job that could not start on any thread that it may get. Nothing is stored.

    The values of its context are left to `contexts.check_fits`.
    """
    request = await _request_for(node, agent, job)
    quotas.check_attachments(node.settings, request.messages)
    if job.thread_id is None and request.checked.needs_state:
        raise request.checked.needs_state


async def start_job(
    node: Node, agent: str, job: Job, alongside: admission.Alongside | None = None
) -> Ticket:
    """Add the job's run, as the node's user. For a repeat, give the ticket of the first."""
    request = await _request_for(node, agent, job)
    return await admission.admit(node, agent, request, _find_intent, alongside)


async def _request_for(node: Node, agent: str, job: Job) -> _JobRequest:
    if agent not in node.agents:
        raise no_such("agent")
    thread_id = job.thread_id or _own_thread_id(node, agent, job.run_id)
    context = await contexts.check_context(node, agent, job.context)

    def read(rules: StateRules) -> CheckedInput:
        return InputRules(rules).check(job.input, lambda place: _derived_id(job.run_id, place))

    checked = await check_input(node, agent, context.under({}), read)
    return _JobRequest(
        thread_id=thread_id,
        run_id=job.run_id,
        messages=checked.messages,
        context=job.context,
        thread_metadata=job.thread_metadata,
        input=job.input,
        checked=checked,
        input_digest=await digest_of({} if job.input is None else job.input),
        if_busy=job.if_busy,
    )


async def check_input(node: Node, agent: str, context: Json, read: Callable[[StateRules], C]) -> C:
    """A factory's newest graph may be another caller's, so only the job's own can refuse it."""
    factory = node.agents[agent].factory
    may_differ = bool(factory and factory.takes_arguments)
    if may_differ and (newest := node.known_rules(agent)):
        with suppress(Refusal):
            if not (checked := _check_by(newest, read)).needs_state:
                return checked
    return _check_by(await node.load_rules(agent, context, anew=may_differ), read)


def _check_by(rules: StateRules, read: Callable[[StateRules], C]) -> C:
    try:
        with exits_as_failures():  # The graph's own validators and reducers run here.
            return read(rules)
    except Refusal:
        raise
    except Exception as error:
        raise invalid_input(f"The graph's types refuse it ({type(error).__name__}).") from None


def _own_thread_id(node: Node, agent: str, run_id: str) -> str:
    """Thread ids are global, so nobody else may be able to work it out and take it first."""
    return _derived_id(node.vault.digest([node.user_id, agent, run_id]))


def _derived_id(*parts: str | int | None) -> str:
    return str(uuid5(NAMESPACE_OID, encode(parts).decode()))


async def _find_intent(request: _JobRequest, thread: LockedThread) -> StartTurn:
    if request.checked.needs_state and thread.is_idle and thread.view.cursor == 0:
        raise request.checked.needs_state
    if any(thread.posted.is_changed(message["id"]) for message in request.messages):
        message = "The thread already has another message with that id."
        raise Refusal(409, "message_exists", message)
    if request.if_busy == "reject" and await thread.is_busy():
        raise thread_busy()
    return StartTurn(
        thread.new_messages,
        stops_first=request.if_busy == "interrupt" and not thread.is_idle,
        job=JobInput(value=request.checked.value),
    )
