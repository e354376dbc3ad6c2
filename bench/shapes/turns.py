"""Taking a shape's turns on any contender, and checking that each was really done."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson

from bench import wire
from bench.contenders import Contender, Limit, Runwire, new_id, run_input
from bench.peers.graphs.text import TOKENS
from bench.wire import Reply

AGENT = "shape"
YES = {"approved": True}
_PATH = f"/agents/{AGENT}?catch_up=false"
_PNG = "image/png"
_COUNTED = re.compile(rb'"delta":"((?:#\d+ )+)"')


@dataclass
class Conversation:
    """One thread. Only the newest message is posted, and no state."""

    contender: Contender
    thread_id: str = field(default_factory=new_id)
    has_sub_agents: bool = False
    """The limit streams their tokens only if it is asked to."""

    async def say(
        self, text: str, proof: int, replies: int = 1, images: Sequence[str] = ()
    ) -> None:
        """Take a turn, with any images in base64. It must stream so many counted replies."""
        if isinstance(self.contender, Limit):
            blocks = [{"type": "image", "base64": data, "mime_type": _PNG} for data in images]
            reply = await self._order(content=_content(text, blocks), subgraphs=self.has_sub_agents)
        else:
            sources = [{"type": "data", "value": data, "mimeType": _PNG} for data in images]
            parts = [{"type": "image", "source": source} for source in sources]
            reply = await self._post(messages=[_message(_content(text, parts))])
        _check(reply, proof, replies)

    async def pause(self, text: str, count: int) -> list[str]:
        """Take a turn that ends in so many interrupts, and give their ids."""
        if isinstance(self.contender, Limit):
            asked = (await self._order(content=text, pauses=True)).ending["interrupts"]
        else:
            outcome = (await self._post(messages=[_message(text)])).ending.get("outcome", {})
            asked = [interrupt["id"] for interrupt in outcome.get("interrupts", ())]
        if len(set(asked)) != count:
            raise RuntimeError(f"It asked {len(set(asked))} questions of {count}.")
        return asked

    async def approve(self, asked: list[str], proof: int) -> None:
        """Runwire stores each decision as it comes, and resumes the graph after the last.

        A peer has nowhere to keep a decision. To resume it for each would run all the waiting
        nodes each time, so it gets them all at once, and the graph does the same work.
        """
        answers = dict.fromkeys(asked, YES)
        if isinstance(self.contender, Runwire):
            reply = await self._approve_each(asked)
        elif isinstance(self.contender, Limit):
            reply = await self._order(resume=answers)
        else:
            reply = await self._post(messages=[], forwardedProps={"command": {"resume": answers}})
        _check(reply, proof, replies=1)

    async def _approve_each(self, asked: list[str]) -> Reply:
        thread = f"/threads/{self.thread_id}"
        for interrupt_id in asked:
            command = {"id": new_id(), "type": "approve", "interruptId": interrupt_id}
            command["threadId"] = self.thread_id
            ack = (await self._fetch(f"{thread}/commands", command)).ending
            if ack["status"] == "rejected":
                raise RuntimeError(f"An approval was rejected: {ack}")
        return await self._fetch(f"{thread}/runs/{ack['runId']}/events")

    async def _order(self, **order: object) -> Reply:
        return await self.contender.order(agent=AGENT, thread_id=self.thread_id, **order)

    async def _post(self, **fields: object) -> Reply:
        return await self._fetch(_PATH, run_input(self.thread_id, "") | fields)

    async def _fetch(self, path: str, body: object = None) -> Reply:
        reply = await wire.fetch(self.contender.port, path, body, _COUNTED)
        self.contender.bytes_sent += reply.size
        reply.ending = orjson.loads(reply.last_line.removeprefix(b"data: "))
        if reply.ending["type"] not in ("RUN_FINISHED", "ack"):
            raise RuntimeError(f"It ended in {reply.last_line[:300]!r}")
        return reply


def _content(text: str, attachments: list[dict[str, Any]]) -> object:
    return [{"type": "text", "text": text}, *attachments] if attachments else text


def _message(content: object) -> dict[str, Any]:
    return {"id": new_id(), "role": "user", "content": content}


def _check(reply: Reply, proof: int, replies: int) -> None:
    texts = [text.decode() if isinstance(text, bytes) else text for _, text in reply.arrivals]
    tokens = re.findall(r"#(\d+) ", "".join(texts))
    if len(tokens) != replies * TOKENS:
        raise RuntimeError(f"It delivered {len(tokens)} tokens of {replies * TOKENS}.")
    if int(tokens[-1]) != proof:
        raise RuntimeError(f"The graph's proof is {tokens[-1]}, and should be {proof}.")
