"""A model's reply as a list of parts, in no vendor's format."""

import json
from dataclasses import dataclass

INPUT_TOKENS, CACHED_TOKENS, OUTPUT_TOKENS = 30, 10, 12
"""What every reply costs. The cached tokens are among the input tokens."""
FOUND = "https://found.example/page"
SIGNATURE = "c2lnbmVkIGJ5IHRoZSB2ZW5kb3I="


def pieces(text, size=5):
    return [text[start : start + size] for start in range(0, len(text), size)]


@dataclass
class Source:
    url: str
    title: str
    quote: str


@dataclass
class Say:
    text: str
    source: Source | None = None


@dataclass
class Think:
    """Reasoning, which the vendor signs with `SIGNATURE`."""

    text: str


@dataclass
class Call:
    id: str
    name: str
    arguments: dict

    @property
    def json(self):
        return json.dumps(self.arguments, ensure_ascii=False)


@dataclass
class Refuse:
    """OpenAI sends a refusal apart from the text."""

    text: str


@dataclass
class OwnTool:
    """A tool that the vendor runs: a web search, or with Gemini code. Its output is `FOUND`."""

    query: str
    id: str = "srvtoolu_1"


@dataclass
class Error:
    """In place of a reply, an HTTP error with these fields."""

    status: int
    fields: dict


class Unknown:
    """A kind of block that the vendor will add next year."""


def has_calls(reply):
    return any(isinstance(part, Call) for part in reply)


def cited_spans(parts, length=len):
    """Each source with the start and end of its text, counted by `length`."""
    start = 0
    for part in parts:
        if isinstance(part, Say):
            end = start + length(part.text)
            if part.source:
                yield part, start, end
            start = end
