"""LangGraph's `update_state`. It is a short run, so that the thread keeps one writer."""

from collections.abc import Sequence
from dataclasses import dataclass

from runwire.engine.context.state import StateRules
from runwire.engine.context.writes import LAST_NODE, WriteRules
from runwire.errors import Refusal, no_such
from runwire.runs.control import commands, quotas, stops
from runwire.runs.control.forks import Checkpoints, not_forkable
from runwire.runs.control.intents import UpdateState
from runwire.runs.control.requests import Ticket
from runwire.runs.control.schedule import schedule
from runwire.runs.control.submit import Origin, submit
from runwire.runs.control.writes import Writer, may_route
from runwire.runs.services.deeds import Deed
from runwire.runs.services.lock import Change, change_thread
from runwire.runs.services.node import Node
from runwire.runs.services.permits import authorize_agent
from runwire.store import interrupts, outputs, runs, views
from runwire_protocol.directions import NodeUpdate, StateUpdate


@dataclass(frozen=True)
class Update:
    supersteps: Sequence[Sequence[NodeUpdate]]
    checkpoint_id: str | None = None
    namespace: str = ""

    @property
    def only_ends_turn(self) -> bool:
        """That is how a UI marks an interrupt as resolved, with no answer."""
        return [[*step] for step in self.supersteps] == [[{"values": None, "as_node": LAST_NODE}]]


async def start_update(node: Node, thread_id: str, agent: str, update: Update) -> Ticket:
    if agent not in node.agents:
        raise no_such("agent")
    await authorize_agent(node, agent)
    await commands.wait_for_stops(node, thread_id)
    rules, origin = await node.load_rules(agent), Origin(is_command=False)

    async def work(change: Change) -> Ticket:
        await change.bind(agent)
        stored = await views.load(change.db, thread_id)
        assert stored is not None
        if not await runs.find(change.db, thread_id, origin.run_id):  # A commit may be tried twice.
            await _check_not_running(change, stored)
            quotas.check_pace(change)
            await submit(change, await _intent(change, stored, rules, update), origin)
            await schedule(change)
        return Ticket(
            thread_id=thread_id,
            created_at=change.thread.created_at,
            head=stored.view.cursor,
            posted_id=origin.run_id,
            run_id=origin.run_id,
        )

    return await change_thread(node, thread_id, work, deed=Deed("update"))


async def made_by(node: Node, ticket: Ticket) -> str:
    """Give the id of the checkpoint that an update has left, once its run is over."""
    output = await outputs.output_of(node.db, ticket.thread_id, ticket.posted_id) or {}
    if refusal := output.get("refusal"):
        raise Refusal(refusal["status"], refusal["code"], refusal["message"])
    if "checkpoint_id" not in output:
        raise Refusal(409, "update_failed", "The update's run has failed, or was stopped.")
    return str(output["checkpoint_id"])


async def _check_not_running(change: Change, stored: views.Stored) -> None:
    """Updates that come at once are made one after another."""
    run_id = stored.thread.active_run_id
    if run_id and not (await runs.spec_of(change.db, change.thread.id, run_id)).update:
        raise Refusal(409, "thread_busy", "The thread is running. Wait for its run, or cancel it.")


async def _intent(
    change: Change, stored: views.Stored, rules: StateRules, update: Update
) -> UpdateState:
    root = Checkpoints(change, stored, rules)
    fork_from = await _fork_for(change, root, update)
    blocking = [] if fork_from else await interrupts.blocking(change.db, change.thread.id)
    if blocking and update.only_ends_turn and not update.namespace:
        await stops.stop_everything(change, None)
        blocking = []
    if (write_rules := WriteRules.at(rules, update.namespace)) is None:
        raise not_forkable("The graph has no subgraph in that namespace whose state is known.")
    point = await root.point(fork_from)
    writer = Writer(change, write_rules, point, stored.view.state, blocking)
    supersteps = [[await _checked(writer, one) for one in step] for step in update.supersteps]
    checked = StateUpdate(
        supersteps=supersteps, namespace=update.namespace, may_route=writer.may_route
    )
    return UpdateState(checked, fork_from)


async def _checked(writer: Writer, update: NodeUpdate) -> NodeUpdate:
    if update["as_node"]:
        writer.check_as_node(update["as_node"])
    return NodeUpdate(
        values=await writer.checked_values(update["values"]), as_node=update["as_node"]
    )


async def _fork_for(change: Change, root: Checkpoints, update: Update) -> str | None:
    named = update.checkpoint_id
    if update.namespace:
        await root.check_stands_at(update.namespace, named)
        return None
    if named is None or await root.is_newest(named, "update"):
        return None
    await root.check_fork(named, "update", may_route(change.node, change.thread.agent))
    return named
