"""What a run starts from. For most, that is where the thread's last run ended.

A retry goes back to the step that failed. A rewind, a regeneration and a switch change the branch.
"""

from dataclasses import dataclass

from runwire.engine.record.run import RunRecord
from runwire.errors import Refusal
from runwire.runs.control.retries import nothing_to_retry
from runwire.runs.control.rewinds import check_rewind
from runwire.runs.services.lock import Change
from runwire.runs.worker.branching import abandon_after, spare_other_branches, start_branch
from runwire.runs.worker.loaded import LoadedRun, change_if_leased
from runwire.store import branches, checkpoints, forks, messages, views
from runwire_protocol.message_index import MessageIndex
from runwire_protocol.messages import Message, calls_of
from runwire_protocol.values import Json
from runwire_protocol.view import View


@dataclass(frozen=True)
class StartingPoint:
    record: RunRecord
    state: Json
    messages: list[Message] | None = None
    """The whole transcript, unless that is the one that stands and then what the run brings."""


async def find_starting_point(run: LoadedRun, brought: list[Message]) -> StartingPoint:
    """Refuse a run whose point is gone by the time that its turn comes."""
    match run.leased.kind:
        case "retry":
            return await _before_failure(run)
        case "regenerate":
            return await _before_last_reply(run)
        case "rewind":
            return await _before_message(run, brought)
        case "switch":
            return await _on_other_branch(run)
    return StartingPoint(run.record, run.log.view.state, await _with_results_in_place(run, brought))


async def _with_results_in_place(run: LoadedRun, brought: list[Message]) -> list[Message] | None:
    """Give the transcript with frontend tools' results behind their calls, unless that is its end.

    The stock client would move them there at its next snapshot, and differ from the log.
    """
    view = run.log.view
    own_calls = {None, *(call["id"] for message in brought for call in calls_of(message))}
    results = [message for message in brought if message.get("toolCallId") not in own_calls]
    if not results or view.index.place_of_result(results[0]["toolCallId"]) == len(view.messages):
        return None
    ordered = MessageIndex(list((await _whole_view(run)).messages))
    for message in results:
        ordered.insert(ordered.place_of_result(message["toolCallId"]), message)
    return [*ordered.messages, *(message for message in brought if message not in results)]


async def _before_failure(run: LoadedRun) -> StartingPoint:
    view = await _whole_view(run)
    if run.record.ways_back.cut_short_at is None:
        raise nothing_to_retry()
    return StartingPoint(run.record.for_retry(), view.state)


async def _before_last_reply(run: LoadedRun) -> StartingPoint:
    view, target = await _whole_view(run), await _target(run)
    ids, point = [message["id"] for message in view.messages], run.record.ways_back.last_reply
    if point is None or target not in ids:
        raise Refusal(409, "not_rewindable", "That reply can no longer be made again.")
    await start_branch(run, target)
    last_kept = point["after"] if point["after"] in ids else target
    kept = view.messages[: ids.index(last_kept) + 1]
    record, inner = run.record.for_regeneration(), point["subgraphs"]
    await abandon_after(
        run, record.position, inner[-1]["checkpoint"] if inner else point["checkpoint"]
    )
    return StartingPoint(record, view.state, kept)


async def _before_message(run: LoadedRun, brought: list[Message]) -> StartingPoint:
    view, target = await _whole_view(run), await _target(run)
    ids = [message["id"] for message in view.messages]
    point = await messages.rewind_point(run.db, run.thread_id, target)
    if target not in ids or point is None:
        raise Refusal(409, "not_rewindable", "That is not a user message of the current branch.")
    await start_branch(run, target)
    index = ids.index(target)
    # New text takes the message's place. With none, the message is sent again as it is.
    transcript = [*view.messages[:index], *(brought or [view.messages[index]])]
    record = run.record.for_rewind(point, target)
    await abandon_after(run, record.position, point["checkpoint"] or "")
    return StartingPoint(record, view.state, transcript)


async def _on_other_branch(run: LoadedRun) -> StartingPoint:
    branch_id = run.leased.spec.branch_id
    assert branch_id is not None

    async def switch(change: Change) -> None:
        if change.thread.branch != branch_id:
            await branches.put_away(change.db, change.thread)
            await branches.make_current(change.db, run.thread_id, branch_id)

    await _whole_view(run)  # The snapshots that replace a transcript depend on all of it.
    await change_if_leased(run.node, run.db, run.leased.lease, switch)
    put_away, state, stored = await branches.contents(run.db, run.thread_id, branch_id)
    # The current branch has the graph's own ids, by which an update or a rewind finds a message.
    transcript = forks.under_first_ids(put_away)
    pairs = zip(put_away, transcript, strict=True)
    if renamed := {now["id"]: now for was, now in pairs if was is not now}:
        await spare_other_branches(run, renamed)
    record = RunRecord.decode(stored)
    head = record.position.checkpoint_id or ""
    await abandon_after(
        run, record.position, await checkpoints.last_of_step(run.db, run.thread_id, head)
    )
    return StartingPoint(record, state, transcript)


async def _whole_view(run: LoadedRun) -> View:
    await views.complete(run.db, run.thread_id, run.log.view)
    return run.log.view


async def _target(run: LoadedRun) -> str:
    message_id = run.leased.spec.target_message_id
    assert message_id is not None
    await check_rewind(run.db, run.thread_id, message_id)
    return message_id
