"""Anthropic's streaming Messages API."""

import json
import uuid

from tests.engine.messages.vendors.replies import (
    CACHED_TOKENS,
    FOUND,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    SIGNATURE,
    Call,
    OwnTool,
    Say,
    Think,
    has_calls,
    pieces,
)

MODEL = "claude-mock"


def messages(reply, request):
    # Anthropic counts cached tokens apart from the input, and both events hold running totals.
    usage = {"input_tokens": INPUT_TOKENS - CACHED_TOKENS, "cache_read_input_tokens": CACHED_TOKENS}
    message = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant"}
    opening = {"model": MODEL, "content": [], "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message | opening}
    yield {"type": "ping"}
    for index, (block, *deltas) in enumerate(_blocks(reply)):
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    ending = {"stop_reason": "tool_use" if has_calls(reply) else "end_turn", "stop_sequence": None}
    total = usage | {"output_tokens": OUTPUT_TOKENS}
    yield {"type": "message_delta", "delta": ending, "usage": total}
    yield {"type": "message_stop"}


def _blocks(reply):
    for part in reply:
        yield _block(part)
        if isinstance(part, OwnTool):
            page = {"type": "web_search_result", "url": FOUND, "title": "Found"}
            content = [page | {"encrypted_content": SIGNATURE}]
            yield [{"type": "web_search_tool_result", "tool_use_id": part.id, "content": content}]


def _block(part):
    """Yield the block as it starts, and then its deltas."""
    match part:
        case Think(text):
            yield {"type": "thinking", "thinking": "", "signature": ""}
            yield from ({"type": "thinking_delta", "thinking": piece} for piece in pieces(text))
            yield {"type": "signature_delta", "signature": SIGNATURE}
        case Say(text, source):
            yield {"type": "text", "text": ""}
            if source:
                yield {"type": "citations_delta", "citation": _citation(source)}
            yield from ({"type": "text_delta", "text": piece} for piece in pieces(text))
        case Call():
            yield {"type": "tool_use", "id": part.id, "name": part.name, "input": {}}
            fragments = ["", *pieces(part.json)]
            yield from ({"type": "input_json_delta", "partial_json": each} for each in fragments)
        case OwnTool(query):
            yield {"type": "server_tool_use", "id": part.id, "name": "web_search", "input": {}}
            fragments = ["", *pieces(json.dumps({"query": query}))]
            yield from ({"type": "input_json_delta", "partial_json": each} for each in fragments)
        case _:
            # LangChain passes on a block of this family, and drops any other that it does not know.
            yield {"type": "hologram_document", "frames": 3}
            yield {"type": "hologram_delta", "frame": 1}


def _citation(source):
    return {
        "type": "web_search_result_location",
        "url": source.url,
        "title": source.title,
        "cited_text": source.quote,
        "encrypted_index": "b3BhcXVl",
    }
