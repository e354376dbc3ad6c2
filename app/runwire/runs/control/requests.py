"""A request to run an agent, whatever its dialect, and the ticket that it is given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Self

from runwire.runs.control.digests import digest_of, has_long_text
from runwire_protocol.cues import Streaming
from runwire_protocol.directions import Breakpoints
from runwire_protocol.frontend import Frontend
from runwire_protocol.messages import Message
from runwire_protocol.values import Json, digest


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    """What admission needs of any request. A dialect's subclass adds what only it reads."""

    thread_id: str
    run_id: str
    """The client chooses it. A request with an id that the thread knows is a repeat."""
    messages: Sequence[Message] = ()
    """As much of the transcript as the client sends, in the stored form, with any new messages."""
    state: Json = field(default_factory=dict)
    resume: Sequence[Json] = ()
    """Its decisions, in the dialect's own form. Admission only takes their digest."""
    frontend: Frontend = field(default_factory=Frontend)
    """What the client brings for the graph: its tools and context."""
    thread_metadata: Json = field(default_factory=dict)
    """The thread's first metadata, if the request creates it."""
    context: Json = field(default_factory=dict)
    """The run's context, in a dialect that does not have it among the frontend's props."""
    configurable: Json = field(default_factory=dict)
    """More of that context, which the graph's schema need not declare."""
    assistant_id: str | None = None
    """In a dialect that runs assistants, the id of a saved one, or else the agent's name."""
    breakpoints: Breakpoints | None = None
    stream: Streaming | None = None
    """What it asks to have streamed, in LangGraph's dialect."""
    cursor: int | None = None
    """The last event that the client has had, if it repeats the request after being cut off."""
    state_cursor: int | None = None
    """The cursor as of which the client was sent the state that it posts, if it says."""
    rejoin: bool = False
    """The client knows that the request was taken, so it must not bring back a deleted thread."""
    needs_thread: bool = False
    """It must not create its thread."""
    delay_seconds: float = 0
    """How long its run stays out of the thread's queue."""
    deciding: str | None = None
    """If all that it does is to decide, an interrupt for which a policy may let the caller in."""
    config: Json = field(default_factory=dict)
    """The run's `tags`, `metadata` and `recursion_limit`, from `run_configs.checked`."""
    note: Json | None = None
    """What is kept with the run for clients to read back. Handlers may stamp its `metadata`."""
    content_digests: Mapping[str, str] = field(default_factory=dict)
    """By message id, those that were worked out before the thread was locked."""

    @property
    def graph_input(self) -> object:
        """What a project's handlers are shown as the run's input."""
        return {**self.state, "messages": self.messages}

    @property
    def handler_fields(self) -> Json:
        """What else they are told of the run."""
        return {}

    async def with_digests(self) -> Self:
        """Hash the large contents of the last user message and of those that no reply follows."""
        found: dict[str, str] = {}
        is_unanswered, has_had_user = True, False
        for message in reversed(self.messages):
            is_unanswered &= message["role"] != "assistant"
            is_last_user = message["role"] == "user" and not has_had_user
            has_had_user |= is_last_user
            if (is_unanswered or is_last_user) and has_long_text(message.get("content")):
                found[message["id"]] = await digest_of(message["content"])
        return replace(self, content_digests=found) if found else self

    def _digest_of_content(self, message: Message) -> str:
        return self.content_digests.get(message["id"]) or digest(message.get("content"))

    def fingerprint(self, taken: Sequence[Message]) -> Json:
        """Sum up what the request asks for, given the messages that the thread takes from it.

        Other history is left out, since a client may have more of it when it tries again.
        """
        last_user = [message for message in self.messages if message["role"] == "user"][-1:]
        return {
            "messages": {m["id"]: self._digest_of_content(m) for m in [*last_user, *taken]},
            "resume": digest(self.resume),
            "state": {key: digest(value) for key, value in self.state.items()},
        }

    def matches(self, fingerprint: Json) -> bool:
        """Tell whether it has the decisions and messages of the request with that fingerprint."""
        if not fingerprint or not self.has_decisions_of(fingerprint):
            return False
        posted = {message["id"]: message for message in self.messages}
        asked = fingerprint["messages"].items()
        return all(
            key in posted and self._digest_of_content(posted[key]) == value for key, value in asked
        )

    def has_decisions_of(self, fingerprint: Json) -> bool:
        return fingerprint.get("resume") == digest(self.resume)

    def state_keys_as_in(self, fingerprint: Json) -> set[str]:
        """Give the keys that have the same value as in the request with that fingerprint."""
        digests = fingerprint.get("state", {})
        return {key for key, value in self.state.items() if digests.get(key) == digest(value)}


@dataclass(frozen=True, kw_only=True)
class Ticket:
    """Which of a thread's events answer a request."""

    thread_id: str
    created_at: datetime
    """The thread's, which tells it from an earlier or later thread with the same id."""
    head: int
    """The thread's cursor when the request was taken."""
    posted_id: str
    """The `run_id` that the client chose."""
    run_id: str | None
    """The request's own run, if that is `posted_id`. Otherwise the run that it joins, if any."""
    is_repeat: bool = True
    starts_next: bool = False
    """Its run is active and has yet to start, so the event after `head` should start it."""
    in_step: bool = False
    """The client has the transcript as it was at `head`, and then what its run brings."""
    brought: Sequence[Message] | None = None
    """The new messages of its run. It is `None` for a reader who only asks for a run's events."""
