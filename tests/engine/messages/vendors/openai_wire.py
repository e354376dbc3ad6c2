"""OpenAI's two streaming APIs. Each function yields the events for one reply."""

import uuid
from itertools import groupby, zip_longest

from tests.engine.messages.vendors.replies import (
    CACHED_TOKENS,
    FOUND,
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    SIGNATURE,
    Call,
    OwnTool,
    Refuse,
    Say,
    Think,
    Unknown,
    cited_spans,
    has_calls,
    pieces,
)

MODEL = "gpt-mock"


def chat_completions(reply, request):
    """This API streams no reasoning, and LangChain reads no citations from it."""
    head = {"id": _new_id("chatcmpl"), "object": "chat.completion.chunk", "model": MODEL}

    def chunk(delta, finish=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return head | {"created": 1, "choices": [choice]}

    yield chunk({"role": "assistant", "content": ""})
    for part in reply:
        if isinstance(part, Say):
            yield from (chunk({"content": piece}) for piece in pieces(part.text))
        elif isinstance(part, Refuse):
            yield from (chunk({"refusal": piece}) for piece in pieces(part.text))
        elif isinstance(part, Unknown):
            yield chunk({"hologram": {"frames": 3}})
    calls = [part for part in reply if isinstance(part, Call)]
    # Only the index says which call a fragment belongs to, so the calls may take turns.
    for turn in zip_longest(*(_fragments(*each) for each in enumerate(calls))):
        yield from (chunk({"tool_calls": [fragment]}) for fragment in turn if fragment)
    yield chunk({}, "tool_calls" if has_calls(reply) else "stop")
    if request.get("stream_options", {}).get("include_usage"):
        yield head | {"created": 1, "choices": [], "usage": _usage("prompt", "completion")}
    yield "[DONE]"


def _fragments(index, call):
    opening = {"name": call.name, "arguments": ""}
    yield {"index": index, "id": call.id, "type": "function", "function": opening}
    yield from ({"index": index, "function": {"arguments": p}} for p in pieces(call.json))


def responses(reply, request):
    for number, event in enumerate(_response_events(reply)):
        yield event | {"sequence_number": number}


def _response_events(reply):
    response = {"id": _new_id("resp"), "object": "response", "created_at": 1, "model": MODEL}
    yield {
        "type": "response.created",
        "response": response | {"status": "in_progress", "output": []},
    }
    output = []
    for index, (empty, events, whole) in enumerate(_items(reply)):
        place = {"output_index": index}
        yield {"type": "response.output_item.added", "item": empty, **place}
        yield from (event | place | {"item_id": empty["id"]} for event in events)
        yield {"type": "response.output_item.done", "item": empty | whole, **place}
        output.append(empty | whole)
    ending = {"status": "completed", "output": output, "usage": _usage("input", "output")}
    yield {"type": "response.completed", "response": response | ending}


def _items(reply):
    """Each output item as it starts, its events, and the fields that it ends with."""
    for kind, parts in groupby(reply, type):
        if kind is Say:
            yield _message(list(parts))
        else:
            makers = {Think: _reasoning, Call: _function_call, Refuse: _refusal, Unknown: _unknown}
            makers[OwnTool] = _web_search
            yield from map(makers[kind], parts)


def _message(parts):
    text = "".join(part.text for part in parts)
    notes = [
        {"type": "url_citation", "start_index": start, "end_index": end}
        | {"url": part.source.url, "title": part.source.title}
        for part, start, end in cited_spans(parts)
    ]
    blank = {"type": "output_text", "text": "", "annotations": []}
    whole = blank | {"text": text, "annotations": notes}
    events = [
        {"type": "response.content_part.added", "part": blank},
        *({"type": "response.output_text.delta", "delta": piece} for piece in pieces(text)),
        *(
            {
                "type": "response.output_text.annotation.added",
                "annotation_index": i,
                "annotation": n,
            }
            for i, n in enumerate(notes)
        ),
        {"type": "response.output_text.done", "text": text},
        {"type": "response.content_part.done", "part": whole},
    ]
    return (
        {"type": "message", "id": _new_id("msg"), "role": "assistant", "content": []},
        [event | {"content_index": 0} for event in events],
        {"status": "completed", "content": [whole]},
    )


def _refusal(part):
    whole = {"type": "refusal", "refusal": part.text}
    events = [
        {"type": "response.content_part.added", "part": whole | {"refusal": ""}},
        *({"type": "response.refusal.delta", "delta": piece} for piece in pieces(part.text)),
        {"type": "response.refusal.done", "refusal": part.text},
        {"type": "response.content_part.done", "part": whole},
    ]
    return (
        {"type": "message", "id": _new_id("msg"), "role": "assistant", "content": []},
        [event | {"content_index": 0} for event in events],
        {"status": "completed", "content": [whole]},
    )


def _reasoning(part):
    summary, prefix = {"type": "summary_text", "text": part.text}, "response.reasoning_summary"
    events = [
        {"type": f"{prefix}_part.added", "part": summary | {"text": ""}},
        *({"type": f"{prefix}_text.delta", "delta": piece} for piece in pieces(part.text)),
        {"type": f"{prefix}_text.done", "text": part.text},
        {"type": f"{prefix}_part.done", "part": summary},
    ]
    return (
        {"type": "reasoning", "id": _new_id("rs"), "summary": []},
        [event | {"summary_index": 0} for event in events],
        {"summary": [summary], "encrypted_content": SIGNATURE},
    )


def _function_call(call):
    item = {"type": "function_call", "id": _new_id("fc"), "call_id": call.id, "name": call.name}
    prefix = "response.function_call_arguments"
    events = [
        *({"type": f"{prefix}.delta", "delta": piece} for piece in pieces(call.json)),
        {"type": f"{prefix}.done", "name": call.name, "arguments": call.json},
    ]
    return item | {"arguments": ""}, events, {"status": "completed", "arguments": call.json}


def _web_search(part):
    action = {"type": "search", "query": part.query, "sources": [{"type": "url", "url": FOUND}]}
    item = {"type": "web_search_call", "id": part.id, "status": "in_progress"}
    events = [{"type": "response.web_search_call.searching"}]
    return item, events, {"status": "completed", "action": action}


def _unknown(_):
    events = [{"type": "response.hologram.delta", "delta": "frame"}]
    return {"type": "hologram", "id": _new_id("holo")}, events, {"frames": 3}


def _usage(inward, outward):
    return {
        f"{inward}_tokens": INPUT_TOKENS,
        f"{inward}_tokens_details": {"cached_tokens": CACHED_TOKENS},
        f"{outward}_tokens": OUTPUT_TOKENS,
        "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
    }


def _new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"
