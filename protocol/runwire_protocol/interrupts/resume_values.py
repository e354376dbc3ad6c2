"""Reading LangGraph's `Command(resume=...)` as decisions.

Its value is what `interrupt()` is to return. One such question may have become several interrupts,
one for each action that it lists, so the value is taken apart, as `Form.join` puts it together.
"""

import re
from collections.abc import Sequence
from typing import Any

from runwire_protocol.interrupts.decisions import PayloadDecision
from runwire_protocol.interrupts.forms.agent_inbox import requests_in
from runwire_protocol.interrupts.schemas import InvalidAnswer
from runwire_protocol.interrupts.sources import MiddlewareBatchSource, MiddlewareSource
from runwire_protocol.interrupts.spec import InterruptSpec
from runwire_protocol.values import Json

_LANGGRAPH_ID = re.compile("[0-9a-f]{32}")


def by_id(resume: Any) -> Json | None:
    """Give it if it is a map from LangGraph's ids to answers, which LangGraph tells by its keys."""
    is_map = isinstance(resume, dict) and all(_LANGGRAPH_ID.fullmatch(key) for key in resume)
    return resume if is_map else None


def decision_in(answer: Any, interrupt: InterruptSpec) -> PayloadDecision:
    """Give what the answer to a question says about one of that question's interrupts."""
    source, question = interrupt.source, interrupt.question
    if isinstance(source, MiddlewareBatchSource):
        listed = answer.get("decisions") if isinstance(answer, dict) else None
        answer = _one_each(listed, question["action_requests"], "`decisions`")[source.index]
    if isinstance(source, MiddlewareSource):
        return PayloadDecision(_verdict_in(answer, interrupt, source.allowed))
    if requests := requests_in(question):
        return PayloadDecision([_one_each(answer, requests, "The answer")[source.index or 0]])
    return PayloadDecision(answer)


def _one_each(answers: Any, actions: Sequence[Any], name: str) -> list[Any]:
    if not isinstance(answers, list) or len(answers) != len(actions):
        raise InvalidAnswer(f"{name} must be a list of {len(actions)}, one for each action.")
    return answers


def _verdict_in(answer: Any, interrupt: InterruptSpec, allowed: Sequence[str]) -> Json:
    """Give one of the middleware's answers as the payload that stands for it."""
    if not isinstance(answer, dict) or answer.get("type") not in allowed:
        raise InvalidAnswer(f"The `type` of a decision must be one of: {', '.join(allowed)}.")
    match answer:
        case {"type": "approve"}:
            return {"approved": True}
        case {"type": "edit", "edited_action": {"name": name, "args": dict(arguments)}}:
            if name != interrupt.marks["tool"]:
                raise InvalidAnswer("An edit may change a call's arguments, but not its tool.")
            return {"approved": True, "editedArgs": arguments}
        case {"type": "reject", "message": str(reason)}:
            return {"approved": False, "reason": reason}
        case {"type": "reject"}:
            return {"approved": False}
        case {"type": "respond", "message": str(response)}:
            return {"approved": False, "response": response}
    raise InvalidAnswer("An `edit` needs an `edited_action`, and a `respond` needs a `message`.")
