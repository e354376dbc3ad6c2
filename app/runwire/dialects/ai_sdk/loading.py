"""A thread as the `UIMessage`s that streaming it would have given."""

from collections.abc import Iterable, Iterator, Sequence

from runwire.dialects.ai_sdk import parts
from runwire.dialects.ai_sdk.approvals import Approvals
from runwire.dialects.ai_sdk.content import parts_in
from runwire.dialects.ai_sdk.metadata import metadata_of
from runwire.runs.reading import turns
from runwire.runs.reading.inlining import Inliner
from runwire.runs.services.node import Node
from runwire_protocol.marks import own_in
from runwire_protocol.messages import Message, starts_turn
from runwire_protocol.values import Json

_STEP = {"type": "step-start"}


async def load_messages(node: Node, stored: turns.Stored, version: int) -> list[Json]:
    """An answer that is under way is left to the resumed stream, which gives it from its start.

    Older clients would add that stream to what they had loaded, and show the text twice.
    """
    thread_id, view = stored.thread.id, stored.view
    transcript = [*view.messages, *await turns.about_to_enter(node, stored)]
    pairs = _turns(await Inliner(node.db, thread_id).messages(transcript))
    is_running = stored.thread.status == "running"
    left_id = parts.answer_id(parts.last_user_id(transcript)) if is_running else None
    await turns.note_load(node, thread_id, left_id)

    asked = await turns.interrupts_of(node, thread_id)
    approvals = Approvals(version, await turns.frontend_tools(node, stored), asked)
    posted_ids = await turns.posted_ids(node, thread_id, [user["id"] for user, _ in pairs if user])
    usages = await turns.usage_of(node, thread_id, [turn for _, turn in pairs])
    loaded: list[Json] = []
    for (user, turn), usage in zip(pairs, usages, strict=True):
        if user:
            loaded.append(_user_message(user, posted_ids.get(user["id"], user["id"])))
        newest = view if turn is pairs[-1][1] else None
        if newest and is_running:
            break
        own = approvals.at_rest(parts.parts_of(turn), newest.interrupts if newest else ())
        state = [parts.state_part(view.state).body] if newest and view.state else []
        if own or (newest and view.cursor):
            answer = {"id": parts.answer_id(user["id"] if user else None), "role": "assistant"}
            answer_parts = [*state, *_in_steps(own)]
            loaded.append(answer | {"metadata": metadata_of(usage, newest), "parts": answer_parts})
    return loaded


def _turns(messages: Sequence[Message]) -> list[tuple[Message | None, list[Message]]]:
    """Give each user message with what follows it. The graph may have spoken first."""
    pairs: list[tuple[Message | None, list[Message]]] = [(None, [])]
    for message in messages:
        if starts_turn(message):
            pairs.append((message, []))
        else:
            pairs[-1][1].append(message)
    return pairs


def _user_message(message: Message, posted_id: str) -> Json:
    loaded: Json = {"id": posted_id, "role": "user", "parts": parts_in(message.get("content"))}
    return loaded | {"metadata": own} if (own := own_in(message.get("metadata"))) else loaded


def _in_steps(given: Iterable[parts.Part]) -> Iterator[Json]:
    step: parts.Step | None = None
    for part in given:
        if part.body.get("text") == "":
            continue
        if step is None or step.ends_before(part):
            step = parts.Step()
            yield _STEP
        step.add(part)
        yield part.body
    if step and step.looks_unsent:
        yield _STEP
