"""The shapes: for each, its graph, its size, and what a user does with it."""

import base64
import json
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import partial

from bench.contenders import Contender
from bench.peers.graphs.text import prose
from bench.shapes.turns import AGENT, Conversation

MB = 10**6
MAP_EDITS = 60
TURN_BYTES = 30 * MB
"""Of files in one turn. Three of 20 MB are more than Runwire takes in a request by default."""

Work = Callable[[], Awaitable[object]]
Prepare = Callable[[Contender, "Shape"], Awaitable[Work]]


@dataclass(frozen=True)
class Shape:
    name: str
    label: str
    """With a place for the size."""
    graph: str
    size: int
    prepare: Prepare
    """Does what is not measured, and gives the work that is, which can be repeated."""
    least: int = 1
    unit_bytes: int = 0
    """For a shape of large data, the bytes in each unit of its size."""
    has_cpu_aim: bool = True

    @property
    def target(self) -> str:
        return f"{AGENT}=bench.peers.graphs.{self.graph}"

    @property
    def title(self) -> str:
        files, megabytes = "file" if self.size == 1 else "files", f"{self.unit_bytes / MB:g}"
        return self.label.format(size=f"{self.size:,}", files=files, megabytes=megabytes)

    @property
    def data_bytes(self) -> int:
        return self.size * self.unit_bytes

    @property
    def order(self) -> str:
        return json.dumps({"size": self.size})

    def sized(self, size: float) -> "Shape":
        return replace(self, size=max(round(size), self.least))

    def for_warming(self) -> "Shape":
        """Give one so small that it takes every path of the code, and leaves no memory behind."""
        return replace(self, size=max(self.least, 2), unit_bytes=min(self.unit_bytes, 30_000))


def _on_a_new_thread(work: Callable[[Conversation, Shape], Awaitable[object]]) -> Prepare:
    async def prepare(contender: Contender, shape: Shape) -> Work:
        return lambda: work(Conversation(contender), shape)

    return prepare


@_on_a_new_thread
async def _fan_out(conversation: Conversation, shape: Shape) -> None:
    await conversation.say(shape.order, proof=shape.size)


@_on_a_new_thread
async def _fan_out_to_models(conversation: Conversation, shape: Shape) -> None:
    await conversation.say(shape.order, proof=shape.size, replies=shape.size + 1)


@_on_a_new_thread
async def _loop(conversation: Conversation, shape: Shape) -> None:
    await conversation.say(shape.order, proof=shape.size // 2)


@_on_a_new_thread
async def _edit_map(conversation: Conversation, shape: Shape) -> None:
    await conversation.say(shape.order, proof=shape.size + MAP_EDITS)


@_on_a_new_thread
async def _write_book(conversation: Conversation, shape: Shape) -> None:
    """Each of two reviewers reads every chapter, and then the author reads both reviews."""
    conversation.has_sub_agents = True
    await conversation.say(shape.order, proof=2 * shape.size + 2, replies=3)


@_on_a_new_thread
async def _export(conversation: Conversation, shape: Shape) -> None:
    await conversation.say(json.dumps({"size": shape.data_bytes}), proof=shape.data_bytes)


@_on_a_new_thread
async def _chat(conversation: Conversation, shape: Shape) -> None:
    for turn in range(shape.size):
        await conversation.say(prose(500), proof=2 * turn + 1)


@_on_a_new_thread
async def _approve(conversation: Conversation, shape: Shape) -> None:
    asked = await conversation.pause(shape.order, count=shape.size)
    await conversation.approve(asked, proof=shape.size)


async def _send_images(conversation: Conversation, shape: Shape) -> int:
    """Attach them in as few turns as `TURN_BYTES` allows, and give their length in base64."""
    per_turn, length = max(TURN_BYTES // shape.unit_bytes, 1), 0
    for sent in range(0, shape.size, per_turn):
        files = [random.randbytes(shape.unit_bytes) for _ in range(shape.size)[sent:][:per_turn]]
        images = [base64.b64encode(file).decode() for file in files]
        length += sum(map(len, images))
        await conversation.say("What do you see?", proof=length, images=images)
    return length


async def _follow_up(contender: Contender, shape: Shape) -> Work:
    conversation = Conversation(contender)
    length = await _send_images(conversation, shape)
    return partial(conversation.say, "Which is the best?", proof=length)


_ALL = (
    Shape("fanout", "A {size}-way `Send`", "fanout:graph", 500, _fan_out),
    Shape(
        "models",
        "A {size}-way `Send`, each to a model",
        "fanout:with_models",
        500,
        _fan_out_to_models,
    ),
    Shape("loop", "A tool loop of {size} steps", "loop:graph", 200, _loop, least=2),
    Shape("map", "A map of {size} files, for 20 steps", "filemap:graph", 1000, _edit_map, least=3),
    Shape("router", "{size} turns behind a router", "router:graph", 40, _chat),
    Shape("deep", "A deepagents task of {size} {files}", "deep:graph", 8, _write_book),
    Shape(
        "attached",
        "A turn after {size} {files} of {megabytes} MB",
        "attachments:graph",
        3,
        _follow_up,
        unit_bytes=20 * MB,
    ),
    Shape(
        "attach",
        "Attaching {size} {files} of {megabytes} MB",
        "attachments:graph",
        1,
        _on_a_new_thread(_send_images),
        unit_bytes=20 * MB,
        has_cpu_aim=False,
    ),
    Shape(
        "result",
        "A tool result of {size} MB",
        "result:graph",
        50,
        _export,
        unit_bytes=MB,
        has_cpu_aim=False,
    ),
    Shape(
        "approvals",
        "{size} parallel approvals",
        "approvals:graph",
        100,
        _approve,
        has_cpu_aim=False,
    ),
)
SHAPES = {shape.name: shape for shape in _ALL}
