"""The transcript's rule, stated over the states that bare LangGraph passes through.

1. It holds each user, assistant and tool message that enters the graph's conversation, once.
   System messages, summaries and the prompt that a subgraph is given are not shown.
2. It holds streamed text that its node kept, and the replies and results of a lane's conversation.
3. Structured output, and what a failed attempt or a node threw away, is never in it. The reply
   that carries an agent's `response_format` enters the conversation, so the first rule has it.
4. Trimming takes nothing from it. It follows a graph that rewrites or removes this turn's replies.
   A user's or a tool's message changes only if it is redacted. What a node that removes messages
   keeps is its summary of them.
"""

import json
import re

from tests.differential.deliberate import SPOILED
from tests.support.events import marks

ROLES = {"human": "user", "ai": "assistant", "tool": "tool"}


class Transcript:
    def __init__(self):
        self._passed_over, self._laps, self._visits = set(), {}, set()
        self._states = []
        """This turn's, each as a namespace, its messages and whether they come from the cache."""

    def note_state(self, namespace, values):
        messages = values.get("messages", [])
        if namespace and namespace not in self._laps:
            known = {message.id for _, earlier, _ in self._states for message in earlier}
            self.pass_over(m for m in messages if m.type == "human" and m.id not in known)
        self.pass_over(filter(is_summary, messages))
        self._laps[namespace] = repr([values.get("turn"), values.get("laps")])
        self._add(namespace, messages, is_cached=False)

    def note_update(self, namespace, update):
        """A cached answer comes under its old id, and yet it is a new answer.

        LangGraph also calls an update cached when it tells of it again after a pause.
        """
        name = next(iter(update))
        visit = (namespace, name, self._laps.get(namespace))
        if name.startswith("node") and visit not in self._visits:
            self._visits.add(visit)
            writes = update[name] if isinstance(update[name], list) else [update[name] or {}]
            said = [message for write in writes for message in write.get("messages", ())]
            if update.get("__metadata__", {}).get("cached"):
                self._add(namespace, [m for m in said if hasattr(m, "id")], is_cached=True)

    def _add(self, namespace, messages, is_cached):
        # Each attempt after the first has a number in its namespace, and only the last counts.
        namespace = tuple(part for part in namespace if not part.isdigit())
        if any("_retried" in part for part in namespace):
            self._states = [state for state in self._states if state[0] != namespace]
        if not any("_handled" in part for part in namespace):
            self._states.append((namespace, messages, is_cached))

    def pass_over(self, messages):
        self._passed_over |= {message.id for message in messages}

    def end_turn(self, turn):
        """Fill in the turn's part of the transcript."""
        places, steps = {}, [[]]
        for namespace, messages, is_cached in self._states:
            steps[-1] += self._show(places, namespace, messages, is_cached)
            if not is_cached:  # What came from the cache is part of the step that ends next.
                steps.append([])
        every = [place for step in steps for place in step]
        for message_id in turn.withdrawn:  # Answers from the cache share an id.
            for place in [place for place in every if place and place[0].id == message_id][-1:]:
                place.clear()
        turn.steps = [[entry(*p) for p in step if p and entry(*p)] for step in steps]
        turn.transcript = [one for step in turn.steps for one in step]
        turn.transcript += [("assistant", text, ()) for text in turn.kept]
        self._passed_over |= places.keys()
        self._states = []

    def _show(self, places, namespace, messages, is_cached):
        """Give a place to each new message. A place is a list that holds its newest form."""
        new = []
        for message in without_second_results(messages):
            if message.type not in ROLES or (message.id in self._passed_over and not is_cached):
                continue
            if message.id in places and not is_cached:
                shown = places[message.id][0].text
                if message.type == "ai" or message.text == redacted(shown):
                    places[message.id][0] = message
                elif redacted(shown) != shown and (part := redacted(shown).strip()) in message.text:
                    # It was redacted inside a prompt, which does not show.
                    places[message.id][0] = message.model_copy(update={"content": part})
            elif message.type != "human" or not namespace:
                self._passed_over.discard(message.id)
                places[message.id] = [message]
                new.append(places[message.id])
        return new


def redacted(text):
    return re.sub(r"\w+@example.com", "[REDACTED_EMAIL]", text)


def is_summary(message):
    return message.additional_kwargs.get("lc_source") == "summarization"


def without_second_results(messages):
    """Two middlewares may each answer one call, and a client takes one result for it."""
    answered = set()
    for message in messages:
        if message.type == "ai":
            answered -= {call["id"] for call in message.tool_calls}
        if message.type != "tool" or message.tool_call_id not in answered:
            yield message
        answered.add(getattr(message, "tool_call_id", None))


def entry(message):
    """Give what a user sees of a message of the graph's, if anything."""
    calls = tuple(
        (call["name"], repr(call["args"]))
        for call in getattr(message, "tool_calls", ())
        if SPOILED not in call["id"]
    )
    if SPOILED in getattr(message, "tool_call_id", ""):
        return None
    return (ROLES[message.type], str(message.text), calls) if message.text or calls else None


def shown_entries(messages):
    """Give the same for the messages that a client holds. A spoiled call must show as failed."""
    failed = {m["toolCallId"] for m in messages if marks(m).get("status") == "failed"}
    passed_over = {call_id for call_id in failed if SPOILED in call_id}
    entries = []
    for message in messages:
        calls = [call for call in message.get("toolCalls", ()) if call["id"] not in passed_over]
        is_only_spoiled = message.get("toolCalls") and not calls and not message.get("content")
        if not is_only_spoiled and message.get("toolCallId") not in passed_over:
            shown_calls = tuple(_shown_call(**call["function"]) for call in calls)
            entries.append((message["role"], message.get("content") or "", shown_calls))
    return entries


def _shown_call(name, arguments):
    try:
        return name, repr(json.loads(arguments))
    except ValueError:
        return name, arguments
