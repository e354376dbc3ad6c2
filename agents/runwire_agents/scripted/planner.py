"""What the planner says with no real model."""

import json
import re
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from runwire_agents.planner import PLAN_NOTE
from runwire_agents.scripted.model import ScriptedModel, call, gist, is_small_talk, unanswered

NEW_GOAL = re.compile(r"^\W*(please |help me )?plan\b\W*", re.IGNORECASE)
GO_ON = re.compile(r"\W*(continue|go on|carry on|resume|next|ok|okay|yes)\W*", re.IGNORECASE)
DROP = re.compile(r"\b(?:drop|skip|remove) step (\d{1,4})\b", re.IGNORECASE)
ADD = re.compile(r"^\W*(also|and|add)\b\W*", re.IGNORECASE)
REMARKS = (
    (
        "I wrote down what matters most here and what can wait, so that the steps after this one "
        "have something firm to build on. Edit the plan at any time, and I will follow it."
    ),
    (
        "I went through the likely choices, set aside those that cost more than they give, and "
        "kept the simplest one that does the job, with a second in reserve."
    ),
    (
        "I broke this into small pieces, put them in order, and noted for each what it needs "
        "first, so that nothing is left waiting on something that was forgotten."
    ),
)


def planner_model(token_seconds: float = 0.09) -> ScriptedModel:
    """Slow by default, to leave a person time to edit the plan."""
    return ScriptedModel(script=_reply, token_seconds=token_seconds)


def _reply(messages: list[BaseMessage]) -> AIMessage:
    *history, note = messages
    plan = json.loads(note.text.removeprefix(PLAN_NOTE))
    to_do = [step for step in plan if not step.get("done")]
    said = [gist(text) for text in unanswered(history)]
    requests = [text for text in said if not is_small_talk(text) and not GO_ON.fullmatch(text)]
    steered = isinstance(history[-len(said) - 1], ToolMessage)
    if requests:
        return _take_requests(requests, under_way=bool(to_do) or steered)
    if to_do:
        return _do_step(to_do[0])
    if said and not steered:
        return AIMessage('Give me a goal, such as "plan a trip to Lisbon", and I will work on it.')
    if not plan:
        return AIMessage("The plan is empty now, so I will stop here.")
    titles = "; ".join(gist(step["title"]) for step in plan[:20])
    return AIMessage(f"Every step is done: {titles}{'; and more' if plan[20:] else ''}.")


def _take_requests(requests: list[str], under_way: bool) -> AIMessage:
    if NEW_GOAL.match(requests[-1]) or not (under_way or ADD.match(requests[-1])):
        goal = NEW_GOAL.sub("", requests[-1]) or "your project"
        steps = [
            f"Pin down the goal: {goal}",
            "Compare the options",
            "Work out time and cost",
            "Write the checklist",
        ]
        return AIMessage(f"Here is a plan for {goal}.", tool_calls=[call("WritePlan", steps=steps)])
    changes = [_change(request) for request in requests]
    return AIMessage("Noted. I will change the plan.", tool_calls=changes)


def _change(request: str) -> ToolCall:
    if drop := DROP.search(request):
        return call("DropStep", number=int(drop[1]))
    return call("AddStep", title=ADD.sub("", request) or request)


def _do_step(step: dict[str, Any]) -> AIMessage:
    number = step["number"]
    text = f"Step {number}: {gist(step['title'], 120)}. {REMARKS[(number - 1) % len(REMARKS)]}"
    return AIMessage(text, tool_calls=[call("FinishStep", number=number)])
