"""A run's first events, and the change of branch that a rewind or a switch begins with."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from runwire.engine.progress import Draft, Progress
from runwire.engine.tasks import timed
from runwire.errors import LeaseLost, Refusal
from runwire.runs.commands import rejection_for
from runwire.runs.inbox import Inbox
from runwire.runs.journal import RunLog
from runwire.runs.node import Change, Node
from runwire.runs.notices import decision_events
from runwire.runs.posted_state import merge_into_view
from runwire.runs.retention import check_rewind
from runwire.runs.retries import nothing_to_retry
from runwire.store import branches, messages, runs, views
from runwire.store.database import Database
from runwire.store.interrupts import Interrupt
from runwire.store.runs import Claim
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


def entering(claim: Claim, view: View) -> list[Message]:
    """Give the messages that a run brings to the graph."""
    brought: list[Message] = claim.input.get("messages", [])
    if claim.enters and not brought and (again := view.find(claim.input.get("target") or "")):
        return [again]
    return brought


async def begin(
    node: Node, db: Database, claim: Claim, log: RunLog, inbox: Inbox, holding: Sequence[Interrupt]
) -> None:
    """Log the start of a run, all in one commit."""
    thread_id, run_id, _ = claim.lease
    brought = [showable(message) for message in claim.input.get("messages", [])]
    try:
        branch = await _other_transcript(node, db, claim, log, brought)
    except Refusal as refusal:
        log.emit(events.run_started(thread_id, run_id, []))
        for command in inbox.openers():
            inbox.settle(command, rejection_for(refusal))
        log.progress.ending = {"status": "failed", **rejection_for(refusal)}
        return
    log.emit(timed(events.run_started(thread_id, run_id, brought)))
    # A resume goes on with the page that began its turn.
    page = claim.input.get("page") if claim.kind != "resume" else None
    page = log.progress.page if page is None else page
    if branch:
        log.progress = branch.progress
        if branch.messages is not None:
            for event in replace_messages(log.view.messages, branch.messages):
                log.emit(event)
    log.progress.page = page
    if claim.kind in ("turn", "rewind"):
        log.progress.begin_turn(entering(claim, log.view))
    # Posted values are shown at once, or the client's own change would flicker back first.
    posted = {k: v for k, v in _take_state(claim, log).items() if k in log.view.state}
    log.emit(events.state_snapshot((branch.state if branch else log.view.state) | posted))
    for event in decision_events(log.view, holding):
        log.emit(event)
    for message in entering(claim, log.view):
        log.progress.drafts[message["id"]] = Draft("", saved=True, kept=True)
        log.progress.mark_rewind_point(message["id"])
    for command in inbox.openers():
        inbox.settle(command, at_end=claim.kind == "switch")
    inbox.show_waiting()


def _take_state(claim: Claim, log: RunLog) -> Json:
    """Leave the posted state for the graph, and give the keys that it changes."""
    if not claim.input.get("state"):
        return {}
    edit = merge_into_view(log, claim.input)
    changes: Json = edit["state"]
    if changes:
        # After a rewind, the keys have other values to begin from. The client's replace them.
        log.progress.posted.append({"state": changes} if claim.kind == "rewind" else edit)
    return changes


async def _other_transcript(
    node: Node, db: Database, claim: Claim, log: RunLog, brought: list[Message]
) -> _Branch | None:
    """Give what the run starts from, unless that is the transcript and then what it brings."""
    moves = {"retry": _retry, "regenerate": _regenerate, "rewind": _rewind, "switch": _switch}
    if claim.kind in moves:
        await views.complete(db, claim.lease.thread_id, log.view)
        branch = await moves[claim.kind](node, db, claim, log)
        if branch.messages is None:
            return branch
        return replace(branch, messages=[*branch.messages, *brought])
    ordered = await _with_results_in_place(db, claim, log.view, brought)
    return _Branch(ordered, log.view.state, log.progress) if ordered else None


async def _with_results_in_place(
    db: Database, claim: Claim, view: View, brought: list[Message]
) -> list[Message] | None:
    """Give the transcript with the page's results behind their calls, if its end is not that place.

    The stock client would move them there at its next snapshot, and differ from the log.
    """
    results = [message for message in brought if message["role"] == "tool"]
    if not results or view.place_of_result(results[0]["toolCallId"]) == len(view.messages):
        return None
    await views.complete(db, claim.lease.thread_id, view)
    ordered = View(messages=list(view.messages))
    for message in results:
        ordered.messages.insert(ordered.place_of_result(message["toolCallId"]), message)
    return [*ordered.messages, *(message for message in brought if message not in results)]


async def fenced(
    node: Node, db: Database, claim: Claim, work: Callable[[Change], Awaitable[None]]
) -> None:
    """Change the thread under its lock, unless the run is no longer this worker's."""

    async def if_held(change: Change) -> None:
        if not await runs.holds(change.db, claim.lease):
            raise LeaseLost
        await work(change)

    await node.change(claim.lease.thread_id, if_held, db=db)


async def _start_branch(node: Node, db: Database, claim: Claim) -> None:
    thread_id, run_id, _ = claim.lease

    async def fork(change: Change) -> None:
        if not await branches.started_by(change.db, thread_id, run_id):
            await branches.put_away(change.db, change.thread)
            await branches.start(change.db, change.thread, claim.input["target"], run_id)

    await fenced(node, db, claim, fork)


async def _retry(node: Node, db: Database, claim: Claim, log: RunLog) -> _Branch:
    if log.progress.failure is None:
        raise nothing_to_retry()
    return _Branch(None, log.view.state, log.progress.for_retry())


async def _regenerate(node: Node, db: Database, claim: Claim, log: RunLog) -> _Branch:
    view, point = log.view, log.progress.last_reply
    await check_rewind(db, claim.lease.thread_id, claim.input["target"])
    ids = [message["id"] for message in view.messages]
    if point is None or claim.input["target"] not in ids:
        raise Refusal(409, "not_rewindable", "That reply can no longer be made again.")
    await _start_branch(node, db, claim)
    last_kept = point["after"] if point["after"] in ids else claim.input["target"]
    kept = view.messages[: ids.index(last_kept) + 1]
    return _Branch(kept, view.state, log.progress.for_regeneration())


async def _rewind(node: Node, db: Database, claim: Claim, log: RunLog) -> _Branch:
    view, thread_id, target = log.view, claim.lease.thread_id, claim.input["target"]
    await check_rewind(db, thread_id, target)
    ids = [message["id"] for message in view.messages]
    point = await messages.rewind_point(db, thread_id, target)
    if target not in ids or point is None:
        raise Refusal(409, "not_rewindable", "That is not a user message of the current branch.")
    await _start_branch(node, db, claim)
    kept = ids.index(target) + (0 if claim.input["messages"] else 1)
    return _Branch(view.messages[:kept], view.state, log.progress.for_rewind(point, target))


async def _switch(node: Node, db: Database, claim: Claim, log: RunLog) -> _Branch:
    thread_id, branch_id = claim.lease.thread_id, claim.input["branch"]

    async def move(change: Change) -> None:
        if change.thread.branch != branch_id:
            await branches.put_away(change.db, change.thread)
            await branches.make_current(change.db, thread_id, branch_id)

    await fenced(node, db, claim, move)
    transcript, state, progress = await branches.contents(db, thread_id, branch_id)
    return _Branch(transcript, state, Progress.decode(progress))
