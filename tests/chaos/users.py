"""People at the Python client, who write down all that they are shown and told."""

import asyncio
import itertools
import random
from contextlib import aclosing
from dataclasses import dataclass, field

from runwire.client import Rejected
from tests.chaos.site import AGENT
from tests.chaos.tabs import Tab
from tests.faults import shop
from tests.support.script import call, pause, script

TURNS = 3
# A thread takes seconds, or a minute on a busy machine. One that takes this long is stuck.
PATIENCE_SECONDS = 240
# More than the seconds for which a node holds a posted command before it answers.
SILENCE_SECONDS = 5
POLL_SECONDS = 0.2
# What one reply of the model leads to. See `tests.faults.shop`.
STEPS = [
    *(["charge"], ["charge"], ["charge", "wire"], ["charge", "ship"]),
    *(["refund", "wire"], ["refund", "buy"], ["wire", "buy"]),
    *(["refund", "ship"], ["refund", "book"], ["sign", "refund"], ["model fails", "refund"]),
]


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
    posts: dict[str, list] = field(default_factory=dict)
    """For each run that was posted with a new message, what it changed in the list of to-dos."""
    reposts: dict[str, str] = field(default_factory=dict)
    """For each run that was posted with no new message, the kind that it should be of."""
    feed: list | None = None
    """The frames of a device that followed the thread from its first event."""
    reload: list | None = None
    """The frames of a device that opened the thread part-way, with no cursor."""
    commands: list[Sent] = field(default_factory=list)
    failure: str | None = None


def slowly(label, words):
    return [part for i in range(words) for part in (f"{label}.{i} ", pause(0.04))]


class Conversation:
    def __init__(self, client, seed, thread_id, probe):
        self.diary = Diary(thread_id)
        self.runs = 0
        """A lower bound: the turns that were posted and the decisions that resumed one."""
        self._client, self._id, self._probe = client, thread_id, probe
        self._tabs = [Tab("left"), Tab("right")]
        self._rng = random.Random(f"{seed}/{thread_id}")
        self._labels = (f"{thread_id}-{number}" for number in itertools.count())
        self._watchers = []

    async def hold(self):
        try:
            async with asyncio.timeout(PATIENCE_SECONDS), asyncio.TaskGroup() as self._tasks:
                for turn in range(TURNS):
                    self._rng.shuffle(self._tabs)
                    await self._turn()
                    thread = await self._settle()
                    # From then on, only the tab that has posted is up to date.
                    for tab in self._tabs if turn == 0 else self._tabs[:1]:
                        tab.load(thread)
                await self._let_watchers_reach(thread.cursor)
        except Exception as error:
            self.diary.failure = repr(error)

    def _script(self, label):
        rng, replies = self._rng, []
        for step in range(rng.choice([0, 1, 1, 2])):
            name, steps = f"{label}-{step}", rng.choice(STEPS)
            replies.append([*slowly(name, 3), *(self._part(kind, name) for kind in steps)])
        return script(*replies, slowly(label, rng.randint(5, 20)))

    def _part(self, kind, name):
        if kind == "charge":
            return call("charge", order=name, if_unsure=self._rng.choice(["retry", "ask"]))
        words = {"sign": shop.signing(name), "model fails": shop.failing(name)}
        return words.get(kind) or call(kind, name=name)

    def _options(self, tab, run_id):
        posted, self.diary.posts[run_id] = tab.edit(run_id, self._rng)
        return {"thread_id": self._id, "run_id": run_id, **posted}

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
        content, options = self._script(run_id), self._options(self._tabs[0], run_id)
        if self._rng.random() < 0.7:
            return self._client.run(AGENT, content, **options)
        await self._client.start(AGENT, content, **options)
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
        if kind == "other tab":
            options = self._options(self._tabs[1], label)
            await self._client.start(AGENT, self._script(label), **options)
            return
        # A message may wait behind an approval, which is only answered once this returns.
        wait = kind in ("stop", "edit_state") and self._rng.random() < 0.5
        await self._send(label, kind, *arguments[kind], wait=wait)

    async def _settle(self):
        """Answer what the thread asks, and mostly try again what fails, until it is idle."""
        while True:
            thread = await self._client.get_thread(self._id)
            if thread.status == "interrupted":
                await asyncio.gather(*map(self._decide, thread.interrupts))
                self.runs += 1
            elif thread.status == "idle":
                if not await self._try_again(thread):
                    return thread
                self.runs += 1
            await asyncio.sleep(POLL_SECONDS)

    async def _try_again(self, thread):
        """Retry a turn that failed, or regenerate one that did not. Tell whether it did either."""
        rng, runs = self._rng, (await self._client.list_runs(self._id)).items
        turns = [run for run in runs if run.kind != "edit" and run.first_cursor]
        last = max(turns, key=lambda run: run.first_cursor, default=None)
        if last and last.status == "succeeded" and rng.random() < 0.25:
            await self._post_again(thread, "regenerate")
            return True
        if not last or last.status != "failed" or rng.random() < 0.15:
            return False
        if rng.random() < 0.8:
            shop.mend(self._probe, self._probe.values("failure")[-1])
        if rng.random() < 0.5:
            await self._send(next(self._labels), "retry")
        else:
            await self._post_again(thread, "retry")
        return True

    async def _post_again(self, thread, kind):
        run_id, tab = next(self._labels), Tab("again")
        tab.load(thread)
        self.diary.reposts[run_id] = kind
        options = {"thread_id": self._id, "run_id": run_id, "messages": tab.without_last_answer()}
        self.diary.runs[run_id] = [frame async for frame in self._client.run(AGENT, **options)]

    async def _decide(self, interrupt):
        """Now and then a price moves first, or two people answer at once, and disagree."""
        kinds = self._rng.choice([["approve"], ["approve"], ["deny"], ["approve", "deny"]])
        asked = interrupt.metadata["langgraph"]["raw"]
        if "price" in asked and self._rng.random() < 0.5:
            shop.set_price(self._probe, asked["name"], asked["price"] + 1)
        about = {"id": interrupt.id, "question": asked}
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


_MEDDLING = ["stop", "steer", "steer", "follow_up", "other tab", "edit_state", "edit_state"]


async def _watch(frames, seen, delay):
    await asyncio.sleep(delay)
    async with aclosing(frames):
        async for frame in frames:
            seen.append(frame)
