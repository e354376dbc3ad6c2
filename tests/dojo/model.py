"""A model whose answers show what it was given, so that a difference there reaches the client."""

import json
from functools import partial

from langchain_core.messages import AIMessage, AIMessageChunk, ToolMessage
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.utils.function_calling import convert_to_openai_tool

from runwire_agents.scripted.model import ScriptedModel, call


class DojoModel(ScriptedModel):
    def __init__(self, tools=()):
        super().__init__(script=partial(_reply, tools), token_seconds=0)

    def bind_tools(self, tools, **_):
        return DojoModel([convert_to_openai_tool(each)["function"]["name"] for each in tools])

    async def _astream(self, messages, *args, **kwargs):
        if not messages[-1].text.startswith("think"):
            async for chunk in super()._astream(messages, *args, **kwargs):
                yield chunk
            return
        # As OpenAI's Responses API sends it. In other forms, ag-ui-langgraph changes its id.
        summary = {"type": "summary_text", "index": 0, "text": "Two and two make four."}
        for block in (
            {"type": "reasoning", "id": "rs_1", "summary": [], "index": 0},
            {"type": "reasoning", "summary": [summary], "index": 0},
            {"type": "text", "text": "Four.", "index": 1},
        ):
            chunk = AIMessageChunk([block], response_metadata={"model_provider": "openai"})
            yield ChatGenerationChunk(message=chunk)


def _reply(tools, messages):
    last = messages[-1]
    if isinstance(last, ToolMessage):
        return AIMessage(f"The tool said: {last.text}")
    match last.text.split(" ", 2):
        case ["call", name, arguments] if name in tools:
            return AIMessage("One moment.", tool_calls=[call(name, **json.loads(arguments))])
        case ["recall", word]:
            seen = sum(word in message.text for message in messages[:-1] if message.type != "ai")
            return AIMessage(f"I was told that {seen} times.")
    media = [_describe(block) for block in last.content_blocks if block["type"] != "text"]
    return AIMessage(" ".join(["You said:", last.text, *media]))


def _describe(block):
    return f"[{block['type']} {block.get('url') or block['mime_type'] + ' ' + block['base64']}]"
