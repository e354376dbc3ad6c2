"""Text, files and tools' outputs, between the AI SDK's form and AG-UI's."""

import base64
import contextlib
from typing import Any
from urllib.parse import unquote_to_bytes

from runwire.errors import Refusal
from runwire_protocol.files import file_name
from runwire_protocol.messages import MessageContent
from runwire_protocol.values import Json, encode, parse

_ANY_TYPE = "application/octet-stream"
_MEDIA = ("image", "audio", "video")


def content_of(parts: list[Json], with_files: bool = True) -> str | list[Json]:
    """Give a posted message's content. Other parts are the page's own, as in the SDK's server."""
    content = [
        {"type": "text", "text": part.get("text")} if part["type"] == "text" else _attachment(part)
        for part in parts
        if part["type"] == "text" or (with_files and part["type"] == "file")
    ]
    match content:
        case [{"type": "text", "text": str(text)}]:
            return text
    return content


def _attachment(part: Json) -> Json:
    url, media_type = part.get("url"), part.get("mediaType") or _ANY_TYPE
    if not isinstance(url, str) or not isinstance(media_type, str):
        raise Refusal(422, "invalid_request", "A file part needs a `url` and a `mediaType`.")
    if url.startswith("blob:"):
        raise Refusal(422, "invalid_request", "Only the page can read a blob. Send a data URL.")
    source = {"type": "url", "value": url, "mimeType": media_type}
    if url.startswith("data:"):
        header, _, data = url.partition(",")
        if not header.endswith(";base64"):
            data = base64.b64encode(unquote_to_bytes(data)).decode()
        source |= {"type": "data", "value": data}
    kind = media_type.partition("/")[0]
    attachment: Json = {"type": kind if kind in _MEDIA else "document", "source": source}
    if part.get("filename"):
        attachment["metadata"] = {"filename": part["filename"]}
    return attachment


def parts_in(content: MessageContent | None) -> list[Json]:
    """Give stored content as text and file parts."""
    if not isinstance(content, list):
        return [{"type": "text", "text": content or ""}]
    parts = [
        {"type": "text", "text": part["text"]} if part["type"] == "text" else file_part(part)
        for part in content
    ]
    return [part for part in parts if part]


def file_part(attachment: Json) -> Json | None:
    """A file that only a model's provider holds has no URL, and so no part."""
    source = attachment["source"]
    if source["type"] not in ("data", "url"):
        return None
    is_media = attachment["type"] in _MEDIA
    media_type = source.get("mimeType") or (f"{attachment['type']}/*" if is_media else _ANY_TYPE)
    url = source["value"]
    if source["type"] == "data" and not url.startswith("data:"):
        url = f"data:{media_type};base64,{url}"
    part = {"type": "file", "mediaType": media_type, "url": url}
    if name := file_name(attachment):
        part["filename"] = name
    return part


def output_in(content: MessageContent | None) -> Any:
    """LangChain stores the object or list that a tool returns as JSON text."""
    if isinstance(content, list):
        return parts_in(content)
    if isinstance(content, str) and content.startswith(("{", "[")):
        with contextlib.suppress(ValueError):
            return parse(content)
    return content


def text_of_output(output: Any) -> str:
    return output if isinstance(output, str) else encode(output).decode()
