"""What lies outside a graph and outlasts its workers: a record of its effects, and a cache."""

import asyncio
import threading
from dataclasses import dataclass, field
from typing import Any

from langgraph.cache.memory import InMemoryCache
from langgraph.config import get_config


class PlannedError(Exception):
    """A failure that the spec asked for."""


@dataclass
class Effect:
    """A node that began, a model that was called or a tool that ran, with all that it was given."""

    name: str
    given: Any
    tasks: set[str]
    """The ids of its task and of those around that."""
    in_tool_node: bool
    repeats: int = 0
    """How many more times it may happen."""


@dataclass
class Turn:
    """What is known of one turn, on either side."""

    effects: list[Effect] = field(default_factory=list)
    points: int = 0
    """How many chances there were to disturb it."""
    history: list = field(default_factory=list)
    """The messages that the graph began it with."""
    seen_edits: dict = field(default_factory=dict)
    questions: list = field(default_factory=list)
    error: str | None = None
    kills: int = 0
    state: dict = field(default_factory=dict)
    transcript: list = field(default_factory=list)
    steps: list[list] = field(default_factory=list)
    """The entries of the transcript, by the step that brought them."""
    streamed: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    kept_in_retries: list[str] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)

    @property
    def was_killed(self):
        return self.kills > 0


class World:
    def __init__(self, is_bare, disturb=None):
        self.is_bare = is_bare
        self.turns = [Turn()]
        self.cache = InMemoryCache()
        self.disturb = disturb or (lambda point: None)
        """Gives what is to happen at the point with that number, as a coroutine, or `None`."""
        self.handled = {}
        self._failed, self._counting = set(), threading.Lock()

    @property
    def turn(self):
        return self.turns[-1]

    def next_point(self):
        with self._counting:
            self.turn.points += 1
            return self.turn.points - 1

    def fail_once(self, *request):
        key = repr((len(self.turns), request))
        if key not in self._failed:
            self._failed.add(key)
            raise PlannedError("Try again.")


class Life:
    """One graph's access to the world. After its worker is killed, it does nothing more."""

    def __init__(self, world):
        self.world = world
        self.is_over = False
        self._loop = asyncio.get_running_loop()

    def record(self, name, given):
        self.check()
        namespace = current_namespace()
        parts = namespace.split("|")
        if "error_handler" in parts[-1]:  # The task that failed says nothing of its handler's end.
            del parts[-2]
        # A subgraph with no checkpointer starts over, whatever has finished inside it.
        forgetful = [index for index, part in enumerate(parts) if "_forgetful" in part]
        parts = parts[: forgetful[0] + 1] if forgetful else parts
        tasks = {part.partition(":")[2] for part in parts}
        self.world.turn.effects.append(Effect(name, given, tasks, "_tools:" in namespace))

    def keep(self, texts):
        """Note what a node has kept, unless the attempt of a subgraph around it is to fail."""
        namespace, kept = current_namespace(), self.world.turn.kept
        if "_retried" in namespace:
            self.world.turn.kept_in_retries += texts
        if "_handled" not in namespace:
            kept += [text for text in texts if "_retried" not in namespace or text not in kept]

    def check(self):
        if self.is_over:
            raise asyncio.CancelledError

    async def point(self):
        """Let a disturbance happen here. In a plain function's thread, this blocks."""
        self.check()
        if disturbance := self.world.disturb(self.world.next_point()):
            done = asyncio.run_coroutine_threadsafe(disturbance, self._loop)
            if is_async():
                await asyncio.shield(asyncio.wrap_future(done))
            else:
                done.result()
        self.check()


def current_namespace():
    """The builder ends the names of some nodes in a word that says what they are."""
    return get_config()["configurable"]["checkpoint_ns"]


def is_async():
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        return False
    return True


async def invoke(runnable, given):
    return await runnable.ainvoke(given) if is_async() else runnable.invoke(given)


def run_blocking(coroutine):
    """Run code that is written once for both kinds of node. In a thread it never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value
    raise AssertionError("A plain function has awaited something.")


def as_function(body, sync):
    if not sync:
        return body
    return lambda state: run_blocking(body(state))
