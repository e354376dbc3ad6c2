"""Which of a request's messages are new. The thread's record counts, not what a client posts."""

from collections.abc import Collection, Sequence

from runwire.store.messages import Known
from runwire_protocol.marks import marks_of
from runwire_protocol.messages import Message, calls_of, message_digest, starts_turn
from runwire_protocol.view import View


class PostedMessages:
    """The messages that a client posts, set against what the thread has on record of them."""

    def __init__(self, posted: Sequence[Message], record: Sequence[Known], view: View) -> None:
        self._posted, self._record, self._view = posted, record, view
        self._digests = {message["id"]: message_digest(message) for message in posted}
        self._known = {known.id: known for known in record if known.id in self._digests}
        for known in record:
            # An edited message is stored under a new id, while the client that edited it goes on
            # posting the new text under the old id. That stands for the new message.
            old_id = known.posted_id
            has_new_text = self._digests.get(old_id or "") == known.posted_digest
            if old_id and has_new_text and not self.is_whole(old_id):
                self._known[old_id] = known

    def is_known(self, posted_id: str) -> bool:
        return posted_id in self._known or posted_id in self._view.first_seen

    def versions(self, posted_id: str) -> list[Known]:
        """Give the record of a posted message and of each edit under its id, oldest first."""
        return [known for known in self._record if posted_id in (known.id, known.posted_id)]

    def is_whole(self, posted_id: str) -> bool:
        """Tell whether a message is posted as it is on record, and not cut short or changed."""
        known = self._known.get(posted_id)
        return known is not None and self._digests[posted_id] in (known.digest, known.posted_digest)

    def is_changed(self, posted_id: str) -> bool:
        """Tell whether the thread has a message with that id, which is not the posted one."""
        had = self._view.find(posted_id)
        if posted_id not in self._known:
            return had is not None and message_digest(had) != self._digests[posted_id]
        return not self.is_whole(posted_id)

    def is_off_branch(self, posted_id: str) -> bool:
        """Tell whether a message is on record, but is not in the current transcript."""
        known = self._known.get(posted_id)
        return known is not None and known.position is None and self._view.find(known.id) is None

    def began_no_turn(self, posted_id: str) -> bool:
        """Tell whether a message is on record, and no run has taken it as its input."""
        known = self._known.get(posted_id)
        return known is not None and known.run_id is None

    def run_that_took(self, posted_id: str) -> str | None:
        known = self._known.get(posted_id)
        return known.run_id if known else None

    def first_cursor(self, posted_id: str) -> int | None:
        """Give the cursor at which a posted message entered the log, if it has."""
        known = self._known.get(posted_id)
        if known is None:
            return self._view.first_seen.get(posted_id)
        return known.first_cursor or self._view.first_seen.get(known.id)

    def last_user(self) -> Known | None:
        """Give the record of the last user message or click that is posted, if it has one."""
        for message in reversed(self._posted):
            if starts_turn(self._view.find(message["id"]) or message):
                return self._known.get(message["id"])
        return None

    def edited(self) -> Message | None:
        """Give the first user message of the current branch that is posted with other text."""
        for message in self._posted:
            known = self._known.get(message["id"])
            if known and known.role == message["role"] == "user":
                is_current = known.position is not None or known.id in self._view.first_seen
                if is_current and not self.is_whole(message["id"]):
                    return message
        return None

    def new(self, open_calls: Collection[str], imports: bool) -> list[Message]:
        """Give the messages to take: a user's, and the results of the calls in `open_calls`.

        An agent that `imports` history takes any role, but no tool call that lacks its result.
        """
        unseen = [message for message in self._posted if not self.is_known(message["id"])]
        answered = {message.get("toolCallId") for message in unseen}
        unanswered = set(open_calls)
        taken = []
        for message in unseen:
            role = message["role"]
            if role == "assistant" and imports:
                if any(marks_of(call).get("provider") for call in calls_of(message)):
                    continue  # No model would take it as a call of its own.
                calls = [call for call in calls_of(message) if call["id"] in answered]
                unanswered |= {call["id"] for call in calls}
                text_only = message.copy()
                text_only.pop("toolCalls", None)
                taken.append(text_only | {"toolCalls": calls} if calls else text_only)
            elif role == "tool" and message["toolCallId"] in unanswered:
                unanswered.remove(message["toolCallId"])
                taken.append(message)
            elif role == "user" or (imports and role in ("system", "developer")):
                taken.append(message)
        return [plain(message) for message in taken]

    def is_in_step(self, new: Sequence[Message] = ()) -> bool:
        """Tell whether the client posts exactly the stored transcript, and then `new`."""
        length = self._view.earlier + len(self._view.messages)
        old, rest = self._posted[:length], self._posted[length:]
        if len(old) < length or [m["id"] for m in rest] != [m["id"] for m in new]:
            return False
        return all(self._is_at(message["id"], position) for position, message in enumerate(old))

    def _is_at(self, posted_id: str, position: int) -> bool:
        known = self._known.get(posted_id)
        if known is None or known.id != posted_id:
            return False
        return known.position == position and known.digest == self._digests[posted_id]


def plain(message: Message) -> Message:
    """A client cannot put a message in a lane, or give a user's message marks."""
    plain = message.copy()
    plain.pop("subagentRunId", None)
    if plain["role"] == "user" and "metadata" in plain:
        plain["metadata"] = plain["metadata"].copy()
        plain["metadata"].pop("runwire", None)
    return plain
