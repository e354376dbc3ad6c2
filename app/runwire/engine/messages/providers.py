"""The one module that knows the shapes of providers' messages.

LangChain's standard content blocks do most of the work. A block of a kind that is not asked for
here, or that LangChain cannot translate, is skipped.
"""

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal

from langchain_core.messages import AIMessage, BaseMessage, UsageMetadata

from runwire_protocol.files import file_name
from runwire_protocol.marks import CitedSpan
from runwire_protocol.values import Json, clean, to_json

logger = logging.getLogger(__name__)

PieceKind = Literal["text", "reasoning"]

_SHOWN_AS: dict[str, PieceKind] = {"text": "text", "refusal": "text", "reasoning": "reasoning"}
_KINDS: dict[str, PieceKind] = {"text": "text", "reasoning": "reasoning", "thinking": "reasoning"}
_FACTS = ("finish_reason", "stop_reason", "model", "model_name", "model_provider")
# LangChain has blocks where AG-UI has parts, and names their types and sources differently.
_PART_TYPES = {"image": "image", "audio": "audio", "video": "video", "file": "document"}
_BLOCK_TYPES = {part: block for block, part in _PART_TYPES.items()}
_SOURCE_FIELDS = {"data": "base64", "url": "url", "file": "file_id"}


def blocks(message: BaseMessage) -> list[Any]:
    try:
        # Some translators change the blocks, which must go back to the provider as they came.
        return list(message.model_copy(update={"content": _copied(message)}).content_blocks)
    except Exception:
        logger.debug("LangChain could not translate a message's blocks.", exc_info=True)
        return [{"type": "text", "text": str(message.text)}]


def _copied(message: BaseMessage) -> Any:
    if isinstance(message.content, str):
        return message.content
    return [dict(block) if isinstance(block, dict) else block for block in message.content]


def pieces(message: AIMessage) -> list[tuple[PieceKind, str]]:
    """Give the reasoning and the text of a chunk or a whole message, in order.

    They are not yet `clean`, since a piece may end in the first half of an emoji.
    """
    if isinstance(message.content, str) and not message.additional_kwargs:
        # Most tokens are such a plain string, and asking for its blocks would be slow.
        return [("text", message.content)] if message.content else []
    found = []
    for block in blocks(message):
        block_type = block.get("type")
        if block_type in _SHOWN_AS and _is_text(block.get(block_type)):
            found.append((_SHOWN_AS[block_type], block[block_type]))
    # Servers that imitate OpenAI send reasoning here, where OpenAI's translator does not look.
    thought = message.additional_kwargs.get("reasoning_content")
    if _is_text(thought) and all(kind != "reasoning" for kind, _ in found):
        found.insert(0, ("reasoning", str(thought)))
    return found


def text_blocks(message: AIMessage) -> Iterator[tuple[PieceKind, str, Json]]:
    """Yield the kind of each block of text or reasoning, its text's key, and its type and index."""
    for block in message.content:
        if isinstance(block, dict) and isinstance(key := block.get("type"), str) and key in _KINDS:
            fields = {name: block[name] for name in ("type", "index") if name in block}
            yield _KINDS[key], key, to_json(fields)


def plain_facts(message: AIMessage) -> Json:
    """Give the part of a reply's `response_metadata` that cannot hold any of its text."""
    given = message.response_metadata
    return {key: clean(given[key]) for key in _FACTS if isinstance(given.get(key), str)}


def _is_text(value: object) -> bool:
    return isinstance(value, str) and value != ""


def citations(message: AIMessage) -> Iterator[CitedSpan]:
    """Yield the citations that a provider has attached to a reply's text."""
    if isinstance(message.content, str):
        return
    offset = 0
    for block in blocks(message):
        text = block.get("text")
        if block.get("type") != "text" or not _is_text(text):
            continue
        for note in block.get("annotations") or ():
            if note.get("type") == "citation":
                start, span, source = _citation(text, note)
                yield offset + start, clean(span), to_json(source)
        offset += len(text)


def _citation(text: str, note: Json) -> tuple[int, str, Json]:
    extras, quote = note.get("extras") or {}, note.get("cited_text")
    start = note.get("start_index") or 0
    span = text[start : note.get("end_index")]
    if "google_ai_metadata" in extras and quote:
        # Gemini counts in bytes, and what it quotes is the answer, not the source.
        start, span, quote = max(text.find(quote), 0), quote, None
    url = note.get("url") or extras.get("source")
    source = {"url": url, "title": note.get("title"), "citedText": quote}
    return start, span, {key: value for key, value in source.items() if _is_text(value)}


def media(message: BaseMessage) -> list[Json]:
    """Give a message's images, audio, video and documents as AG-UI parts."""
    if isinstance(message.content, str):
        return []
    return [part for block in blocks(message) if (part := part_for(block))]


def part_for(block: Json) -> Json | None:
    if "mimeType" in block or "fileId" in block:
        block = _from_javascript(block)
    kind = next((kind for kind, field in _SOURCE_FIELDS.items() if block.get(field)), None)
    if kind is None or block.get("type") not in _PART_TYPES:
        return None
    source = {"type": kind, "value": clean(str(block[_SOURCE_FIELDS[kind]]))}
    if kind == "data" or block.get("mime_type"):
        source["mimeType"] = clean(block.get("mime_type") or "application/octet-stream")
    name = block.get("filename") or (block.get("extras") or {}).get("filename")
    part: Json = {"type": _PART_TYPES[block["type"]], "source": source}
    if name:
        part["metadata"] = {"filename": to_json(name)}
    return part


def _from_javascript(block: Json) -> Json:
    """LangChain for JavaScript, which pages use, has other names for an attachment's fields."""
    about = block["metadata"] if isinstance(block.get("metadata"), dict) else {}
    renamed = {
        "base64": block.get("data"),
        "mime_type": block.get("mimeType"),
        "file_id": block.get("fileId"),
        "filename": about.get("filename") or about.get("name"),
    }
    return {key: value for key, value in renamed.items() if isinstance(value, str)} | block


def block_for(part: Json) -> Json:
    """Give an AG-UI content part as a block that every provider's package takes."""
    if part["type"] == "text":
        return {"type": "text", "text": part["text"]}
    source = part["source"]
    block = {"type": _BLOCK_TYPES[part["type"]], _SOURCE_FIELDS[source["type"]]: source["value"]}
    if "mimeType" in source:
        block["mime_type"] = source["mimeType"]
    if part["type"] == "document" and (name := file_name(part)):
        block["extras"] = {"filename": name, "title": name}  # For OpenAI, and for Anthropic.
    return block


def usage_of(whole: AIMessage, reports: Sequence[UsageMetadata]) -> UsageMetadata | None:
    """Give a model call's usage, from the whole reply and the reports in its chunks.

    LangChain adds the reports up, which is wrong where a provider sends running totals. Those are
    known by the prompt's tokens, which each of them repeats, and then the last one is the usage.
    """
    if len(reports) > 1 and reports[-1].get("input_tokens"):
        prompts = {report.get("input_tokens") for report in reports}
        if len(prompts) == 1:
            return reports[-1]
    return whole.usage_metadata


def bound_tools(invocation: Mapping[str, Any]) -> set[str]:
    """Give the names of the tools that a model call offers."""
    specs: list[object] = []
    for tool in invocation.get("tools") or ():
        if isinstance(tool, Mapping):
            # Gemini groups its tools, OpenAI wraps each, and Anthropic gives each as it is.
            specs += tool.get("function_declarations") or [tool.get("function", tool)]
    return {spec["name"] for spec in specs if isinstance(spec, Mapping) and "name" in spec}
