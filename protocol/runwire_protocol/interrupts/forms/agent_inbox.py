"""The form of question that LangChain's Agent Inbox defines, and its four answers.

A graph asks with one request or a list of them, and is always answered with a list.
"""

from typing import Any

from runwire_protocol.interrupts import schemas
from runwire_protocol.interrupts.decisions import DENIED, Resolution, Verdict
from runwire_protocol.interrupts.forms.base import OfferedForm, Review
from runwire_protocol.values import Json

# For each type of answer: the flag of a request that allows it, and the middleware's name for it.
_ANSWER_TYPES = {
    "accept": ("allow_accept", "approve"),
    "edit": ("allow_edit", "edit"),
    "ignore": ("allow_ignore", "reject"),
    "response": ("allow_respond", "respond"),
}


class AgentInboxForm(OfferedForm):
    """A client that knows the Agent Inbox may also send its list, which is then the answer."""

    reviews_action = True

    @property
    def _request(self) -> Json:
        return requests_in(self.interrupt.question)[self.interrupt.source.index or 0]

    def is_literal(self, decision: Resolution) -> bool:
        return isinstance(decision.payload, list)

    def approval(self, decision: Resolution, arguments: Json | None) -> list[Json]:
        """Where only `edit` is allowed, a plain approval is an edit that changes nothing."""
        if arguments is None and "accept" in _allowed_types(self._request):
            return [{"type": "accept"}]
        action = self._request["action_request"]
        if arguments is not None:
            action = action | {"args": arguments}
        return [{"type": "edit", "args": action}]

    def denials(self, decision: Resolution) -> list[list[Json]]:
        ignore = {"type": "ignore"}
        response = decision.fields.get("response")
        if response is None:
            answers = [ignore, {"type": "response", "args": decision.reason or DENIED}]
        else:
            answers = [{"type": "response", "args": response}, ignore]
        return [[answer] for answer in answers if answer["type"] in _allowed_types(self._request)]

    def verdict_of_literal(self, decision: Resolution) -> Verdict:
        types = [answer.get("type") for answer in decision.payload if isinstance(answer, dict)]
        return "approved" if "accept" in types or "edit" in types else "denied"

    def edit_in(self, decision: Resolution) -> Any:
        match decision.payload:
            case [{"type": "edit", "args": {"args": dict(edited)}}]:
                return edited
        return super().edit_in(decision)

    def validate(self, decision: Resolution) -> None:
        if not self.is_literal(decision):
            super().validate(decision)
            return
        schemas.validate(_literal_schema(self._request), decision.payload)
        edit = self.edit_in(decision)
        if edit is not None:  # Only the offered schema knows what the tool takes.
            schemas.validate(self.interrupt.schema, {"approved": True, "editedArgs": edit})

    def join(self, answers: list[Any]) -> list[Any]:
        return [item for answer in answers for item in answer]


def requests_in(question: Any) -> list[Json]:
    """Give a question's requests, or none if it has another form."""
    requests = question if isinstance(question, list) else [question]
    return requests if all(map(_is_request, requests)) else []


def review_of(request: Json) -> Review:
    action = request["action_request"]
    allowed = [_ANSWER_TYPES[name][1] for name in _allowed_types(request)]
    return Review(action["action"], action["args"], request.get("description"), allowed)


def _is_request(value: Any) -> bool:
    match value:
        case {"action_request": {"action": str(), "args": dict()}, "config": dict()}:
            return True
    return False


def _allowed_types(request: Json) -> list[str]:
    return [name for name, (flag, _) in _ANSWER_TYPES.items() if request["config"].get(flag)]


def _literal_schema(request: Json) -> Json:
    """The list must have just one answer, since a second would be taken for the next request's."""
    action = {"action": {"const": request["action_request"]["action"]}, "args": {"type": "object"}}
    edit = {"type": "object", "properties": action, "required": list(action)}
    answer = {
        "type": "object",
        "properties": {"type": {"enum": _allowed_types(request)}},
        "required": ["type"],
        "allOf": [_requires_args("edit", edit), _requires_args("response", {})],
    }
    return {"type": "array", "items": answer, "minItems": 1, "maxItems": 1}


def _requires_args(answer_type: str, schema: Json) -> Json:
    return {
        "if": {"properties": {"type": {"const": answer_type}}},
        "then": {"properties": {"args": schema}, "required": ["args"]},
    }
