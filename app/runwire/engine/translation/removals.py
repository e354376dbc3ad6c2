"""Which replies a step takes back, by how it has changed a graph's messages.

What a guardrail removes must leave the transcript too, and what is trimmed or summarised away must
stay there. Compaction starts with the oldest messages, and a guardrail with the newest.
"""

from collections.abc import Callable, Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage


def replies_taken_back(
    before: Sequence[BaseMessage],
    after: Sequence[BaseMessage],
    starts_afresh: bool,
    is_by_model: Callable[[AIMessage], bool],
) -> list[BaseMessage]:
    """Give the replies that a guardrail has removed.

    Args:
        starts_afresh: The step has left a summary, or has replaced the history as a whole.
        is_by_model: It tells a model's reply, which a node that trims may add, from a refusal.
    """
    kept = {message.id for message in after}
    removed = [message for message in before if message.id not in kept]
    start = start_of_turn(before)
    earlier, turn = before[:start], before[start:]
    if not removed or not turn:
        return []
    question, newest = turn[0], turn[-1]
    drops_newest = isinstance(newest, AIMessage) and newest.id not in kept
    text_replies = {m.id for m in turn if isinstance(m, AIMessage) and not m.tool_calls}
    if all(message.id in text_replies for message in removed):
        added = after[-1] if after and all(after[-1].id != m.id for m in before) else None
        adds_refusal = isinstance(added, AIMessage) and not is_by_model(added)
        return removed if drops_newest or adds_refusal else []
    if not drops_newest:
        return []
    if question.id in kept:
        return [newest]
    if any(message.id not in kept for message in earlier):
        return []
    # The whole turn has gone, and no more. That undoes it, if whole turns are left before it.
    if any(isinstance(message, HumanMessage) for message in earlier):
        return [newest] if isinstance(earlier[-1], AIMessage) else []
    return [] if starts_afresh else [newest]


def start_of_turn(messages: Sequence[BaseMessage]) -> int:
    """Give the index of the newest user message. With none, there is no turn."""
    places = reversed(range(len(messages)))
    return next((i for i in places if isinstance(messages[i], HumanMessage)), len(messages))
