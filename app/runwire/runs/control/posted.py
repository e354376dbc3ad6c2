"""What in a POST is new. The server's history is the record, and a client's is only a claim."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Self

from ag_ui.core import RunAgentInput
from pydantic import BaseModel

from runwire.errors import Refusal
from runwire.store.messages import Known
from runwire_protocol import legacy
from runwire_protocol.frames import check_id
from runwire_protocol.frontend import Frontend
from runwire_protocol.messages import calls_of, message_digest
from runwire_protocol.values import Json, Message, digest
from runwire_protocol.view import View


def known_fields(value: Any) -> Any:
    """Give a model as JSON without unknown fields, on which other clients would warn."""
    if isinstance(value, list):
        return [known_fields(item) for item in value]
    if not isinstance(value, BaseModel):
        return value
    return {
        field.alias or name: known_fields(getattr(value, name))
        for name, field in type(value).model_fields.items()
        if getattr(value, name) is not None
    }


@dataclass(frozen=True)
class Post:
    thread_id: str
    run_id: str
    messages: list[Message]
    state: Json
    resume: list[Json]
    frontend: Frontend
    """What the client brings for the graph: its tools and context."""
    state_cursor: int | None = None
    """The cursor as of which the client was sent the state that it posts, if it says."""

    @classmethod
    def of(cls, given: RunAgentInput, state_cursor: int | None = None) -> Self:
        messages = {m.id: known_fields(m) for m in given.messages if m.role != "activity"}
        resume = known_fields(given.resume or [])
        ids = [given.thread_id, given.run_id, *messages, *(e["interruptId"] for e in resume)]
        try:
            for one in ids:
                check_id(one)
        except ValueError as error:
            raise Refusal(422, "invalid_id", f"Not a valid id: {error}.") from None
        if not isinstance(given.state, dict | None):
            raise Refusal(422, "invalid_state", "`state` must be an object.")
        props = given.forwarded_props if isinstance(given.forwarded_props, dict) else {}
        frontend = Frontend()
        if given.tools:
            frontend["tools"] = known_fields(given.tools)
        if given.context:
            frontend["context"] = known_fields(given.context)
        if props:
            frontend["forwardedProps"] = props
        resume = resume or legacy.resume_in(props)
        state = given.state or {}
        return cls(
            given.thread_id,
            given.run_id,
            [*messages.values()],
            state,
            resume,
            frontend,
            state_cursor,
        )

    def fingerprint(self, taken: Sequence[Message]) -> Json:
        """Sum up what the post asks for. History that a retry has picked up since is left out."""
        last_user = [message for message in self.messages if message["role"] == "user"][-1:]
        return {
            "messages": {m["id"]: digest(m.get("content")) for m in [*last_user, *taken]},
            "resume": digest(self.resume),
            "state": {key: digest(value) for key, value in self.state.items()},
        }

    def matches(self, fingerprint: Json) -> bool:
        if not fingerprint or fingerprint["resume"] != digest(self.resume):
            return False
        content = {message["id"]: message.get("content") for message in self.messages}
        asked = fingerprint["messages"].items()
        return all(key in content and digest(content[key]) == value for key, value in asked)


class History:
    """A post's messages, set against the thread's record."""

    def __init__(self, post: Post, record: Sequence[Known]) -> None:
        self._posted = post.messages
        self._digests = {message["id"]: message_digest(message) for message in post.messages}
        self.known = {known.id: known for known in record if known.id in self._digests}
        for known in record:
            # A client that edited a message still holds the new text under the old id.
            if self._digests.get(known.posted_id or "") == known.posted_digest and (
                known.posted_id and not self.is_whole(known.posted_id)
            ):
                self.known[known.posted_id] = known

    def is_whole(self, posted_id: str) -> bool:
        """Tell whether a message is posted as it is on record."""
        known = self.known.get(posted_id)
        return known is not None and self._digests[posted_id] in (known.digest, known.posted_digest)

    def edited(self, in_log: Collection[str]) -> Message | None:
        """Give the first user message of the current branch that is posted with other text."""
        for message in self._posted:
            known = self.known.get(message["id"])
            if known and known.role == message["role"] == "user":
                is_current = known.position is not None or known.id in in_log
                if is_current and not self.is_whole(message["id"]):
                    return message
        return None

    def last_user(self) -> Known | None:
        users = (m["id"] for m in reversed(self._posted) if m["role"] == "user")
        return self.known.get(next(users, ""))

    def first_cursor(self, posted_id: str, view: View) -> int | None:
        """Give the cursor at which a posted message entered the log, if it has."""
        known = self.known.get(posted_id)
        return (known and known.first_cursor) or view.first_seen.get(
            known.id if known else posted_id
        )

    def new(self, in_log: Collection[str], pending: set[str], imports: bool) -> list[Message]:
        """Give the messages to take: users', results of `pending` calls, and any if `imports`."""
        unseen = [m for m in self._posted if m["id"] not in self.known and m["id"] not in in_log]
        answered = {message.get("toolCallId") for message in unseen}
        taken, pending = [], set(pending)
        for message in unseen:
            role = message["role"]
            if role == "assistant" and imports:
                calls = [call for call in calls_of(message) if call["id"] in answered]
                pending |= {call["id"] for call in calls}
                taken.append(
                    _without(message, "toolCalls") | ({"toolCalls": calls} if calls else {})
                )
            elif role == "tool" and message["toolCallId"] in pending:
                pending.remove(message["toolCallId"])
                taken.append(message)
            elif role == "user" or (imports and role in ("system", "developer")):
                taken.append(message)
        return [_without(message, "subagentRunId") for message in taken]

    def is_in_step(self, transcript_length: int, new: Sequence[Message]) -> bool:
        """Tell whether the client holds exactly the stored transcript, and then `new`."""
        old, rest = self._posted[:transcript_length], self._posted[transcript_length:]
        return (
            len(old) == transcript_length
            and [m["id"] for m in rest] == [m["id"] for m in new]
            and all(
                (known := self.known.get(m["id"]))
                and (known.id, known.position, known.digest) == (m["id"], i, self._digests[m["id"]])
                for i, m in enumerate(old)
            )
        )


def _without(message: Message, key: str) -> Message:
    return {name: value for name, value in message.items() if name != key}
