"""Sorting the messages of a client that sends back what it was shown. It does no I/O.

Invariant: a client that may not forge gives the graph only a user's messages, and the results of
calls that were left to it. Whatever else it sends is the thread's own, and is not given again.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from runwire.engine.messages.convert import arguments_of, graph_call_id
from runwire.engine.messages.exact import ExactMessage
from runwire.errors import Refusal
from runwire_protocol.messages import Message, calls_of, text_of
from runwire_protocol.values import Json


@dataclass(frozen=True, kw_only=True)
class Had:
    """What a thread has of a request's messages."""

    on_record: Collection[str] = ()
    """The ids of those that the thread has ever taken or shown, on any branch."""
    unchanged: Collection[str] = ()
    """The ids of those among them that say what the record says."""
    history: Mapping[str, Message] = field(default_factory=dict)
    """By id, the messages of the graph's state, as this client is shown them."""
    open_calls: Collection[str] = ()
    """The transcript's ids of the calls that wait for a client's result."""
    calls: Collection[str] = ()
    """The graph's ids of all the calls that are known to be the thread's."""


@dataclass
class Sorted:
    new: list[Message] = field(default_factory=list)
    """They enter the transcript."""
    exact: dict[str, Json] = field(default_factory=dict)
    """By id, what the graph is given for those of them that say more than the transcript can."""
    replacing: list[Json] = field(default_factory=list)
    """The graph is given these first. They replace or remove messages that it has."""
    old_ids: list[str] = field(default_factory=list)
    """The ids of those that bring nothing."""


def forged(message_id: str | None = None) -> Refusal:
    named = f"Message {message_id[:80]!r}" if message_id else "A message"
    message = (
        f"{named} is not a user's text or attachment, and the thread has no "
        "such message. A signed-in client can send others only with `Agent(import_messages=True)`."
    )
    return Refusal(403, "forbidden", message)


def _id_taken() -> Refusal:
    return Refusal(409, "message_exists", "The thread has had another message with that id.")


def sort_messages(given: Sequence[ExactMessage], had: Had, may_forge: bool) -> Sorted:
    result = Sorted()
    open_calls = {graph_call_id(call_id): call_id for call_id in had.open_calls}
    # What follows a removal may be there to put back what that takes out.
    has_removal = False
    for message in given:
        shown = message.shown
        if shown and _is_echo(shown, had, may_forge):
            result.old_ids.append(message.id)
            result.replacing += [message.stored] if has_removal else []
        elif shown is None or message.id in had.history:
            if not may_forge and not _edits_users_message(message, had):
                raise forged(message.id)
            has_removal |= shown is None
            result.replacing.append(message.stored)
        elif message.id in had.on_record:
            raise _id_taken() if may_forge or shown["role"] == "user" else forged(message.id)
        elif shown["role"] == "tool" and shown["toolCallId"] in open_calls:
            answer: Message = shown | {"toolCallId": open_calls.pop(shown["toolCallId"])}
            _take(result, message, answer, may_forge)
        elif shown["role"] == "tool" and shown["toolCallId"] in had.calls:
            # A UI makes one up for a call that was not made. The server says truly what happened.
            result.old_ids.append(message.id)
        elif shown["role"] == "user" or may_forge:
            open_calls |= {call["id"]: call["id"] for call in calls_of(shown)}
            _take(result, message, shown, may_forge)
        else:
            raise forged(message.id)
    return result


def _take(result: Sorted, message: ExactMessage, shown: Message, may_forge: bool) -> None:
    if message.has_own_blocks and not may_forge:
        raise forged(message.id)
    result.new.append(shown)
    if not message.is_plain:
        result.exact[message.id] = message.without_attachments()


def _is_echo(posted: Message, had: Had, may_forge: bool) -> bool:
    held = had.history.get(posted["id"])
    if held is None:
        return posted["id"] in had.unchanged
    if _gist(posted) == _gist(held) or posted["id"] in had.unchanged:
        return True
    # A client that was cut off has only the start of a reply.
    is_reply = posted["role"] == held["role"] == "assistant"
    has_only_start = text_of(held).startswith(text_of(posted)) and not calls_of(posted)
    return is_reply and has_only_start and not may_forge


def _gist(message: Message) -> object:
    calls = [(c["id"], c["function"]["name"], arguments_of(c)) for c in calls_of(message)]
    return message["role"], text_of(message), message.get("toolCallId"), calls


def _edits_users_message(message: ExactMessage, had: Had) -> bool:
    if message.shown is None or message.has_own_blocks:
        return False
    return message.shown["role"] == had.history[message.id]["role"] == "user"
