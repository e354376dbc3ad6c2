"""Marks: what Runwire adds to AG-UI's messages, tool calls and events, in `metadata.runwire`.

A client copies an event's `metadata` onto the message or call that the event is about, key by key.
So the marks of a later event replace all those of an earlier one.
"""

from typing import Literal, NotRequired, TypeAlias, TypedDict, Unpack, cast

from runwire_protocol.acks import ErrorInfo
from runwire_protocol.interrupts.body import InterruptBody
from runwire_protocol.values import Json

ReplyPhase = Literal["preamble", "final"]
CutReason = Literal["length", "content_filter", "refusal", "error", "invalid"]
"""Only a tool call can be `invalid`: it has no name, or its arguments are no JSON object."""


class CitedSource(TypedDict, total=False):
    url: str
    title: str
    citedText: str


CitedSpan: TypeAlias = tuple[int, str, CitedSource]
"""A citation before it is a mark: where it starts in a model's text, its words, and its source."""


class Citation(CitedSource):
    """A span of a reply, and where it comes from."""

    start: int
    """Like `end`, it is in UTF-16 units, by which JavaScript indexes a string."""
    end: int
    text: str
    toolCallId: NotRequired[str]
    """The call whose result has the source."""
    cursor: NotRequired[int]
    """Where that result is in the log."""


class Marks(TypedDict, total=False):
    # On a reply.
    phase: ReplyPhase
    """A reply that also calls tools is a `preamble`. A tool's result that answers is `final`."""
    aside: bool
    """It is a branch's, or that of a model inside a tool, and so not the turn's answer."""
    stopped: bool
    """A stop or a failure cut it short."""
    cut: CutReason
    """Why its provider ended it early. On a tool call, why that will not run."""
    citations: list[Citation]

    # On a user's message.
    fromGraph: bool
    """The graph has put it into the conversation, so it starts no turn."""
    replaces: str
    """A client posts it as an edit of the message with this id. The thread does not keep it."""

    # On a tool call, and on its result.
    label: str
    partial: bool
    """Its arguments broke off or cannot be used, and it will not run."""
    status: Literal["succeeded", "failed"]
    provider: bool
    """The model's provider ran the tool on its own side."""

    # On the end of a lane, and of a run.
    usage: list[Json]
    error: ErrorInfo
    """The run did not fail, but leaves the turn as failed as it found it."""
    restated: bool
    """The Python client has made this `RUN_ERROR` from a restatement's `error` mark."""
    interrupts: list[InterruptBody]
    """The open interrupts, if the run ends in the form of `old_interrupts`."""

    # On anything.
    truncated: bool
    """It was shortened to fit a frame."""


Metadata = TypedDict("Metadata", {"runwire": Marks, "@ag-ui/client": Json}, total=False)


class Marked(TypedDict):
    """A message, a tool call or an event."""

    metadata: NotRequired[Metadata]


def marks(**values: Unpack[Marks]) -> Metadata:
    """Make the `metadata` that carries these marks."""
    return {"runwire": values}


def own_in(metadata: object) -> Json:
    """Give a client's or a graph's metadata without the keys that AG-UI and Runwire reserve."""
    if not isinstance(metadata, dict):
        return {}
    reserved = ("runwire", "ag-ui", "@ag-ui/client")
    return {key: value for key, value in metadata.items() if key not in reserved}


def with_own(own: Json, metadata: Metadata) -> Metadata:
    """Add the metadata that a graph has given a message, whose keys Runwire does not define."""
    return cast(Metadata, {**metadata, **own})


def ending_marks(has_calls: bool, cut: CutReason | None) -> Marks:
    """Give the marks of a reply that has ended. One that was cut is never `final`."""
    if cut is None:
        return {"phase": "preamble" if has_calls else "final"}
    return {"phase": "preamble", "cut": cut} if has_calls else {"cut": cut}


def marks_of(holder: Marked) -> Marks:
    return holder.get("metadata", {}).get("runwire", {})
