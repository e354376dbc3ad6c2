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

Work = Callable[[], Awaitable[None]]


@dataclass(frozen=True)
class Shape:
    name: str
    label: str
    """With a place for the size."""
    graph: str
    size: int
    prepare: Callable[[Contender, "Shape"], Awaitable[Work]]
    """Does what is not measured, and gives the work that is."""
    least: int = 1
    unit_bytes: int = 0
    """For a shape of large data, the bytes in each unit of its size."""
    has_cpu_aim: bool = True

    @property
    def target(self) -> str:
        return f"{AGENT}=bench.peers.graphs.{self.graph}"

    @property
    def title(self) -> str:
        return self.label.format(size=f"{self.size:,}", megabytes=f"{self.unit_bytes / MB:g}")

    @property
    def order(self) -> str:
        return json.dumps({"size": self.size})

    def sized(self, size: float) -> "Shape":
        return replace(self, size=max(round(size), self.least))

    def for_warming(self) -> "Shape":
        """Give one so small that it takes every path of the code, and leaves no memory behind."""
        return replace(self, size=max(self.least, 2), unit_bytes=min(self.unit_bytes, 30_000))


async def _fan_out(contender: Contender, shape: Shape) -> Work:
    return partial(Conversation(contender).say, shape.order, proof=shape.size)


async def _fan_out_to_models(contender: Contender, shape: Shape) -> Work:
    return partial(Conversation(contender).say, shape.order, shape.size, replies=shape.size + 1)


async def _loop(contender: Contender, shape: Shape) -> Work:
    return partial(Conversation(contender).say, shape.order, proof=shape.size // 2)


async def _edit_map(contender: Contender, shape: Shape) -> Work:
    return partial(Conversation(contender).say, shape.order, proof=shape.size + MAP_EDITS)


async def _write_book(contender: Contender, shape: Shape) -> Work:
    """Each of two reviewers reads every chapter, and then the author reads both reviews."""
    return partial(Conversation(contender).say, shape.order, 2 * shape.size + 2, replies=3)


async def _export(contender: Contender, shape: Shape) -> Work:
    length = shape.size * shape.unit_bytes
    return partial(Conversation(contender).say, json.dumps({"size": length}), proof=length)


async def _chat(contender: Contender, shape: Shape) -> Work:
    async def work() -> None:
        conversation = Conversation(contender)
        for turn in range(shape.size):
            await conversation.say(prose(500), proof=2 * turn + 1)

    return work


async def _approve(contender: Contender, shape: Shape) -> Work:
    async def work() -> None:
        conversation = Conversation(contender)
        await conversation.approve(await conversation.pause(shape.order, shape.size), shape.size)

    return work


def _make_images(shape: Shape) -> list[str]:
    return [
        base64.b64encode(random.randbytes(shape.unit_bytes)).decode() for _ in range(shape.size)
    ]


async def _send_images(conversation: Conversation, images: list[str]) -> None:
    """One to a turn, since three of 20 MB are more than a request may hold by default."""
    for count, image in enumerate(images, 1):
        await conversation.say("What is in this?", proof=count * len(image), image=image)


async def _attach(contender: Contender, shape: Shape) -> Work:
    return partial(_send_images, Conversation(contender), _make_images(shape))


async def _follow_up(contender: Contender, shape: Shape) -> Work:
    conversation, images = Conversation(contender), _make_images(shape)
    await _send_images(conversation, images)
    return partial(conversation.say, "Which is the best?", proof=sum(map(len, images)))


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
    Shape("deep", "A deepagents task of {size} files", "deep:graph", 8, _write_book),
    Shape(
        "attached",
        "A turn after {size} files of {megabytes} MB",
        "attachments:graph",
        3,
        _follow_up,
        unit_bytes=20 * MB,
    ),
    Shape(
        "attach",
        "Attaching {size} files of {megabytes} MB",
        "attachments:graph",
        3,
        _attach,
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
