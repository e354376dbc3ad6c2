"""People at the Python client, who write down all that they are shown and told."""

import asyncio
import itertools
import random
from contextlib import aclosing
from dataclasses import dataclass, field

from runwire.client import Rejected
from tests.chaos.site import AGENT
from tests.support.script import call, pause, script

TURNS = 3
# A thread takes seconds. One that takes this long has lost something.
PATIENCE_SECONDS = 120
POLL_SECONDS = 0.2


@dataclass
class Sent:
    """A command, and the acknowledgement that it got. `about` is what a decision answers."""

    id: str
    kind: str
    status: str
    about: dict | None = None


@dataclass
class Diary:
    """One thread as its user knows it. The frames are the Python client's."""

    thread_id: str
    runs: dict[str, list] = field(default_factory=dict)
    """The frames of each run that was posted."""
    feed: list | None = None
    """The frames of a device that followed the thread from its first event."""
    reload: list | None = None
    """The frames of a device that opened the thread part-way, with no cursor."""
    commands: list[Sent] = field(default_factory=list)
    failure: str | None = None


def slowly(label, words):
    return [part for i in range(words) for part in (f"{label}.{i} ", pause(0.04))]


class Conversation:
    def __init__(self, client, seed, thread_id):
        self.diary = Diary(thread_id)
        self.runs = 0
        """A lower bound: the turns that were posted and the decisions that resumed one."""
        self._client, self._id = client, thread_id
        self._rng = random.Random(f"{seed}/{thread_id}")
        self._labels = (f"{thread_id}-{number}" for number in itertools.count())
        self._watchers = []

    async def hold(self):
        try:
            async with asyncio.timeout(PATIENCE_SECONDS), asyncio.TaskGroup() as self._tasks:
                for _ in range(TURNS):
                    await self._turn()
                    thread = await self._settle()
                await self._let_watchers_reach(thread.cursor)
        except Exception as error:
            self.diary.failure = repr(error)

    def _script(self, label):
        rng, replies = self._rng, []
        for step in range(rng.choice([0, 1, 1, 2])):
            name = f"{label}-{step}"
            charge = call("charge", order=name, if_unsure=rng.choice(["retry", "ask"]))
            pay = call("pay", to=name, amount=1)
            replies.append([*slowly(name, 3), *rng.choice([[charge], [pay], [charge, pay]])])
        return script(*replies, slowly(label, rng.randint(5, 20)))

    async def _turn(self):
        run_id = next(self._labels)
        seen = self.diary.runs[run_id] = []
        async with asyncio.TaskGroup() as commands:
            async for frame in await self._post(run_id):
                if not seen:
                    self.runs += 1
                    self._open_other_devices()
                    for _ in range(self._rng.choice([0, 1, 1, 2, 3])):
                        commands.create_task(self._meddle(run_id, self._rng.uniform(0, 1)))
                seen.append(frame)

    async def _post(self, run_id):
        content, ids = self._script(run_id), {"thread_id": self._id, "run_id": run_id}
        if self._rng.random() < 0.7:
            return self._client.run(AGENT, content, **ids)
        await self._client.start(AGENT, content, **ids)
        return self._client.join(self._id, run_id)

    def _open_other_devices(self):
        if self._watchers:
            return
        client, diary = self._client, self.diary
        diary.feed, diary.reload = [], []
        feeds = [
            lambda after: client.follow(self._id, after=after),
            lambda after: client.subscribe(self._id, after=after),
            lambda after: client.follow_many({self._id: after}),
        ]
        for seen, after, delay in (diary.feed, 0, 0), (diary.reload, None, self._rng.uniform(0, 3)):
            watch = _watch(self._rng.choice(feeds)(after), seen, delay)
            self._watchers.append(self._tasks.create_task(watch))

    async def _let_watchers_reach(self, cursor):
        for seen in self.diary.feed, self.diary.reload:
            while not seen or (seen[-1].cursor or 0) < cursor:
                await asyncio.sleep(POLL_SECONDS)
        for watcher in self._watchers:
            watcher.cancel()

    async def _meddle(self, run_id, delay):
        label, kind = next(self._labels), self._rng.choice(_MEDDLING)
        arguments = {
            "stop": [self._rng.choice([run_id, None])],
            "steer": [self._script(label)],
            "follow_up": [self._script(label)],
            "edit_state": [[{"op": "add", "path": "/notes/-", "value": label}]],
        }
        await asyncio.sleep(delay)
        # A message may wait behind an approval, which is only answered once this returns.
        wait = kind in ("stop", "edit_state") and self._rng.random() < 0.5
        await self._send(label, kind, *arguments[kind], wait=wait)

    async def _settle(self):
        """Answer what the thread asks, until it is idle."""
        while (thread := await self._client.get_thread(self._id)).status != "idle":
            if thread.status == "interrupted":
                await asyncio.gather(*map(self._decide, thread.interrupts))
                self.runs += 1
            await asyncio.sleep(POLL_SECONDS)
        return thread

    async def _decide(self, interrupt):
        """Now and then two people answer at once, and disagree."""
        kinds = self._rng.choice([["approve"], ["approve"], ["deny"], ["approve", "deny"]])
        about = interrupt.metadata["langgraph"]["raw"] | {"id": interrupt.id}
        await asyncio.gather(
            *(self._send(next(self._labels), kind, interrupt.id, about=about) for kind in kinds)
        )

    async def _send(self, label, kind, *arguments, wait=True, about=None):
        send = getattr(self._client, kind)
        try:
            ack = await send(self._id, *arguments, command_id=label, wait=wait)
        except Rejected as rejection:
            ack = rejection.ack
        self.diary.commands.append(Sent(label, kind, ack.status, about))


_MEDDLING = ["stop", "steer", "steer", "follow_up", "edit_state", "edit_state"]


async def _watch(frames, seen, delay):
    await asyncio.sleep(delay)
    async with aclosing(frames):
        async for frame in frames:
            seen.append(frame)
