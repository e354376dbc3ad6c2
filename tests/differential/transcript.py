"""The transcript's rule, stated over the states that bare LangGraph passes through.

1. It holds each user, assistant and tool message that enters the graph's conversation, once.
   System messages, summaries and the prompt that a subgraph is given are not shown.
2. It holds streamed text that its node kept, and the replies and results of a lane's conversation.
3. Structured output, and what a failed attempt or a node threw away, is never in it. The reply
   that carries an agent's `response_format` enters the conversation, so the first rule has it.
4. Trimming takes nothing from it. It follows a graph that rewrites or removes this turn's replies.
   A user's or a tool's message changes only if it is redacted.
"""

import json

from tests.differential.deliberate import SPOILED
from tests.support.events import marks

ROLES = {"human": "user", "ai": "assistant", "tool": "tool"}
REDACTED = "[REDACTED_EMAIL]"


class Transcript:
    def __init__(self):
        self._earlier, self._lanes, self._shown = set(), set(), {}
        self._states = []
        """This turn's, each as a namespace and its messages."""

    def note_state(self, namespace, messages, is_cached=False):
        if namespace and namespace not in self._lanes:
            self._lanes.add(namespace)
            known = {message.id for _, earlier, _ in self._states for message in earlier}
            self.pass_over(m for m in messages if m.type == "human" and m.id not in known)
        if any("_handled" in part for part in namespace):
            return
        # Each attempt after the first has a number in its namespace, and only the last counts.
        namespace = tuple(part for part in namespace if not part.isdigit())
        if any("_retried" in part for part in namespace):
            self._states = [s for s in self._states if s[0] != namespace or s[2]]
        self._states.append((namespace, messages, is_cached))

    def note_update(self, namespace, update):
        """A cached answer comes under its old id, and yet it answers this turn."""
        if update.get("__metadata__", {}).get("cached"):
            writes = [one for one in update.values() if isinstance(one, dict)]
            said = [m for one in writes for m in one.get("messages", ()) if hasattr(m, "id")]
            if all(name.startswith(("node", "__")) for name in update):
                self.note_state(namespace, said, is_cached=True)

    def pass_over(self, messages):
        self._earlier |= {message.id for message in messages}

    def end_turn(self, turn):
        """Fill in the turn's part of the transcript."""
        new_ids = [self._show(*state) for state in self._states]
        entries = {key: entry(m) for key, m in self._shown.items() if key not in turn.withdrawn}
        turn.steps = [[entries[key] for key in ids if entries.get(key)] for ids in new_ids]
        turn.transcript = [one for step in turn.steps for one in step]
        turn.transcript += [("assistant", text, ()) for text in turn.kept]
        self._earlier |= self._shown.keys()
        self._shown, self._states = {}, []

    def _show(self, namespace, messages, is_cached):
        """Give the ids of those that are new."""
        if is_cached:
            self._earlier -= {message.id for message in messages}
        new_ids = []
        for message in messages:
            is_summary = message.additional_kwargs.get("lc_source") == "summarization"
            if message.type not in ROLES or is_summary or message.id in self._earlier:
                continue
            if message.id in self._shown:
                if message.type == "ai" or REDACTED in message.text:
                    self._shown[message.id] = message
            elif message.type != "human" or not namespace:
                self._shown[message.id] = message
                new_ids.append(message.id)
        return new_ids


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
