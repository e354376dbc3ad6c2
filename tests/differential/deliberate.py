"""Every difference from LangGraph that the comparison lets pass. All else must be equal.

Two more are stated where they arise. A task that had not finished starts over after a kill, and one
that is paused runs again after an edit, to hear whether its question has changed: see `served`.
"""

import re
from collections import Counter

from tests.differential.states import describe_message
from tests.differential.world import current_namespace

SPOILED = "spoiled"
"""It is in the id of a call that was cut, filtered or invalid."""


def mended_calls(calls, spoiled, fault):
    """Give what bare LangGraph gets from the provider, where Runwire gets `spoiled` for `calls`."""
    match fault:
        case "cut_call":  # It does not run with guessed arguments. It fails, and the loop goes on.
            return [*calls[:-1], {**spoiled[-1], "name": "no_such_tool", "args": "{}"}]
        case "filtered_call":  # None of them runs.
            return [{**call, "args": "{withheld}"} for call in spoiled]
        case "same_ids" | "no_id":  # Each gets an id of its own.
            return [{**call, "id": f"given {call['id']}"} for call in calls]
    return spoiled


def comparable_history(messages):
    """Describe messages, less the spoiled calls and their results, and the ids that were given."""
    names, described = {}, []
    for message in messages:
        calls = [call for call in _calls_in(message) if SPOILED not in call["id"]]
        for call in calls:
            is_providers = call["id"].startswith(("call-", "call:"))
            names[call["id"]] = call["id"] if is_providers else f"id of {call['args']}"
        answers = getattr(message, "tool_call_id", "")
        if SPOILED not in answers:
            renamed = [{**call, "id": names[call["id"]]} for call in calls]
            described.append(describe_message(message, renamed, names.get(answers)))
    return [{**one, "content": _without_quoted_calls(one["content"])} for one in described]


def _without_quoted_calls(text):
    """The prompt for a summary quotes calls as the graph holds them."""
    if SPOILED in text:
        return text.partition("<messages>")[0]
    return re.sub(r'<tool_call id="(?!call[-:])[^"]*"', "<tool_call", text)


def unanswered_spoiled_calls(messages):
    """Runwire tells the model of each, since a provider refuses a call with no result."""
    asked = Counter(call["id"] for message in messages for call in _calls_in(message))
    failed = Counter(m.tool_call_id for m in messages if m.type == "tool" and m.status == "error")
    return [call_id for call_id in asked - failed if SPOILED in call_id]


def _calls_in(message):
    return [*getattr(message, "tool_calls", ()), *getattr(message, "invalid_tool_calls", ())]


def surviving_a_kill(given):
    """An untracked value is never stored, unless it is a count. So it dies with its worker."""
    if isinstance(given, dict):
        return {key: value for key, value in given.items() if key != "'untracked'"}
    return given


def handled_once(world, handle):
    """LangGraph runs a finished error handler again when its step goes on. Runwire does not."""
    task = current_namespace()
    if not world.is_bare or task not in world.handled:
        world.handled[task] = handle()
    return world.handled[task]


def may_repeat_less(effect, turn):
    """A `ToolNode` that goes on after a pause does not make its finished calls again.

    Its calls all ask in one pause, so a node that calls their graph starts over less often. And a
    kill breaks off a task's retries, of which the next worker may need fewer.
    """
    tools_asked = sum(question.startswith("Confirm") for question in turn.questions)
    is_caller = effect.name.startswith("node subgraph") and tools_asked > 1
    return (effect.in_tool_node and bool(turn.questions)) or is_caller or turn.was_killed


def may_ask_less(question, turn):
    """Each attempt asks anew, and the next worker may need fewer."""
    return turn.was_killed and question in turn.questions


def may_stay_withdrawn(entry, turn):
    """A new pass has a retried subgraph go on from its failed attempt, whose kept text is gone."""
    return entry[1] in turn.kept_in_retries and (turn.was_killed or bool(turn.questions))


def may_stay_after_failure(entry, turn):
    """What the user was shown of a turn that failed stays, and each open call gets a result."""
    role, text, calls = entry
    return role != "assistant" or text in turn.streamed or bool(calls and not text)


def repair_faults(repaired, left, turn):
    """The history after a failure is what LangGraph `left`, and what the user was shown besides.

    The oracle goes on from that history.
    """
    remaining = iter(comparable_history(repaired))
    if lost := [message for message in comparable_history(left) if message not in remaining]:
        yield f"The repair lost {lost}"
    sound = [m for m in repaired if SPOILED not in getattr(m, "tool_call_id", "")]
    added = Counter(m.text for m in sound) - Counter(m.text for m in left)
    shown = {"", *(text for _, text, _ in turn.transcript)}
    if unseen := [text for text in added if text not in shown]:
        yield f"The repair added {unseen}, which the user was not shown."
    answered = {message.tool_call_id for message in repaired if message.type == "tool"}
    asked = {call["id"] for message in repaired for call in getattr(message, "tool_calls", ())}
    if asked - answered:
        yield f"The repair left {asked - answered} with no result."
