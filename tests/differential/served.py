"""A spec on Runwire: one long-lived node on real Postgres, which gets an agent for each spec."""

import asyncio
import logging
import socket
import threading
import traceback
import uuid
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cache

import httpx
import uvicorn
import uvloop
from websockets.asyncio.client import connect

from runwire import Agent, Runwire
from runwire.settings import Settings
from tests.differential import bare
from tests.differential.client import Client
from tests.differential.graphs import build, texts_of
from tests.differential.transcript import redacted, shown_entries
from tests.differential.workers import Workers
from tests.differential.world import Life, Turn, World

PATIENCE_SECONDS = 30
EDITED_PATHS = {"note": "/note", "account": "/account/name"}


@dataclass
class Served:
    turns: list
    frames: list = field(default_factory=list)
    reloads: list = field(default_factory=list)
    view: dict | None = None
    problems: list[str] = field(default_factory=list)
    happened: Counter = field(default_factory=Counter)
    log: list[str] = field(default_factory=list)


def run(conninfo, spec, points):
    """`points` says how many chances for a disturbance each turn has."""
    loop, site = _start(conninfo)
    return asyncio.run_coroutine_threadsafe(site.run(spec, points), loop).result()


@cache
def _start(conninfo):
    loop, site = uvloop.new_event_loop(), Site()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    asyncio.run_coroutine_threadsafe(site.open(conninfo), loop).result()
    return loop, site


class Site(logging.Handler):
    async def open(self, conninfo):
        self._workers, self._logged = Workers(), []
        logging.basicConfig(handlers=[self], level=logging.ERROR)
        # A lapsed lease is found by polling.
        settings = Settings(
            database_url=conninfo, lease_seconds=4, poll_seconds=0.05, max_attempts=10
        )
        runwire = Runwire({}, settings)
        self._agents = runwire.agents
        await runwire.start()
        listener = socket.create_server(("127.0.0.1", 0))
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        config = uvicorn.Config(runwire, lifespan="off", log_config=None, timeout_keep_alive=3600)
        self._serving = asyncio.create_task(uvicorn.Server(config).serve([listener]))
        self._http = httpx.AsyncClient(base_url=f"http://{address}", timeout=None, trust_env=False)
        self._control = f"ws://{address}/control"

    def emit(self, record):
        self._logged.append(self.format(record))

    async def run(self, spec, points):
        thread_id = uuid.uuid4().hex
        async with connect(self._control, proxy=None, ping_interval=None) as control:
            client = Client(self._http, control, thread_id)
            trial = Trial(spec, thread_id, client, self._workers)
            self._agents[thread_id], self._logged = Agent(trial.build), trial.result.log
            try:
                await asyncio.wait_for(trial.run(points), PATIENCE_SECONDS)
            except Exception:
                trial.result.problems.append(traceback.format_exc(limit=-3))
        del self._agents[thread_id]
        self._workers.forget(thread_id)
        return trial.result


class Trial:
    def __init__(self, spec, thread_id, client, workers):
        self._spec, self._thread_id, self._client, self._workers = spec, thread_id, client, workers
        self._world = World(is_bare=False, disturb=self._disturbance_at)
        self.result = Served(self._world.turns, client.frames, client.reloads)
        self._life = self._graph = None
        self._planned, self._unsettled = {}, []
        self._edited = dict.fromkeys(EDITED_PATHS, "")

    async def build(self):
        """Each worker has a graph of its own."""
        was_lost = self._life and self._life.is_over
        if was_lost:
            await self._let_unfinished_repeat()
        if was_lost or self._graph is None:
            self._life = Life(self._world)
            self._graph = build(self._spec, self._life)
        return self._graph

    async def run(self, points):
        await bare.warm_cache(self._spec, self._world)
        plans = [*self._spec.get("turns", []), {}]
        for number, (text, plan) in enumerate(zip(texts_of(self._spec), plans, strict=True)):
            if number:
                self._world.turns.append(Turn())
            self._planned = defaultdict(list)
            for one in plan.get("disturbances", []) if points[number] else ():
                self._planned[one.get("at", 0) % points[number]].append(one["do"])
            await self._take_turn(text, f"user{number}", plan)
        await self._client.reload()

    async def _take_turn(self, text, message_id, plan):
        turn, client, edited = self._world.turn, self._client, dict(self._edited)
        earlier = self.result.view["messages"] if self.result.view else []
        start = len(client.frames)
        await client.say(text, message_id)
        while (view := await self._settle())["interrupts"]:
            if plan.get("edit_paused"):
                await self._edit("note")
                view = await self._settle()
            await self._answer(view["interrupts"])
        if plan.get("edit_after"):
            await self._edit("note")
            view = await self._settle()
        errors = [f.event for f in client.frames[start:] if f.event["type"] == "RUN_ERROR"]
        turn.error = errors[0]["message"] if errors else None
        turn.state, self.result.view = view["state"], view
        turn.transcript = shown_entries(view["messages"][len(earlier) :])
        if redacted(str(view["messages"][: len(earlier)])) != redacted(str(earlier)):
            self.result.problems.append(f"An earlier turn's messages changed: {view['messages']}")
        if turn.seen_edits != edited:
            self.result.problems.append(f"The edits {edited} became {turn.seen_edits}.")

    async def _settle(self):
        await self._client.settle()
        was_edited = bool(self._unsettled)
        while self._unsettled:
            ack = await self._client.ack(self._unsettled.pop())
            if ack["status"] != "applied":
                self.result.problems.append(f"An edit was refused: {ack}")
        view = await self._client.settle()
        if was_edited and view["interrupts"]:
            await self._let_unfinished_repeat()
        return view

    async def _answer(self, interrupts):
        questions = self._world.turn.questions
        for asked in interrupts:
            question = asked["metadata"].get("langgraph", {}).get("raw")
            arguments = asked["metadata"]["runwire"].get("args")
            kind, fields = "approve", {}
            if isinstance(question, str):
                questions.append(question)
                kind, fields = (
                    "resolve",
                    {"status": "resolved", "payload": bare.answer_to(question)},
                )
            elif arguments:
                questions.append(str(arguments))
                if not bare.is_approved(arguments):
                    kind, fields = "deny", {"reason": bare.DENIAL}
            self.result.happened["pause"] += 1
            sent = await self._client.send(kind, interruptId=asked["id"], **fields)
            ack = await self._client.ack(sent)
            assert ack["status"] == "applied", ack

    async def _let_unfinished_repeat(self):
        finished = await self._workers.finished_tasks(self._thread_id)
        for effect in self._world.turn.effects:
            effect.repeats += not effect.tasks & finished

    def _disturbance_at(self, point):
        names = self._planned.pop(point, None)
        return self._disturb(names, self._life) if names else None

    async def _disturb(self, names, life):
        def die():
            life.is_over = True
            self._world.turn.kills += 1

        for name in names:
            if life.is_over:
                return
            self.result.happened[name] += 1
            match name:
                case "edit" | "edit_account":
                    await self._edit("note" if name == "edit" else "account")
                case "reconnect":
                    self._client.cut()
                case "reload":
                    await self._client.reload()
                case "hand_over":
                    self._graph = None
                    self._workers.hand_over(self._thread_id)
                case "hurry" | "crash" | "kill":
                    getattr(self._workers, name)(self._thread_id, on_death=die)

    async def _edit(self, key):
        value = self._edited[key] = f"{self._edited[key]}+"
        patch = [{"op": "replace", "path": EDITED_PATHS[key], "value": value}]
        self._unsettled.append(await self._client.send("edit_state", patch=patch))
