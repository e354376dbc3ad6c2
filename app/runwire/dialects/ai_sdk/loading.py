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
    """The last message has the thread's `cursor`, which the page may give when it resumes."""
    thread_id, view = stored.thread.id, stored.view
    transcript = [*view.messages, *await turns.about_to_enter(node, stored)]
    pairs = _turns(await Inliner(node.db, thread_id).messages(transcript))
    asked = await turns.interrupts_of(node, thread_id)
    approvals = Approvals(version, await turns.frontend_tools(node, stored), asked)
    records = await turns.records_of(node, thread_id, [user["id"] for user, _ in pairs if user])
    usages = await turns.usage_of(node, thread_id, [turn for _, turn in pairs])
    loaded: list[Json] = []
    for (user, turn), usage in zip(pairs, usages, strict=True):
        user_id = user["id"] if user else None
        record = records.get(user_id or "")
        if user:
            loaded.append(_user_message(user, record))
        newest = view if turn is pairs[-1][1] else None
        is_running = newest is not None and stored.thread.status == "running"
        if is_running:
            # An older client would add the resumed stream to this, and show the text twice.
            if version < 7 or not view.running:
                break
            own = list(map(approvals.as_decided, parts.parts_of(turn, parts.unready_in(view))))
        else:
            own = approvals.at_rest(parts.parts_of(turn), newest.interrupts if newest else ())
        state = [parts.state_part(view.state).body] if newest and view.state else []
        if own or (newest and view.cursor):
            answer = {
                "id": parts.answer_id(user_id, record.repeats if record else 0),
                "role": "assistant",
                "metadata": metadata_of(usage, newest, is_stale=is_running),
                "parts": [*state, *_in_steps(own)],
            }
            loaded.append(answer)
    if loaded:
        loaded[-1]["metadata"] = loaded[-1].get("metadata", {}) | {"cursor": view.cursor}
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


def _user_message(message: Message, record: turns.Known | None) -> Json:
    """A page that has edited a message goes on with its old id."""
    posted_id = (record and record.posted_id) or message["id"]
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
