"""One worker's attempt at a run: building the graph, running it, and catching what goes wrong."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace

from runwire.engine.context.config import Setup
from runwire.engine.effects.once import CONFIG_KEY, Effects
from runwire.engine.execution.execution import Execution
from runwire.engine.execution.result import NodeMissing
from runwire.engine.isolation.exits import exits_as_failures
from runwire.engine.memory.store import memory_for
from runwire.errors import Refusal
from runwire.runs.control.contexts import open_context
from runwire.runs.services.insiders import Insider, acting_as
from runwire.runs.worker import cut_short
from runwire.runs.worker.ending import Ending, TooManyAttempts
from runwire.runs.worker.loaded import LoadedRun
from runwire.runs.worker.pause import Pause, granted_budget
from runwire.runs.worker.turn import Turn


async def attempt(run: LoadedRun) -> Ending | None:
    """Take an opened run as far as it goes. Give its ending, or `None` to hand it over."""
    if planned := _planned_ending(run):
        return planned
    if run.leased.give_ups or not run.node.runs_graph_of(run.leased.agent):
        ending = _ending_of_abandoned(run)
        return await cut_short.without_graph(run, ending) if ending else None
    if run.commands.of_type("stop") or any(interrupt.ends_turn for interrupt in run.blocking):
        run.signals.halt("stop")
    with run.commands.following(), _time_limit(run):
        try:
            with exits_as_failures():
                async with _execution_of(run) as execution:
                    return await _run_turn(run, execution)
        except Exception as error:
            return await _end_without_graph(run, error)


def _planned_ending(run: LoadedRun) -> Ending | None:
    planned = run.record.life.planned_ending
    if not planned:
        return None
    return Ending(planned["status"], planned.get("error"), output=planned.get("output"))


def _ending_of_abandoned(run: LoadedRun) -> Ending | None:
    """Give it for a run that was leased only to be ended."""
    if run.commands.of_type("stop"):
        return Ending("cancelled")
    return Ending.failed(TooManyAttempts(run.leased.losses)) if run.leased.give_ups else None


@contextlib.contextmanager
def _time_limit(run: LoadedRun) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        if run.agent.timeout_seconds is not None:
            seconds_left = run.agent.timeout_seconds - run.leased.age_seconds
            if seconds_left <= 0:
                run.signals.halt("timeout")
            timer = asyncio.get_running_loop().call_later(seconds_left, run.signals.halt, "timeout")
            stack.callback(timer.cancel)
        yield


@contextlib.asynccontextmanager
async def _execution_of(run: LoadedRun) -> AsyncIterator[Execution]:
    """Build the agent's graph. A halt breaks off a factory that hangs."""
    execution: Execution | None = None

    def forget_last_reply() -> None:
        if execution:  # A factory may make a side effect too.
            execution.translator.last_reply.forget()

    effects = Effects(run.db, run.leased.lease, run.log.on_lost, forget_last_reply)
    setup = _setup_of(run, effects)
    known = run.node.known_rules(run.leased.agent)
    opening = setup.graph_to_run(
        memory_for(run.db, run.leased.user_id, run.agent.store_config),
        known and known.context_schema,
    )
    async with contextlib.AsyncExitStack() as stack:
        is_owned = run.leased.owner is not None
        stack.enter_context(acting_as(Insider(run.node, setup.caller, run.thread_id, is_owned)))
        async with asyncio.timeout(None) as deadline:
            with run.signals.on_halt(lambda: _expire(deadline)):
                graph = await stack.enter_async_context(opening)
        usual_budget = run.agent.step_budget or run.node.settings.step_budget
        execution = Execution(
            setup,
            graph,
            run.node.rules_of(run.leased.agent, graph),
            db=run.db,
            log=run.log,
            leased=run.leased,
            step_budget=max(usual_budget, granted_budget(run.blocking)),
            signals=run.signals,
            commands=run.commands,
        )
        effects.serde = execution.serde
        yield execution


def _setup_of(run: LoadedRun, effects: Effects) -> Setup:
    stored, turn = run.leased.spec.caller, run.record.turn
    caller, imposed, stamps = stored.open(run.node.vault) if stored else (None, {}, {})
    context = open_context(run.node, turn.context, caller)
    return Setup(
        agent_name=run.leased.agent,
        agent=run.agent,
        thread_id=run.thread_id,
        run_id=run.id,
        caller=caller,
        frontend=context.with_props(turn.frontend),
        values=context.under(imposed),
        assistant_id=context.assistant_id,
        stamps=stamps,
        asked=run.leased.spec.config,
        entries={CONFIG_KEY: effects},
    )


def _expire(deadline: asyncio.Timeout) -> None:
    if not deadline.expired():
        deadline.reschedule(0)


async def _run_turn(run: LoadedRun, execution: Execution) -> Ending | None:
    pause = Pause(run, execution)
    try:
        with exits_as_failures():
            ending = await Turn(run, execution, pause).take()
    except Exception as error:
        return await _fail_turn(run, execution, pause, error)
    if ending:
        return ending
    halted = _ending_of_halt(run)
    return await cut_short.with_graph(run, execution, halted) if halted else None


async def _fail_turn(
    run: LoadedRun, execution: Execution, pause: Pause, error: Exception
) -> Ending:
    hint = ""
    if isinstance(error, KeyError | TypeError) and (unset := execution.unset_context_keys()):
        hint = f" Its context has no {', '.join(map(repr, unset))}."
    ending = cut_short.ending_of_error(run, error, hint)
    if isinstance(error, NodeMissing) and not run.record.life.graph_has_gone_on:
        # The graph stays paused until a deploy brings the node back, unless nobody wants it to run.
        unused = pause.unused()
        if not all(interrupt.is_denied for interrupt in unused):
            return replace(ending, kept=[interrupt.id for interrupt in unused])
    return await cut_short.with_graph(run, execution, ending, error)


async def _end_without_graph(run: LoadedRun, error: Exception) -> Ending | None:
    if planned := _planned_ending(run):  # Only the factory's own clean-up has failed.
        return planned
    is_halted = run.signals.halt_reason is not None
    ending = _ending_of_halt(run) if is_halted else cut_short.ending_of_error(run, error)
    return await cut_short.without_graph(run, ending) if ending else None


def _ending_of_halt(run: LoadedRun) -> Ending | None:
    match run.signals.halt_reason:
        case "stop":
            return Ending("cancelled")
        case "timeout":
            message = f"The run took longer than its limit of {run.agent.timeout_seconds:g} s."
            return Ending.failed(Refusal(500, "timeout", message))
    return None
