"""A streaming provider whose reply follows from its input alone, and which misbehaves on demand."""

import json
from collections.abc import Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.language_models.chat_models import agenerate_from_stream, generate_from_stream
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from pydantic import BaseModel

from tests.differential import deliberate
from tests.differential.states import digest
from tests.differential.world import PlannedError, run_blocking

FINISH_REASONS = {
    **dict.fromkeys(["cut_text", "cut_call"], "length"),
    **dict.fromkeys(["filtered", "filtered_call"], "content_filter"),
}
FAILING_TURN = 1


class Verdict(BaseModel):
    """What is asked for as structured output."""

    text: str


class Model(BaseChatModel):
    life: Any
    label: str
    script: Sequence[dict] = ()
    tail: str = ""
    """What its text ends with."""

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        names = [getattr(tool, "name", None) or tool.__name__ for tool in tools]
        return self.bind(tools=names, **options)

    def _generate(self, messages, stop=None, run_manager=None, **options):
        return generate_from_stream(self._stream(messages, **options))

    async def _agenerate(self, messages, stop=None, run_manager=None, **options):
        return await agenerate_from_stream(self._astream(messages, **options))

    def _stream(self, messages, stop=None, run_manager=None, **options):
        for index, chunk in enumerate(self._chunks(messages, options)):
            yield ChatGenerationChunk(message=chunk)
            if index == 0:
                run_blocking(self.life.point())

    async def _astream(self, messages, stop=None, run_manager=None, **options):
        for index, chunk in enumerate(self._chunks(messages, options)):
            yield ChatGenerationChunk(message=chunk)
            if index == 0:
                await self.life.point()

    def _chunks(self, messages, options):
        given = deliberate.comparable_history(messages)
        self.life.record(f"model {self.label}", {"input": given, "tools": options.get("tools")})
        if not self.life.world.is_bare:
            assert not deliberate.unanswered_spoiled_calls(messages), "A call has no result."
        step, word = self._step_after(messages), digest(given)
        reply = self._reply(step, options)
        fault = reply.get("fault")
        calls = [] if fault in ("cut_text", "filtered") else reply.get("calls", [])
        if not (calls and reply.get("silent")):
            yield from self._text(word, as_json="response_format" in options and not calls)
        if fault == "error" and len(self.life.world.turns) == FAILING_TURN:
            raise PlannedError("The provider is down.")
        yield from self._calls(calls, fault, f"{self.label}-{word}")
        metadata = {"step": {self.label: step}, "finish_reason": FINISH_REASONS.get(fault, "stop")}
        yield AIMessageChunk("", response_metadata=metadata, chunk_position="last")

    def _step_after(self, messages):
        """Count on from its own last reply, since a summary may have replaced those before."""
        for message in reversed(messages):
            if message.type == "human":
                break
            if (step := message.response_metadata.get("step", {}).get(self.label)) is not None:
                return step + 1
        return 0

    def _reply(self, step, options):
        if step < len(self.script):
            return self.script[step]
        if "Verdict" in options.get("tools", ()) and "response_format" not in options:
            return {"calls": ["Verdict"], "silent": True}
        return {}

    def _text(self, word, as_json):
        text = f"{self.label} says {word}{self.tail}"
        if as_json:
            text = json.dumps({"text": text})
        else:
            self.life.world.turn.streamed.append(text)
        yield AIMessageChunk(text[:-3])
        yield AIMessageChunk(text[-3:])

    def _calls(self, tools, fault, word):
        calls = [
            {"id": f"call-{word}-{i}", "name": tool, "args": json.dumps({"text": f"{word}-{i}"})}
            for i, tool in enumerate(tools)
        ]
        if calls:
            spoiled, is_bare = spoiled_calls(calls, fault), self.life.world.is_bare
            calls = deliberate.mended_calls(calls, spoiled, fault) if is_bare else spoiled
        for index, call in enumerate(calls):
            start, rest = call["args"][:5], call["args"][5:]
            yield AIMessageChunk("", tool_call_chunks=[{**call, "index": index, "args": start}])
            yield AIMessageChunk("", tool_call_chunks=[{"index": index, "args": rest}])


def spoiled_calls(calls, fault):
    marked = [{**call, "id": f"{call['id']}-{deliberate.SPOILED}"} for call in calls]
    match fault:
        case "cut_call":
            return [*calls[:-1], {**marked[-1], "args": calls[-1]["args"][:-4]}]
        case "invalid":
            return [*calls[:-1], {**marked[-1], "args": "{text: a}"}]
        case "filtered_call":
            return marked
        case "same_ids":
            return [{**call, "id": f"same {calls[0]['id']}"} for call in calls]
        case "fixed_id":
            return [{**call, "id": f"call:{index}"} for index, call in enumerate(calls)]
        case "no_id":
            return [{**call, "id": None} for call in calls]
    return calls
