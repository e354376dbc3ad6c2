"""Applying the commands that need a graph that stands still: edits of its state, and steers."""

import logging

from runwire.engine.agent import Agent
from runwire.engine.editing.entrances import find_entrance
from runwire.engine.editing.standing import StandingGraph
from runwire.engine.editing.state import merge_state, patch_state
from runwire.engine.editing.steering import steer
from runwire.engine.isolation.exits import exits_as_failures
from runwire.errors import Refusal
from runwire.runs.control.schedule import message_in
from runwire.runs.worker.loaded import LoadedRun
from runwire.runs.worker.state_edits import merge_into_view
from runwire.store import commands
from runwire_protocol.values import Json

logger = logging.getLogger(__name__)


async def apply_edits(run: LoadedRun, graph: StandingGraph, are_the_run: bool = False) -> None:
    """If the edits `are_the_run`, the graph may be paused, and they are settled when it ends."""
    for command in run.commands.of_type("edit_state"):
        rejection = None
        try:
            with exits_as_failures():
                has_changed = await _edit(run, graph, command.body)
            # Between two steps, the graph has left its questions behind.
            if has_changed and are_the_run:
                run.record.questions.note_edit()
        except Refusal as refusal:
            rejection = refusal.as_rejection()
        except Exception:
            logger.exception("An edit could not be checked against the state's schema.")
            rejection = Refusal(422, "invalid_state", "It could not be checked.").as_rejection()
        run.commands.settle(command, rejection, at_end=are_the_run)


async def _edit(run: LoadedRun, graph: StandingGraph, command: Json) -> bool:
    """A POST that has no run of its own leaves its state as a command with `merge`."""
    if "merge" in command:
        return await merge_state(graph, merge_into_view(run.log, command["merge"]))
    return await patch_state(graph, command["patch"])


async def apply_steers(run: LoadedRun, graph: StandingGraph, agent: Agent) -> None:
    """Put waiting steers into the graph's history, if it stands at an entrance for them."""
    steers = run.commands.steers()
    if not steers or agent.steer_before is False:
        return
    entrance = await find_entrance(graph, agent.steer_before)
    if entrance is None:
        return
    if entrance.is_guarded:
        steers = steers[:1]
    # Until they are taken, a client can still withdraw them.
    taken = await commands.take_steers(run.db, run.thread_id, [c.id for c in steers], run.id)
    if not all(isinstance(command.body["message"]["content"], str) for command in steers):
        await graph.transcript.load_earlier_turns()
    entering = [(command, message_in(command.body)) for command in steers if command.id in taken]
    loaded = await graph.transcript.with_files(message for _, message in entering)
    for command, message in entering:
        steer(graph, entrance.level, message, loaded.get(message["id"], message))
        run.commands.settle(command)
    run.commands.show_waiting()
