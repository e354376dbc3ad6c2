"""What a call of a graph holds in memory can be read, and given to a call that goes on from it."""

from typing import Annotated

import pytest
from langgraph.channels import UntrackedValue
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import NodeError
from langgraph.managed import RemainingSteps
from langgraph.types import Command, Send

from runwire.engine.internals.unstored import Untracked, handled_error
from tests.engine.internals.graphs import THREAD, Notes, building
from tests.engine.internals.test_hooks import Listener


class State(Notes):
    count: Annotated[int, UntrackedValue]
    remaining: RemainingSteps


class GoingOn(Listener):
    """Changes the call before its first step, and keeps it."""

    def __init__(self, change=lambda call: None, keeps_handlers=False):
        super().__init__()
        self.change, self.keeps_handlers, self.call = change, keeps_handlers, None

    def before_step(self, step):
        if self.call is None:
            self.call = step.graph_call()
            self.change(self.call)

    def step_began(self, step):
        if self.keeps_handlers:
            self.call.keep_finished_handlers()


def look(state):
    return {"notes": [state.get("count"), state.get("remaining")]}


@pytest.mark.parametrize("goto", ["look", Send("look", {"count": 2})])
def test_untracked_values_and_the_last_step_pass_from_call_to_call(goto):
    """So a limit on calls holds across a steer."""
    builder = building(lambda _: Command(update={"count": 1}, goto=goto), State).add_node(look)
    graph, first = builder.compile(InMemorySaver()), GoingOn()
    graph.invoke({"notes": []}, first.config, interrupt_before=["look"])
    held = first.call.last_step, first.call.untracked()

    result = graph.invoke(None, GoingOn(lambda call: call.go_on_with(*held)).config)

    assert Untracked(None, None, "count", 1) in held[1]
    assert result["notes"] == builder.compile().invoke({"notes": []})["notes"]


def test_a_call_with_no_step_left_returns_them_too():
    graph, first = building(lambda _: {"count": 1}, State).compile(InMemorySaver()), GoingOn()
    graph.invoke({"notes": []}, first.config)
    held = first.call.last_step, first.call.untracked()

    result = graph.invoke(None, GoingOn(lambda call: call.go_on_with(*held)).config)

    assert result["count"] == 1


class FailingSaver(InMemorySaver):
    """Stores the writes of the first node's step, and not the checkpoint after it."""

    has_failed, errors = False, ()

    def put_writes(self, config, writes, *args):
        self.errors = [*self.errors, *filter(None, [handled_error(writes)])]
        super().put_writes(config, writes, *args)

    def put(self, config, checkpoint, metadata, *args):
        if metadata["step"] == 1 and not self.has_failed:
            self.has_failed = True
            raise ConnectionError
        return super().put(config, checkpoint, metadata, *args)


async def cut_short(builder):
    """Give the graph, its first call and its first node's task id."""
    graph, first = builder.compile(FailingSaver()), GoingOn()
    with pytest.raises(ConnectionError):
        await graph.ainvoke({"notes": []}, first.config, durability="sync")
    return graph, first.call, graph.get_state(THREAD).tasks[0].id


async def test_so_do_a_finished_tasks_untracked_writes():
    sending = Command(update={"count": 1}, goto=["look", Send("look", {"count": 2})])
    graph, call, task_id = await cut_short(building(lambda _: sending, State).add_node(look))
    held = call.last_step, call.untracked_of(task_id)

    result = await graph.ainvoke(None, GoingOn(lambda call: call.go_on_with(*held)).config)

    assert result["notes"][::2] == [1, 2]


@pytest.mark.parametrize("keeps_handlers", [True, False])
async def test_a_finished_handler_is_kept_or_else_gets_its_error_again(keeps_handlers):
    """LangGraph alone would run it again, with the error's `repr`."""
    raised, again, got = ValueError("No."), ValueError("Again."), []

    def fail(_):
        raise raised

    def handle(_, error: NodeError):
        got.append(error.error)
        return {"notes": ["handled"]}

    graph, _, task_id = await cut_short(building(fail, error_handler=handle))
    listener = GoingOn(lambda call: call.give_error(task_id, again), keeps_handlers)

    assert await graph.ainvoke(None, listener.config) == {"notes": ["handled"]}
    assert got == ([raised] if keeps_handlers else [raised, again])
    assert graph.checkpointer.errors == [raised]
