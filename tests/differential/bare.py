"""The oracle: a spec on LangGraph alone, with `astream` and an `InMemorySaver`."""

import asyncio
import logging

from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import END
from langgraph.types import Command, Overwrite

from tests.differential.graphs import build, texts_of
from tests.differential.states import digest
from tests.differential.transcript import Transcript
from tests.differential.world import Life, Turn, World

CONFIG = {"configurable": {"thread_id": "bare"}}
PLAIN_KEYS = ("total", "kept", "answer", "last", "journal", "turn")
"""The keys whose values are the same in a client's JSON."""


def run(spec, repaired=None):
    """`repaired` has the history with which each turn began on Runwire."""
    logging.disable(logging.ERROR)
    return asyncio.run(_run(spec, repaired)).turns


async def _run(spec, repaired):
    world = World(is_bare=True)
    await warm_cache(spec, world)
    thread = Thread(spec, world)
    for number, text in enumerate(texts_of(spec)):
        messages = [HumanMessage(text, id=f"user{number}")]
        if number:
            if world.turn.error and repaired:
                history = with_own_ids(repaired[number][:-1], thread.left_by_failure())
                thread.transcript.pass_over(history)
                messages = Overwrite(history + messages)
            world.turns.append(Turn())
        await thread.take_turn(messages)
    return world


def with_own_ids(repaired, own):
    """A subgraph with a memory knows the messages by the ids that they have on this side."""
    history, left = [], list(own)
    for message in repaired:
        same = [i for i, m in enumerate(left) if (m.type, m.text) == (message.type, message.text)]
        history.append(message.model_copy(update={"id": left.pop(same[0]).id}) if same else message)
    return history


async def warm_cache(spec, world):
    """Have another thread ask the first question, and leave its results in the world's cache."""
    if spec.get("warm_cache"):
        other = World(is_bare=True)
        other.cache = world.cache
        await Thread(spec, other).take_turn([HumanMessage(texts_of(spec)[0], id="other")])


def answer_to(question):
    return f"yes {digest(question)}"


def is_approved(arguments):
    return int(digest(arguments), 16) % 3 > 0


DENIAL = "Not today."


class Thread:
    def __init__(self, spec, world):
        self._world, self.transcript = world, Transcript()
        self._graph = build(spec, Life(world))
        self._graph.checkpointer = InMemorySaver()
        self._inner = {}
        """The newest messages of each subgraph in this turn."""

    def left_by_failure(self):
        inner = [message for messages in self._inner.values() for message in messages]
        return {m.id: m for m in (*self._world.turn.state["messages"], *inner) if m.id}.values()

    async def take_turn(self, messages):
        turn, given = self._world.turn, {"messages": messages}
        self._inner.clear()
        try:
            while (state := await self._stream(given)).next or state.interrupts:
                # The state also lists the answered question of a task that has since failed.
                waiting = [asked for asked in state.interrupts if asked.id in self._asked]
                answers = {asked.id: self._answer(asked.value) for asked in waiting}
                given = Command(resume=answers) if answers else None
        except Exception as error:
            turn.error = repr(error)[:200]
            state = await self._graph.aget_state(CONFIG)
            await self._graph.aupdate_state(CONFIG, None, as_node=END)
        turn.state = {key: state.values.get(key) for key in (*PLAIN_KEYS, "messages")}
        self.transcript.end_turn(turn)

    async def _stream(self, given):
        # With `messages`, models stream as they do on Runwire.
        modes = ["values", "updates", "messages"]
        paused, self._asked = set(), set()
        async for namespace, mode, values in self._graph.astream(
            given, CONFIG, stream_mode=modes, subgraphs=True
        ):
            # The values at a pause have writes that are not yet the state's.
            if mode != "messages" and "__interrupt__" in values:
                paused.add(namespace)
                self._asked |= {asked.id for asked in values["__interrupt__"]}
            if mode == "values" and namespace not in paused:
                self.transcript.note_state(namespace, values)
                self._inner[namespace] = values.get("messages", [])
            elif mode == "updates":
                self.transcript.note_update(namespace, values)
        return await self._graph.aget_state(CONFIG)

    def _answer(self, question):
        if isinstance(question, str):
            self._world.turn.questions.append(question)
            return answer_to(question)
        calls = [request["args"] for request in question["action_requests"]]
        self._world.turn.questions += map(str, calls)
        yes, no = {"type": "approve"}, {"type": "reject", "message": DENIAL}
        return {"decisions": [yes if is_approved(call) else no for call in calls]}
