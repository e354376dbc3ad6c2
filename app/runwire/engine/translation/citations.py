"""Tying spans of an answer to their sources, and to the tool results that had those."""

import re
from collections.abc import Iterator, Sequence
from typing import Final

from runwire.engine.messages import files
from runwire.engine.record.log import Log
from runwire_protocol.marks import Citation, CitedSource, CitedSpan, Marks
from runwire_protocol.messages import Message, text_of

_SOURCE_KEYS: Final = ("url", "title", "citedText")
_URL = r"https?://(?:[^\s<>()\[\]\"'`]|\([^\s()]*\))+"
_LINK = re.compile(rf"\[(?P<label>[^\[\]\n]{{1,300}})\]\((?P<target>{_URL})\)|(?P<bare>{_URL})")


def citation_marks(log: Log, text: str, from_provider: Sequence[CitedSpan]) -> Marks:
    """Give the `citations` mark of a text, if it has any: its provider's, and its links.

    A link counts only if a tool returned its address. Any other may be made up.
    """
    found = [
        _citation(log, text, start, span, source)
        for start, span, source in from_provider
        if span in text
    ]
    known_urls = {citation.get("url") for citation in found}
    for start, span, source in _links(text):
        if source["url"] not in known_urls:
            citation = _citation(log, text, start, span, source)
            if "toolCallId" in citation:
                found.append(citation)
    found.sort(key=lambda citation: citation["start"])
    return {"citations": found} if found else {}


def _links(text: str) -> Iterator[CitedSpan]:
    if "http" not in text:  # Most replies have no link, and this is faster than the pattern.
        return
    for link in _LINK.finditer(text):
        if link["bare"]:
            url = link["bare"].rstrip(".,;:!?*_")
            yield link.start(), url, {"url": url}
        else:
            yield link.start(), link[0], {"url": link["target"], "title": link["label"]}


def _citation(log: Log, text: str, index: int, span: str, source: CitedSource) -> Citation:
    if not text.startswith(span, index):
        # The claim gate may have taken sentences out, which moves the rest.
        index = text.find(span)
    start = _utf16_length(text[:index])
    citation: Citation = {"start": start, "end": start + _utf16_length(span), "text": span}
    for key in _SOURCE_KEYS:
        if key in source:
            citation[key] = source[key]
    if result := _newest_result_with(files.with_result_texts(log), source):
        citation["toolCallId"] = result["toolCallId"]
        if cursor := log.record.calls.result_cursors.get(result["toolCallId"]):
            citation["cursor"] = cursor
    return citation


def _utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _newest_result_with(messages: Sequence[Message], source: CitedSource) -> Message | None:
    clue = source.get("url") or source.get("title") or source.get("citedText")
    if not clue:
        return None
    # An address must not be found as the start of a longer one.
    whole_clue = re.compile(rf"{re.escape(clue)}(?![\w/=-])")
    for message in messages[::-1]:
        if message["role"] == "tool" and whole_clue.search(text_of(message)):
            return message
    return None
