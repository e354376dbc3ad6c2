"""The questions of LangChain's `HumanInTheLoopMiddleware`, and its four answers.

In its `batch` mode it asks about all of a reply's calls at once, and in its `call` mode about each.
"""

from typing import Any, Literal

from runwire_protocol.interrupts.decisions import Resolution, denial_text
from runwire_protocol.interrupts.forms.base import OfferedForm, Review
from runwire_protocol.interrupts.sources import MiddlewareBatchSource, MiddlewareSource
from runwire_protocol.values import Json

ANSWER_TYPES = ("approve", "edit", "reject", "respond")


class MiddlewareForm(OfferedForm):
    reviews_action = True

    @property
    def _allowed(self) -> list[str]:
        assert isinstance(self.interrupt.source, MiddlewareSource)
        return self.interrupt.source.allowed

    def approval(self, decision: Resolution, arguments: Json | None) -> Json:
        """Where only `edit` is allowed, a plain approval is an edit that changes nothing."""
        if arguments is None and "approve" in self._allowed:
            return {"type": "approve"}
        shown = self.interrupt.marks
        args = shown["args"] if arguments is None else arguments
        return {"type": "edit", "edited_action": {"name": shown["tool"], "args": args}}

    def denials(self, decision: Resolution) -> list[Json]:
        reject = {"type": "reject"}
        if decision.reason is not None:
            reject["message"] = decision.reason
        response = decision.fields.get("response")
        if response is None:
            answers = [reject, {"type": "respond", "message": denial_text(decision)}]
        else:
            answers = [{"type": "respond", "message": response}, reject]
        return [answer for answer in answers if answer["type"] in self._allowed]

    def join(self, answers: list[Any]) -> Any:
        if isinstance(self.interrupt.source, MiddlewareBatchSource):
            return {"decisions": answers}
        return answers[0]


def mode_of(question: Any) -> Literal["batch", "call"] | None:
    """Tell whether a question is the middleware's, and in which mode it asks."""
    match question:
        case {"action_requests": _, "review_configs": _}:
            return "batch"
        case {"type": "tool_approval", "tool_call_id": _}:
            return "call"
    return None


def reviews_of_batch(question: Json) -> list[Review]:
    pairs = zip(question["action_requests"], question["review_configs"], strict=False)
    return [
        _review(action, config["allowed_decisions"], config.get("args_schema"))
        for action, config in pairs
    ]


def review_of_call(question: Json, response_schema: Any) -> Review:
    """In this mode only the schema says what is allowed: it has a model for each type of answer."""
    models = []
    if isinstance(response_schema, dict):
        models = [response_schema, *response_schema.get("$defs", {}).values()]
    types = {model.get("properties", {}).get("type", {}).get("const") for model in models}
    allowed = [name for name in ANSWER_TYPES if name in types]
    return _review(question, allowed or list(ANSWER_TYPES))


def call_id_of(question: Json) -> Any:
    """Give the id of the call that a question of the `call` mode is about."""
    return question["tool_call_id"]


def _review(action: Json, allowed: list[str], args_schema: Json | None = None) -> Review:
    return Review(action["name"], action["args"], action.get("description"), allowed, args_schema)
