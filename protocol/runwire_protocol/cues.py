"""Cues: what a run tells the readers of LangGraph's stream, that AG-UI's events do not say.

Each is the `event` of a `RAW` event, and only a run whose spec has `stream` logs any. A cue holds
no text and no state, so a guardrail has nothing to take out of it.
"""

from typing import Literal, NotRequired, TypeAlias, TypedDict

from runwire_protocol.values import Json


class Streaming(TypedDict):
    """What a client of LangGraph's SDK has asked to have streamed."""

    modes: list[str]
    subgraphs: bool


class Block(TypedDict):
    """The content block in which a model streams its text or its reasoning."""

    key: str
    """That of the text."""
    fields: Json


class ReplyCue(TypedDict):
    """It comes before the first event of a model's reply."""

    kind: Literal["reply"]
    id: str
    namespace: str
    metadata: Json
    is_whole: bool
    """The model has not streamed it."""


class BlockCue(TypedDict):
    kind: Literal["block"]
    id: str
    of: str
    """`text` or `reasoning`."""
    block: Block


class NamesFirstCue(TypedDict):
    """The model names a call in a chunk of its own, before any of its arguments."""

    kind: Literal["names_first"]
    id: str


class ReplyEndCue(TypedDict):
    kind: Literal["replied"]
    id: str
    name: str | None
    usage: Json | None
    response: Json


class UnusedCue(TypedDict):
    """The next snapshot lacks these replies, though the graph has not taken them back."""

    kind: Literal["unused"]
    ids: list[str]


class TaskCue(TypedDict):
    """It comes right after a task's writes."""

    kind: Literal["task"]
    namespace: str
    id: str
    is_cached: NotRequired[bool]
    messages: NotRequired[list[str]]
    """The ids of those that it has returned, and that were not streamed or given to it."""
    metadata: NotRequired[Json]


class StepCue(TypedDict):
    """A graph stands at a checkpoint. The root graph says so only as a pass begins."""

    kind: Literal["step"]
    namespace: str
    checkpoint: str
    resumes: bool
    """The graph goes on from a checkpoint that it has read, and so tells its values again."""
    keys: NotRequired[str | list[str]]
    """The channel, or the channels, that it streams. Its first cue has them."""


class Written(TypedDict):
    """The `rawEvent` of a `CUSTOM` event that was given to the stream writer."""

    namespace: str
    name: NotRequired[object]
    """What was written is an object of this `name` and the event's `value`."""


ModelCue: TypeAlias = ReplyCue | BlockCue | NamesFirstCue | ReplyEndCue | UnusedCue
Cue: TypeAlias = ModelCue | TaskCue | StepCue
