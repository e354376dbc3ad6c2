"""One reply of a model, in the frames of `messages-tuple`.

A token of text is cut out of its event and set into a frame that was encoded once.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

from runwire.dialects.langgraph.streaming.frames import head_of
from runwire.runs.reading.followed import EMPTY_CHUNK, parsed_calls
from runwire_protocol.cues import Block, ReplyEndCue
from runwire_protocol.values import Json, decode, encode

_GAP = "\0token\0"


class Template(NamedTuple):
    """A frame around one JSON string."""

    before: bytes
    rest: bytes


@dataclass
class Strand:
    """A reply's text, its reasoning, or the arguments of one of its calls."""

    reply: "Reply"
    kind: str
    call: Json | None = None
    """Its `name`, `id` and `index`."""
    pieces: list[bytes] = field(default_factory=list)
    """What has come of it, each as a JSON string."""

    @property
    def text(self) -> str:
        return "".join(decode(b"[%b]" % b",".join(self.pieces)))

    @cached_property
    def template(self) -> Template:
        return self.reply.template(self.reply.saying({self.kind: _GAP}))

    def newest_of_call(self) -> Json:
        """Only the first chunk has the call's name and id. Each has what can be parsed of it."""
        assert self.call is not None
        piece = self.call if len(self.pieces) == 1 else self.call | {"name": None, "id": None}
        return self.reply.chunk(parsed_calls([piece | {"args": decode(self.pieces[-1])}]))


@dataclass
class Reply:
    id: str
    namespace: str
    metadata: Json
    is_whole: bool = False
    """Its model has not streamed it, so it is sent at its end."""
    names_first: bool = False
    name: str | None = None
    is_removed: bool = False
    blocks: dict[str, Block] = field(default_factory=dict)
    strands: dict[str, Strand] = field(default_factory=dict)
    """By kind, or by the transcript's id of a call."""

    def chunk(self, fields: Json) -> Json:
        return EMPTY_CHUNK | {"id": self.id, "name": self.name} | fields

    def template(self, fields: Json) -> Template:
        before, _, rest = encode([self.chunk(fields), self.metadata]).partition(encode(_GAP))
        return Template(head_of("messages", self.namespace) + before, rest)

    def saying(self, texts: dict[str, str]) -> Json:
        """Put text and reasoning, by their kinds, where the model has had them."""
        fields: Json = {}
        content: list[Any] = []
        for kind, text in texts.items():
            if block := self.blocks.get(kind):
                content.append(block["fields"] | {block["key"]: text})
            elif kind == "text":
                fields["content"] = text
            else:
                fields["additional_kwargs"] = {"reasoning_content": text}
        if content and "content" in fields:
            content.append({"type": "text", "text": fields["content"]})
        return fields | {"content": content} if content else fields

    def whole(self) -> Json:
        """Give all that has come of it, as a message that is no chunk."""
        texts = {kind: one.text for kind, one in self.strands.items() if not one.call}
        calls = [one.call | {"args": one.text} for one in self.strands.values() if one.call]
        message = self.chunk(self.saying(texts) | parsed_calls(calls))
        del message["tool_call_chunks"], message["chunk_position"]
        return message | {"type": "ai"}

    def last(self, cue: ReplyEndCue) -> Json:
        self.name = cue["name"] or self.name
        message = self.whole() if self.is_whole else self.chunk({"chunk_position": "last"})
        self.is_whole = False  # What a guardrail releases later is added to it.
        return message | {"usage_metadata": cue["usage"], "response_metadata": cue["response"]}
