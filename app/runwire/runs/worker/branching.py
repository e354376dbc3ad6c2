"""Taking a run back to a checkpoint on any branch, with the transcript as it was there."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from runwire.engine.checkpoints.format import is_repair, unpack
from runwire.engine.editing.forks import Said, before_repairs, said_at
from runwire.engine.editing.standing import StandingGraph
from runwire.engine.internals.namespaces import outlasts_its_call
from runwire.engine.record.position import Overwrite, Position
from runwire.engine.record.run import RunRecord
from runwire.runs.control.forks import on_no_branch
from runwire.runs.services.lock import Change
from runwire.runs.worker.loaded import LoadedRun, change_if_leased
from runwire.store import branches, checkpoints, forks, messages, views
from runwire.store.database import Queries
from runwire.store.forks import Changing
from runwire_protocol.messages import Message, starts_turn

_ALL = 2**31 - 1


@dataclass(frozen=True)
class WayBack:
    branch_id: int
    """The branch that the new one leaves."""
    position: Position
    transcript: list[Message]
    renamed: set[str]
    """The ids that have stood for other versions of its messages since."""
    due: Collection[str]
    """The ids of its messages that the graph has yet to take in."""


async def way_back(run: LoadedRun, graph: StandingGraph, checkpoint_id: str) -> WayBack:
    db, thread_id = run.db, run.thread_id
    if (branch := await forks.first_branch_with(db, thread_id, checkpoint_id)) is None:
        raise on_no_branch()
    if branch.is_current:
        whole = await views.between(db, thread_id, 0, _ALL)
    else:
        whole, _, _ = await branches.contents(db, thread_id, branch.id)
    left = RunRecord.decode(branch.record).position
    # An input that the checkpoint has yet to take in is dropped, unless the graph goes on with it.
    said = await said_at(graph, checkpoint_id, with_input=run.leased.kind == "continue")
    for overwrite in reversed(left.overwrites):
        at = said.checkpoint_id if overwrite["by_input"] else None
        if await _precedes(run, graph, at or checkpoint_id, overwrite):
            whole = await _undone(run, whole, overwrite)
    stored = await _shown_by(db, thread_id, whole, said)
    transcript = forks.under_first_ids(stored)
    renamed = {now["id"] for was, now in zip(stored, transcript, strict=True) if was is not now}
    position = Position(checkpoint_id, abandoned=left.abandoned, is_revised=left.is_revised)
    await abandon_after(run, position, checkpoint_id)
    return WayBack(branch.id, position, transcript, renamed, said.due)


async def _precedes(
    run: LoadedRun, graph: StandingGraph, checkpoint_id: str, overwrite: Overwrite
) -> bool:
    if overwrite["by_input"]:
        checkpoint_id = await before_repairs(graph, checkpoint_id)
    later = await forks.descendants(run.db, run.thread_id, checkpoint_id)
    return overwrite["checkpoint"] in {checkpoint_id, *later}


async def _undone(run: LoadedRun, whole: list[Message], overwrite: Overwrite) -> list[Message]:
    lost = await forks.copies(run.db, run.thread_id, overwrite["lost"])
    # A message that was removed may have been sent again since.
    gone = {*overwrite["written"], *(m["id"] for m in forks.under_first_ids([*lost.values()]))}
    named = zip(whole, forks.under_first_ids(whole), strict=True)
    earlier = [stored for stored, first in named if first["id"] not in gone]
    for copy_id in sorted(lost, key=overwrite["lost"].__getitem__):
        earlier.insert(overwrite["lost"][copy_id], lost[copy_id])
    return earlier


async def _shown_by(db: Queries, thread_id: str, whole: list[Message], said: Said) -> list[Message]:
    """A reply that a guardrail held is shown after its checkpoint, so its id counts too."""
    saved = said.checkpoint_id and await checkpoints.find(db, thread_id, "", said.checkpoint_id)
    cursor = (saved.cursor if saved else None) or 0
    known = await messages.known(db, thread_id, [message["id"] for message in whole])
    if saved and is_repair(unpack(saved).metadata):  # A run shows its input before it makes one.
        known = [one for one in known if one.role != "user"]
    early = {one.id for one in known if one.first_cursor and one.first_cursor <= cursor}
    end = 0
    for place, (stored, first) in enumerate(zip(whole, forks.under_first_ids(whole), strict=True)):
        if stored["id"] in early or first["id"] in said.ids:
            end = place + 1
    return whole[:end]


async def abandon_after(run: LoadedRun, position: Position, checkpoint_id: str) -> None:
    """Have the subgraphs that keep their state go back to that checkpoint's time too."""
    later = await checkpoints.made_after(run.db, run.thread_id, checkpoint_id)
    if lasting := [one for one in later if outlasts_its_call(one.namespace)]:
        first_id = min(one.first_id for one in lasting)
        position.abandon(first_id, max(one.last_id for one in lasting))


def last_users_id(transcript: Sequence[Message]) -> str | None:
    return next((message["id"] for message in reversed(transcript) if starts_turn(message)), None)


async def start_branch(
    run: LoadedRun,
    message_id: str | None,
    parent_id: int | None = None,
    changing: Changing | None = None,
) -> None:
    """It leaves the current branch, unless another is named."""

    async def fork(change: Change) -> None:
        # An earlier attempt may have been lost between this commit and the run's next.
        if not await branches.started_by(change.db, run.thread_id, run.id):
            await branches.put_away(change.db, change.thread)
            parent = replace(change.thread, branch=parent_id or change.thread.branch)
            await branches.start(change.db, parent, message_id, run.id)
        if changing:
            await forks.set_aside(change.db, run.thread_id, changing, run.id)

    await change_if_leased(run.node, run.db, run.leased.lease, fork)


async def spare_other_branches(run: LoadedRun, changing: Changing) -> None:
    async def spare(change: Change) -> None:
        await forks.set_aside(change.db, run.thread_id, changing, run.id)

    await change_if_leased(run.node, run.db, run.leased.lease, spare)


async def keep_overwritten(
    run: LoadedRun,
    checkpoint_id: str,
    old: Sequence[Message],
    new: Sequence[Message],
    by_input: bool,
) -> Overwrite:
    """Keep what a run takes from the transcript, for forks up to that checkpoint."""
    same = set(map(id, old)) & set(map(id, new))
    lost: dict[str, int] = {}

    async def keep(change: Change) -> None:
        for place, message in enumerate(old):
            if id(message) not in same:
                lost[await forks.keep_copy(change.db, run.thread_id, message, run.id)] = place

    await change_if_leased(run.node, run.db, run.leased.lease, keep)
    written = [message["id"] for message in new if id(message) not in same]
    return Overwrite(checkpoint=checkpoint_id, by_input=by_input, lost=lost, written=written)
