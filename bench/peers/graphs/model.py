"""A scripted model that streams text and tool calls in pieces, as a provider's does."""

import asyncio
import json
import uuid
from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import agenerate_from_stream
from langchain_core.messages import AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult

from bench.peers.graphs.text import TOKENS

ARGUMENT_PIECES = 4

Call = tuple[str, dict[str, Any]]


@dataclass
class Reply:
    tokens: list[str] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)


def saying(number: int) -> Reply:
    """Give a reply whose tokens the client counts, and whose last is that number."""
    return Reply([f"#{n} " for n in (*range(TOKENS - 1), number)])


def size_ordered(message: BaseMessage) -> int:
    return json.loads(message.text)["size"]


class Scripted(BaseChatModel):
    script: Callable[[list[BaseMessage]], Reply]

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, *args: Any, **kwargs: Any) -> "Scripted":
        return self

    def _generate(self, *args: Any, **kwargs: Any) -> ChatResult:
        raise NotImplementedError("This model is async.")

    async def _agenerate(self, messages: Any, *args: Any, **kwargs: Any) -> ChatResult:
        return await agenerate_from_stream(self._astream(messages))

    async def _astream(
        self, messages: Any, *args: Any, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        for chunk in _chunks(self.script(messages)):
            await asyncio.sleep(0)
            yield ChatGenerationChunk(message=chunk)


def _chunks(reply: Reply) -> Iterator[AIMessageChunk]:
    for token in reply.tokens:
        yield AIMessageChunk(token)
    for index, (name, arguments) in enumerate(reply.calls):
        opening = {"index": index, "id": f"call_{uuid.uuid4().hex}", "name": name, "args": ""}
        yield AIMessageChunk("", tool_call_chunks=[opening])
        text = json.dumps(arguments)
        length = len(text) // ARGUMENT_PIECES + 1
        for start in range(0, len(text), length):
            piece = {"index": index, "args": text[start : start + length]}
            yield AIMessageChunk("", tool_call_chunks=[piece])


reporter = Scripted(script=lambda messages: saying(int(messages[-1].text)))
"""Says the number that it is given."""
