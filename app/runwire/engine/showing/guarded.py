"""What a graph's message may say, by what the thread's transcript says.

Checkpoints keep the text that a guardrail has taken back, and have the text that it still holds.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property

from runwire.engine.messages import convert
from runwire.engine.record.drafts import words_key
from runwire.engine.showing.forms import Said, saying
from runwire.store.taken_back import TakenBack
from runwire_protocol.messages import Message, calls_of, text_of
from runwire_protocol.values import Json


class Guarded:
    def __init__(
        self,
        taken_back: Sequence[TakenBack] = (),
        transcript: Sequence[Message] = (),
        shown_ids: Mapping[str, str] | None = None,
    ) -> None:
        """`transcript` has every branch's messages. Those that were changed have their files."""
        self._taken_ids = {one.message_id for one in taken_back}
        self._taken_texts = {one.text_key: one.message_id for one in taken_back if one.text_key}
        self._messages = [m for m in transcript if m["role"] not in ("activity", "reasoning")]
        self._by_id = {message["id"]: message for message in self._messages}
        self._shown_ids = shown_ids or {}

    @property
    def has_taken_back(self) -> bool:
        return bool(self._taken_ids)

    def message(self, said: Said, must_be_shown: bool) -> Json | None:
        """Give its fields as they may be seen, or `None` if the message may not.

        If it `must_be_shown`, it may say only what the transcript has shown.
        """
        if not must_be_shown and not self._taken_ids:
            return said.fields
        shown = self._by_id.get(self._shown_ids.get(said.id, said.id)) or self._by_call(said)
        if shown and shown["role"] == said.role:
            if shown["id"] in self._taken_ids:
                return said.fields if _says_same(said, shown) else saying(said, shown)
            may_differ = must_be_shown and said.role == "assistant"
            return (
                saying(said, shown) if may_differ and said.text != text_of(shown) else said.fields
            )
        if said.id in self._taken_ids:
            return None
        key = words_key(said.text)
        if key in self._shown_texts:
            return said.fields
        if key in self._taken_texts:
            shown = self._by_id.get(self._taken_texts[key])
            return saying(said, shown) if shown else None
        return None if must_be_shown else said.fields

    def text(self, text: str) -> str:
        """A key of the state may hold a copy of a text that was taken back."""
        if not self._taken_texts:
            return text
        key = words_key(text)
        if key not in self._taken_texts or key in self._shown_texts:
            return text
        shown = self._by_id.get(self._taken_texts[key])
        return text_of(shown) if shown else ""

    def _by_call(self, said: Said) -> Message | None:
        return self._callers.get((said.role, said.call_id)) if said.call_id else None

    @cached_property
    def _callers(self) -> dict[tuple[str, str], Message]:
        """Some models use one id for many calls, which then tells nothing."""
        pairs = [
            ((message["role"], convert.graph_call_id(call_id)), message)
            for message in self._messages
            for call_id in (message.get("toolCallId"), *(call["id"] for call in calls_of(message)))
            if call_id
        ]
        counts = Counter(key for key, _ in pairs)
        return {key: message for key, message in pairs if counts[key] == 1}

    @cached_property
    def _shown_texts(self) -> set[str]:
        return {words_key(text_of(message)) for message in self._messages} - {""}


def _says_same(said: Said, shown: Message) -> bool:
    if said.role != "assistant":  # Its attachments may be what has gone.
        return bool(said.fields["content"] == shown.get("content"))
    calls = [(call.get("name"), call.get("args")) for call in said.calls]
    theirs = [(call["function"]["name"], convert.arguments_of(call)) for call in calls_of(shown)]
    return said.text == text_of(shown) and calls == theirs
