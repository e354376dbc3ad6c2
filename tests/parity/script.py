"""A scene is a few calls that belong together. It notes each answer under a label."""

import asyncio
import inspect
import uuid

import httpx

from tests.support.waiting import PATIENCE_SECONDS

SCENES = {}


def scene(function):
    SCENES[f"{function.__module__.rpartition('.')[2]}.{function.__name__}"] = function
    return function


def says(text, **fields):
    return {"messages": [{"role": "user", "content": text, **fields}]}


class Stage:
    """One scene on one server."""

    def __init__(self, client, folder):
        self.client, self.answers, self._folder = client, {}, folder
        self.tag = {"scene": uuid.uuid4().hex}
        """Metadata by which a scene finds what it has made."""

    async def note(self, label, call):
        """Note what a call or a stream gives, or the status with which it is refused."""
        assert label not in self.answers, label
        try:
            if inspect.isasyncgen(call):
                answer = [_part(part) async for part in call]
            else:
                answer = await call if inspect.isawaitable(call) else call
        except httpx.HTTPStatusError as error:
            answer = {"refused": error.response.status_code}
        self.answers[label] = answer
        return answer

    async def thread(self, **options):
        return (await self.client.threads.create(**options))["thread_id"]

    async def ran(self, graph, given):
        """Give a new thread on which the graph has run."""
        thread_id = await self.thread()
        await self.client.runs.wait(thread_id, graph, input=given)
        return thread_id

    async def held(self, **options):
        """Give a thread, its run of `slow` that has reached a gate, and what opens the gate."""
        thread_id, gate = await self.thread(), self._folder / f"gate-{uuid.uuid4()}"
        run = await self.client.runs.create(
            thread_id, "slow", input={"topic": gate.name}, durability="sync", **options
        )
        async with asyncio.timeout(PATIENCE_SECONDS):
            while not gate.with_suffix(".reached").exists():
                await asyncio.sleep(0.02)
        return thread_id, run["run_id"], gate.touch

    async def status(self, thread_id, run_id):
        return (await self.client.runs.get(thread_id, run_id))["status"]

    async def outline(self, thread_id):
        """Give what each checkpoint of a thread has, what comes next, and which it follows."""
        return [
            {key: state[key] for key in ("values", "next", "checkpoint", "parent_checkpoint")}
            for state in await self.client.threads.get_history(thread_id, limit=100)
        ]


def _part(part):
    return part if isinstance(part, dict) else {"event": part.event, "data": part.data}
