"""A streaming chat model that follows the script in the user's message."""

import asyncio
import json
import re
import time
import uuid
from pathlib import Path

from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import agenerate_from_stream, generate_from_stream
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langgraph.config import get_config

from tests.support.probe import Probe
from tests.support.script import SECRET, reply_for

ROLES = {"human": "user", "ai": "assistant"}


def current_probe():
    return Probe(Path.cwd(), get_config()["configurable"]["thread_id"])


class ScriptedModel(BaseChatModel):
    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **kwargs):
        return self

    def next_reply(self, messages):
        asked = max(index for index, message in enumerate(messages) if message.type == "human")
        return reply_for(messages[asked].text, sum(m.type == "ai" for m in messages[asked:]))

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        return generate_from_stream(self._stream(messages))

    async def _agenerate(self, messages, stop=None, run_manager=None, **kwargs):
        return await agenerate_from_stream(self._astream(messages))

    def _stream(self, messages, stop=None, run_manager=None, **kwargs):
        probe = current_probe()
        try:
            for step in _steps(probe, messages, self.next_reply):
                match step:
                    case {"gate": gate}:
                        probe.block(gate)
                    case {"pause": seconds}:
                        time.sleep(seconds)
                    case _:
                        yield ChatGenerationChunk(message=step)
        finally:
            probe.record("ended", None)

    async def _astream(self, messages, stop=None, run_manager=None, **kwargs):
        probe = current_probe()
        try:
            for step in _steps(probe, messages, self.next_reply):
                match step:
                    case {"gate": gate}:
                        await probe.hold(gate)
                    case {"pause": seconds}:
                        await asyncio.sleep(seconds)
                    case _:
                        yield ChatGenerationChunk(message=step)
        finally:
            probe.record("ended", None)


def _steps(probe, messages, next_reply):
    """The reply's chunks, with its gates and pauses between them."""
    probe.record("input", [_describe(message) for message in messages])
    _refuse_broken_history(messages)
    for index, part in enumerate(next_reply(messages)):
        match part:
            case str():
                for token in re.findall(r"\s*\S+|\s+", part):
                    probe.record("token", token)
                    yield AIMessageChunk(token)
            case {"bulk": size}:
                yield AIMessageChunk("x" * size)
            case {"chunk": fields}:
                yield AIMessageChunk(**fields)
            case {"tool": _}:
                yield from _call_steps(part, index)
            case {"fail": _}:
                raise RuntimeError(f"The provider failed with {SECRET}")
            case _:
                yield part


def _call_steps(part, index):
    def chunk(**fields):
        return AIMessageChunk("", tool_call_chunks=[{"index": index, **fields}])

    arguments = json.dumps(part["arguments"])
    half = len(arguments) // 2
    yield chunk(id=f"call_{uuid.uuid4().hex}", name=part["tool"], args="")
    yield chunk(args=arguments[:half])
    if part["midway"]:
        yield {"gate": part["midway"]}
    yield chunk(args=arguments[half:])


def _refuse_broken_history(messages):
    """Providers want each call's one result straight after it, and no other results."""
    unanswered = set()
    for message in messages:
        if message.type == "tool":
            if message.tool_call_id not in unanswered:
                raise ValueError(f"The result for {message.tool_call_id} follows no call.")
            unanswered.remove(message.tool_call_id)
        elif unanswered:
            break
        elif message.type == "ai":
            unanswered = {call["id"] for call in message.tool_calls + message.invalid_tool_calls}
    if unanswered:
        raise ValueError(f"The calls {sorted(unanswered)} have no result.")


def _describe(message):
    """The message in AG-UI's shape, so that `events` can ask the same questions of it."""
    return {
        "id": message.id,
        "role": ROLES.get(message.type, message.type),
        "content": message.text,
        "blocks": [b for b in message.content if isinstance(b, dict)],
        "toolCalls": [
            {"id": c["id"], "function": {"name": c["name"], "arguments": json.dumps(c["args"])}}
            for c in getattr(message, "tool_calls", [])
        ],
    }
