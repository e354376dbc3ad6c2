"""A run's first events, and the change of branch that a rewind or a switch begins with."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from runwire.engine.record.run import Draft, Progress
from runwire.engine.translation.tasks import timed
from runwire.errors import LeaseLost, Refusal
from runwire.runs.control.commands import rejection_for
from runwire.runs.control.notices import decision_events
from runwire.runs.control.retries import nothing_to_retry
from runwire.runs.control.rewinds import check_rewind
from runwire.runs.services.node import Change, Node
from runwire.runs.worker.journal import RunLog
from runwire.runs.worker.pending import PendingCommands
from runwire.runs.worker.state_edits import merge_into_view
from runwire.store import branches, messages, runs, views
from runwire.store.database import Database
from runwire.store.interrupts import Interrupt
from runwire.store.runs import LeasedRun
from runwire_protocol import events
from runwire_protocol.messages import showable
from runwire_protocol.restate import replace_messages
from runwire_protocol.values import Json, Message
from runwire_protocol.view import View


@dataclass(frozen=True)
class _Branch:
    messages: list[Message] | None
    """`None` leaves the transcript as it is."""
    state: Json
    progress: Progress


def entering(leased: LeasedRun, view: View) -> list[Message]:
    """Give the messages that a run brings to the graph."""
    brought = list(leased.spec.messages)
    if (
        leased.gives_input
        and not brought
        and (again := view.find(leased.spec.target_message_id or ""))
    ):
        return [again]
    return brought


async def begin(
    node: Node,
    db: Database,
    leased: LeasedRun,
    log: RunLog,
    inbox: PendingCommands,
    blocking: Sequence[Interrupt],
) -> None:
    """Log the start of a run, all in one commit."""
    thread_id, run_id, _ = leased.lease
    brought = [showable(message) for message in leased.spec.messages]
    try:
        branch = await _other_transcript(node, db, leased, log, brought)
    except Refusal as refusal:
        log.emit(events.run_started(thread_id, run_id, []))
        for command in inbox.openers():
            inbox.settle(command, rejection_for(refusal))
        log.progress.ending = {"status": "failed", **rejection_for(refusal)}
        return
    log.emit(timed(events.run_started(thread_id, run_id, brought)))
    # A resume goes on with the page that began its turn.
    page = leased.spec.frontend if leased.kind != "resume" else None
    page = log.progress.page if page is None else page
    if branch:
        log.progress = branch.progress
        if branch.messages is not None:
            for event in replace_messages(log.view.messages, branch.messages):
                log.emit(event)
    log.progress.page = page
    if leased.kind in ("turn", "rewind"):
        log.progress.begin_turn(entering(leased, log.view))
    # Posted values are shown at once, or the client's own change would flicker back first.
    posted = {k: v for k, v in _take_state(leased, log).items() if k in log.view.state}
    log.emit(events.state_snapshot((branch.state if branch else log.view.state) | posted))
    for event in decision_events(log.view, blocking):
        log.emit(event)
    for message in entering(leased, log.view):
        log.progress.drafts[message["id"]] = Draft("", saved=True, kept=True)
        log.progress.mark_rewind_point(message["id"])
    for command in inbox.openers():
        inbox.settle(command, at_end=leased.kind == "switch")
    inbox.show_waiting()


def _take_state(leased: LeasedRun, log: RunLog) -> Json:
    """Leave the posted state for the graph, and give the keys that it changes."""
    if not leased.spec.state_edit:
        return {}
    edit = merge_into_view(log, leased.spec.state_edit)
    changes: Json = edit["state"]
    if changes:
        # After a rewind, the keys have other values to begin from. The client's replace them.
        log.progress.posted.append({"state": changes} if leased.kind == "rewind" else edit)
    return changes


async def _other_transcript(
    node: Node, db: Database, leased: LeasedRun, log: RunLog, brought: list[Message]
) -> _Branch | None:
    """Give what the run starts from, unless that is the transcript and then what it brings."""
    moves = {"retry": _retry, "regenerate": _regenerate, "rewind": _rewind, "switch": _switch}
    if leased.kind in moves:
        await views.complete(db, leased.lease.thread_id, log.view)
        branch = await moves[leased.kind](node, db, leased, log)
        if branch.messages is None:
            return branch
        return replace(branch, messages=[*branch.messages, *brought])
    ordered = await _with_results_in_place(db, leased, log.view, brought)
    return _Branch(ordered, log.view.state, log.progress) if ordered else None


async def _with_results_in_place(
    db: Database, leased: LeasedRun, view: View, brought: list[Message]
) -> list[Message] | None:
    """Give the transcript with the page's results behind their calls, if its end is not that place.

    The stock client would move them there at its next snapshot, and differ from the log.
    """
    results = [message for message in brought if message["role"] == "tool"]
    if not results or view.place_of_result(results[0]["toolCallId"]) == len(view.messages):
        return None
    await views.complete(db, leased.lease.thread_id, view)
    ordered = View(messages=list(view.messages))
    for message in results:
        ordered.messages.insert(ordered.place_of_result(message["toolCallId"]), message)
    return [*ordered.messages, *(message for message in brought if message not in results)]


async def fenced(
    node: Node, db: Database, leased: LeasedRun, work: Callable[[Change], Awaitable[None]]
) -> None:
    """Change the thread under its lock, unless the run is no longer this worker's."""

    async def if_held(change: Change) -> None:
        if not await runs.has_lease(change.db, leased.lease):
            raise LeaseLost
        await work(change)

    await node.change(leased.lease.thread_id, if_held, db=db)


async def _start_branch(node: Node, db: Database, leased: LeasedRun) -> None:
    thread_id, run_id, _ = leased.lease

    async def fork(change: Change) -> None:
        if not await branches.started_by(change.db, thread_id, run_id):
            await branches.put_away(change.db, change.thread)
            await branches.start(change.db, change.thread, _target(leased), run_id)

    await fenced(node, db, leased, fork)


async def _retry(node: Node, db: Database, leased: LeasedRun, log: RunLog) -> _Branch:
    if log.progress.failure is None:
        raise nothing_to_retry()
    return _Branch(None, log.view.state, log.progress.for_retry())


async def _regenerate(node: Node, db: Database, leased: LeasedRun, log: RunLog) -> _Branch:
    view, point = log.view, log.progress.last_reply
    await check_rewind(db, leased.lease.thread_id, _target(leased))
    ids = [message["id"] for message in view.messages]
    if point is None or _target(leased) not in ids:
        raise Refusal(409, "not_rewindable", "That reply can no longer be made again.")
    await _start_branch(node, db, leased)
    last_kept = point["after"] if point["after"] in ids else _target(leased)
    kept = view.messages[: ids.index(last_kept) + 1]
    return _Branch(kept, view.state, log.progress.for_regeneration())


async def _rewind(node: Node, db: Database, leased: LeasedRun, log: RunLog) -> _Branch:
    view, thread_id, target = log.view, leased.lease.thread_id, _target(leased)
    await check_rewind(db, thread_id, target)
    ids = [message["id"] for message in view.messages]
    point = await messages.rewind_point(db, thread_id, target)
    if target not in ids or point is None:
        raise Refusal(409, "not_rewindable", "That is not a user message of the current branch.")
    await _start_branch(node, db, leased)
    kept = ids.index(target) + (0 if leased.spec.messages else 1)
    return _Branch(view.messages[:kept], view.state, log.progress.for_rewind(point, target))


async def _switch(node: Node, db: Database, leased: LeasedRun, log: RunLog) -> _Branch:
    thread_id, branch_id = leased.lease.thread_id, leased.spec.branch_id
    assert branch_id is not None

    async def move(change: Change) -> None:
        if change.thread.branch != branch_id:
            await branches.put_away(change.db, change.thread)
            await branches.make_current(change.db, thread_id, branch_id)

    await fenced(node, db, leased, move)
    transcript, state, progress = await branches.contents(db, thread_id, branch_id)
    return _Branch(transcript, state, Progress.decode(progress))


def _target(leased: LeasedRun) -> str:
    assert leased.spec.target_message_id is not None
    return leased.spec.target_message_id
