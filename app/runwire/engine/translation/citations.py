"""Tying spans of an answer to their sources, and to the tool results that held those."""

import re
from collections.abc import Iterator, Sequence
from typing import TypeAlias

from runwire.engine.record.log import Log
from runwire_protocol.messages import text_of
from runwire_protocol.values import Json, Message

Cited: TypeAlias = Sequence[tuple[int, str, Json]]
"""A provider's citations: where each began in its text, its span, and its source."""

_URL = r"https?://(?:[^\s<>()\[\]\"'`]|\([^\s()]*\))+"
_LINK = re.compile(rf"\[(?P<label>[^\[\]\n]{{1,300}})\]\((?P<target>{_URL})\)|(?P<bare>{_URL})")


def place(log: Log, text: str, cited: Cited) -> Json:
    """Give the `citations` mark of a text, if it has any.

    A link counts only if a tool returned its address. Any other may be made up.
    """
    found = [_mark(log, text, *citation) for citation in cited if citation[1] in text]
    if "http" in text:
        known = {citation.get("url") for citation in found}
        links = (_mark(log, text, *link) for link in _links(text) if link[2]["url"] not in known)
        found += [link for link in links if "toolCallId" in link]
    return {"citations": sorted(found, key=lambda mark: mark["start"])} if found else {}


def _links(text: str) -> Iterator[tuple[int, str, Json]]:
    for link in _LINK.finditer(text):
        if link["bare"]:
            url = link["bare"].rstrip(".,;:!?*_")
            yield link.start(), url, {"url": url}
        else:
            yield link.start(), link[0], {"url": link["target"], "title": link["label"]}


def _mark(log: Log, text: str, near: int, span: str, source: Json) -> Json:
    # The claim gate may have taken sentences out, which moves the rest.
    start = _units(text[: near if text.startswith(span, near) else text.find(span)])
    mark = {"start": start, "end": start + _units(span), "text": span, **source}
    if result := _result_with(log.view.messages, source):
        mark["toolCallId"] = result["toolCallId"]
        if cursor := log.record.calls.result_cursors.get(result["toolCallId"]):
            mark["cursor"] = cursor
    return mark


def _units(text: str) -> int:
    """Count as JavaScript does."""
    return len(text.encode("utf-16-le")) // 2


def _result_with(messages: Sequence[Message], source: Json) -> Message | None:
    clue = source.get("url") or source.get("title") or source.get("citedText")
    whole = re.compile(rf"{re.escape(clue)}(?![\w/=-])") if clue else None
    results = (message for message in reversed(messages) if message["role"] == "tool")
    return next((result for result in results if whole and whole.search(text_of(result))), None)
