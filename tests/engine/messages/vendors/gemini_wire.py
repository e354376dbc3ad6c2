"""Gemini's `streamGenerateContent`."""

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
    cited_spans,
    pieces,
)

MODEL = "gemini-3-mock"


def generate_content(reply, request):
    """A call comes whole, and every chunk has the usage so far."""
    parts = [each for part in reply for each in _parts(part)]
    if any(isinstance(part, Think) for part in reply):
        # The signature is not on the thought, but on the first call or else the last part.
        signed = next((part for part in parts if "functionCall" in part), parts[-1])
        signed["thoughtSignature"] = SIGNATURE
    for number, part in enumerate(parts, 1):
        candidate = {"index": 0, "content": {"role": "model", "parts": [part]}}
        if number == len(parts):
            candidate |= {"finishReason": "STOP", **_grounding(reply)}
        usage = _usage(OUTPUT_TOKENS * number // len(parts))
        yield {"candidates": [candidate], "usageMetadata": usage, "modelVersion": MODEL}


def _parts(part):
    match part:
        case Think(text):
            return [{"text": piece, "thought": True} for piece in pieces(text)]
        case Say(text):
            return [{"text": piece} for piece in pieces(text)]
        case Call():
            return [{"functionCall": {"id": part.id, "name": part.name, "args": part.arguments}}]
        case OwnTool(query):
            return [
                {"executableCode": {"language": "PYTHON", "code": query}},
                {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": FOUND}},
            ]
    return [{"hologram": {"frames": 3}}]


def _grounding(reply):
    """Segments are measured in bytes, and a zero is left out."""
    spans = list(cited_spans(reply, lambda text: len(text.encode())))
    chunks = [{"web": {"uri": part.source.url, "title": part.source.title}} for part, *_ in spans]
    supports = [
        {
            "segment": {"endIndex": end, "text": part.text}
            | ({"startIndex": start} if start else {}),
            "groundingChunkIndices": [index],
        }
        for index, (part, start, end) in enumerate(spans)
    ]
    grounding = {"groundingChunks": chunks, "groundingSupports": supports}
    return {"groundingMetadata": grounding} if spans else {}


def _usage(output_tokens):
    return {
        "promptTokenCount": INPUT_TOKENS,
        "cachedContentTokenCount": CACHED_TOKENS,
        "candidatesTokenCount": output_tokens,
        "totalTokenCount": INPUT_TOKENS + output_tokens,
    }
