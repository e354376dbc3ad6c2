"""A chat model that streams what a script says, at a reading pace.

A script sees only the messages, as a provider would, so it carries on after a stop or a restart.
"""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from typing import Any, Self
from uuid import uuid4

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, HumanMessage, ToolCall
from langchain_core.messages.ai import UsageMetadata
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult


class ScriptedModel(BaseChatModel):
    script: Callable[[list[BaseMessage]], AIMessage]
    token_seconds: float

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Self:
        """Each script already knows the tools of its own agent."""
        return self

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=self.script(messages))])

    async def _astream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        chunks = list(_split(self.script(messages)))
        for chunk in chunks:
            await asyncio.sleep(self.token_seconds)
            yield ChatGenerationChunk(message=chunk)
        # Its tokens are words.
        read, said = sum(len(message.text.split()) for message in messages), len(chunks)
        usage = UsageMetadata(input_tokens=read, output_tokens=said, total_tokens=read + said)
        yield ChatGenerationChunk(message=AIMessageChunk(content="", usage_metadata=usage))


def _split(reply: AIMessage) -> Iterator[AIMessageChunk]:
    blocks = reply.content if isinstance(reply.content, list) else []
    if isinstance(reply.content, str):
        yield from (AIMessageChunk(content=word) for word in _words(reply.content))
    for index, block in enumerate(blocks):
        yield from (AIMessageChunk(content=[piece | {"index": index}]) for piece in _pieces(block))
    for index, each in enumerate(reply.tool_calls, len(blocks)):
        opening = tool_call_chunk(name=each["name"], id=each["id"], args="", index=index)
        yield AIMessageChunk(content="", tool_call_chunks=[opening])
        for piece in re.findall(".{1,24}", json.dumps(each["args"])):
            yield AIMessageChunk(
                content="", tool_call_chunks=[tool_call_chunk(args=piece, index=index)]
            )


def _pieces(block: Any) -> Iterator[dict[str, Any]]:
    """A text or reasoning block, word by word. Its other fields go with the first."""
    kind = block["type"]
    for index, word in enumerate(_words(block[kind])):
        yield ({"type": kind} if index else block) | {kind: word}


def _words(text: str) -> list[str]:
    return re.findall(r"\s*\S+", text)


def reasoned(thought: str, text: str, *calls: ToolCall) -> AIMessage:
    reasoning = {"type": "reasoning", "reasoning": thought, "id": f"rs_{uuid4().hex}"}
    return AIMessage([reasoning, {"type": "text", "text": text}], tool_calls=list(calls))


def call(name: str, **args: Any) -> ToolCall:
    return ToolCall(name=name, args=args, id=f"call_{uuid4().hex}")


def gist(text: str, limit: int = 80) -> str:
    """The start of a text on one line, short enough to quote."""
    line = " ".join(text[: limit * 10].split())
    return line.rstrip(".?!") if len(line) <= limit else line[:limit].rstrip() + "…"


def user_texts(messages: Sequence[BaseMessage]) -> list[str]:
    return [message.text for message in messages if isinstance(message, HumanMessage)]


def unanswered(messages: Sequence[BaseMessage]) -> list[str]:
    """What the user has said since the last reply or tool result, oldest first."""
    start = len(messages)
    while start and isinstance(messages[start - 1], HumanMessage):
        start -= 1
    return user_texts(messages[start:])


def is_small_talk(text: str) -> bool:
    pattern = r"\W*(hi|hello|hey|help|thanks|thank you|what can you do)?( there)?\W*"
    return re.fullmatch(pattern, gist(text), re.IGNORECASE) is not None
