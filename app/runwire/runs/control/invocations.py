"""A run as LangGraph's clients ask for one, and what that means for its thread.

Such a client chooses no run id, so a repeat is known only by its messages or its decisions. It is
always given a run, even if there is nothing for the graph to do.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

from runwire.engine.context.input_types import invalid_input
from runwire.engine.context.state import StateRules
from runwire.engine.context.whole_input import WholeInput, WholeInputRules
from runwire.engine.messages.convert import graph_call_id, new_id
from runwire.errors import Refusal
from runwire.runs.control import commands, contexts, echoes, jobs, resumes
from runwire.runs.control.busy import thread_busy
from runwire.runs.control.digests import digest_of
from runwire.runs.control.directions import Directions, Director
from runwire.runs.control.forks import Checkpoints
from runwire.runs.control.intents import (
    Continue,
    Intent,
    Join,
    Resume,
    Retry,
    StandStill,
    StartTurn,
)
from runwire.runs.control.locked_thread import LockedThread
from runwire.runs.control.posted_messages import plain
from runwire.runs.control.requests import RunRequest
from runwire.runs.control.writes import held_in
from runwire.runs.services.node import Node
from runwire.store import runs
from runwire.store.spec import JobInput
from runwire_protocol.messages import Message, calls_of
from runwire_protocol.patch import same
from runwire_protocol.values import Json

Strategy: TypeAlias = Literal["reject", "interrupt", "rollback", "enqueue"]


@dataclass(frozen=True, kw_only=True)
class Invocation(RunRequest):
    input: Any = None
    """JSON, as the graph's `invoke` takes it. With `None`, the graph goes on where it stands."""
    answer: resumes.Answer = field(default_factory=resumes.Answer)
    command: Json | None = None
    """As it was posted. `answer` and `directions` are what it comes to."""
    strategy: Strategy = "enqueue"
    """What it does if a run is under way. A paused thread has none."""
    is_tick: bool = False
    """A cron means its input each time, so that is never a repeat."""

    directions: Directions = field(default_factory=Directions)

    rules: StateRules | None = None
    """The graph's, if it has directions or no input."""
    whole: WholeInput | None = None
    """The input, once `with_checked_input` has read it."""
    input_digest: str = ""
    """Of the input, less its messages."""
    may_forge: bool = False
    history: Mapping[str, Message] = field(default_factory=dict)
    """The messages of the graph's state as the client is shown them, if it `may_echo`."""

    @property
    def may_echo(self) -> bool:
        """It has more than a user's new message, so it may have some of the thread's own."""
        given = self.whole.given if self.whole else ()
        return len(given) > 1 or any(not m.shown or m.shown["role"] != "user" for m in given)

    @property
    def graph_input(self) -> object:
        return self.input

    @property
    def handler_fields(self) -> Json:
        return {
            "if_not_exists": "reject" if self.needs_thread else "create",
            "multitask_strategy": self.strategy,
            "after_seconds": self.delay_seconds,
            "prevent_insert_if_inflight": self.strategy == "reject",
            "kwargs": (self.note or {}).get("kwargs", {}) | {"command": self.command},
        }

    def fingerprint(self, taken: Sequence[Message]) -> Json:
        return {"input": self.input_digest} if self.whole else {"resume": ""}


async def with_checked_input(node: Node, agent: str, request: Invocation) -> Invocation:
    """Refuse an input that the graph cannot take. Nothing is stored."""
    if request.input is None or request.directions.checkpoint_id:
        request = replace(request, rules=await node.load_rules(agent))
    if request.input is None:
        # A client that has just cancelled a run goes on from where that stops.
        await commands.wait_for_stops(node, request.thread_id)
        deciding = await resumes.first_decided_by(node, request.thread_id, request.answer)
        return replace(request, deciding=deciding)
    context = await contexts.check_context(
        node, agent, request.context, request.configurable, request.assistant_id
    )

    def read(rules: StateRules) -> WholeInput:
        return WholeInputRules(rules).read(request.input, lambda _: new_id())

    whole = await jobs.check_input(node, agent, context.under({}), read)
    may_forge = node.user is None or node.agents[agent].import_messages
    if whole.has_other_roles_as_data and not may_forge:
        raise echoes.forged()
    return replace(
        request,
        whole=whole,
        messages=whole.messages,
        input_digest=await digest_of(whole.value_without(whole.items)),
        may_forge=may_forge,
    )


async def find_intent(request: Invocation, thread: LockedThread) -> Intent:
    if request.whole is None:
        return await _go_on_as_directed(request, thread)
    return await _new_input(request, request.whole, thread)


async def _new_input(request: Invocation, whole: WholeInput, thread: LockedThread) -> Intent:
    if whole.needs_state and thread.is_idle and thread.view.cursor == 0:
        raise whole.needs_state
    for key, value in sorted(whole.read_only.items()):
        if not same(value, thread.view.state.get(key)):
            raise invalid_input(f"Clients cannot set {key!r}.")
    had, fork_from = await _had(request, thread), None
    if request.rules and (fork_from := await _director(request, thread).fork_for("input")):
        director = _director(request, thread)
        had = await director.had_at(fork_from, had, request.messages, request.may_forge)
    found = echoes.sort_messages(whole.given, had, request.may_forge)
    brings_nothing = not (found.new or found.replacing or fork_from)
    if brings_nothing and not request.is_tick and (again := await _as_repeat(request, thread)):
        return again
    if request.strategy == "reject" and (await _is_running(thread) or await _has_delayed(thread)):
        raise thread_busy()
    has_other_work = not (thread.is_idle and thread.stored.thread.is_clear)
    if request.strategy == "rollback" and has_other_work:
        await thread.roll_back_unfinished()
    # A graph that takes its conversation as plain JSON gets all of it from whoever may forge.
    value = whole.value_without(() if request.may_forge else found.old_ids)
    job = JobInput(value=value, has_no_result=True)
    if not whole.items:
        job.update({"exact": found.exact, "revisions": found.replacing})
    return StartTurn(
        [plain(message) for message in found.new],
        stops_first=request.strategy == "interrupt" and has_other_work,
        job=job,
        fork_from=fork_from,
        ends_pause=True,
        may_repeat=any(thread.posted.is_known(message["id"]) for message in found.new),
    )


async def _had(request: Invocation, thread: LockedThread) -> echoes.Had:
    posted, ids = thread.posted, [message["id"] for message in request.messages]
    on_record = {key for key in ids if posted.is_known(key)}
    for key in filter(posted.is_off_branch, ids):
        run_id = posted.run_that_took(key)
        if run_id and await thread.lookups.is_unlisted(run_id):  # It may come again, as new.
            on_record.discard(key)
    history = request.history
    if thread.edited_message and not request.may_echo:  # It is not new after all.
        rules = await thread.change.node.load_rules(thread.change.thread.agent)
        history = held_in(await Checkpoints(thread.change, thread.stored, rules).point(), ids)
    known = [*thread.view.messages, *history.values()]
    return echoes.Had(
        on_record=on_record,
        unchanged={key for key in on_record if not posted.is_changed(key)},
        history=history,
        open_calls=await thread.calls_left_to_client(),
        calls={graph_call_id(call["id"]) for message in known for call in calls_of(message)},
    )


async def _as_repeat(request: Invocation, thread: LockedThread) -> Intent | None:
    """An input that ends with a message which a run has taken is that run's input again."""
    last = request.messages[-1] if request.messages else None
    run_id = last and thread.posted.run_that_took(last["id"])
    if not last or not run_id or last["role"] == "assistant":
        return None
    earlier = await thread.lookups.request(run_id)
    if earlier and earlier.fingerprint.get("input") not in (None, request.input_digest):
        return None
    if thread.is_idle and thread.last_turn.has_failed and thread.last_turn.message_id == last["id"]:
        return Retry(thread.last_turn)
    return StandStill() if await thread.lookups.is_unlisted(run_id) else Join(run_id)


def _director(request: Invocation, thread: LockedThread) -> Director:
    assert request.rules is not None
    return Director(request.directions, request.rules, thread)


async def _go_on_as_directed(request: Invocation, thread: LockedThread) -> Intent:
    director, has_answer = _director(request, thread), request.answer.value is not None
    if has_answer:
        await director.check_answers_newest()
    elif fork_from := await director.fork_for("replay"):
        is_running = await _is_running(thread)
        if is_running and request.strategy == "reject":
            raise thread_busy()
        stops_first = is_running and request.strategy != "enqueue"
        return Continue(await director.command(fork_from), fork_from, stops_first)
    # It is meant for where the graph stands, which its sender does not know while that runs.
    if request.directions.has_command and await _is_running(thread):
        raise thread_busy()
    if request.directions.ends_turn and not has_answer:
        command = await director.command(ends_turn=True)
        return Continue(command, stops_first=not thread.is_idle)
    command = await director.command()
    return await director.with_command(await _go_on(request, thread, bool(command)), command)


async def _go_on(request: Invocation, thread: LockedThread, has_command: bool) -> Intent:
    answers_nothing = request.answer.value is None
    has_decided = answers_nothing and await thread.decide_again()
    has_decided |= await resumes.decide(thread, request.answer)
    if has_decided and await thread.is_pause_over():
        return Resume()
    if not has_decided and await _is_running(thread):
        if request.strategy == "reject":
            raise thread_busy()
        # It would wait for a question or a breakpoint that its sender has yet to see.
        return Join(thread.active_run_id)
    if thread.view.cursor == 0 and not has_command:
        message = "EmptyInputError: a thread's first run needs an `input`, if only `{}`."
        raise Refusal(422, "invalid_input", message)
    turn = thread.last_turn
    if answers_nothing and thread.is_idle and (turn.has_failed or turn.was_stopped):
        return Retry(turn)
    return StandStill()


async def _is_running(thread: LockedThread) -> bool:
    return thread.active_run_id is not None and await thread.is_busy()


async def _has_delayed(thread: LockedThread) -> bool:
    if thread.stored.thread.is_clear:
        return False
    return any(run.not_before for run in await runs.queued(thread.change.db, thread.id))
