"""The form of question that LangChain's Agent Inbox defines, and its four answers.

A graph asks with one request or a list of them, and is always answered with a list.
"""

from typing import Any, Literal

from runwire_protocol.values import Json

# For each type of answer: the flag of a request that allows it, and the middleware's name for it.
_ANSWERS = {
    "accept": ("allow_accept", "approve"),
    "edit": ("allow_edit", "edit"),
    "ignore": ("allow_ignore", "reject"),
    "response": ("allow_respond", "respond"),
}


def requests_in(question: Any) -> list[Json]:
    """Give a question's requests, or none if it has another form."""
    requests = question if isinstance(question, list) else [question]
    return requests if all(map(_is_request, requests)) else []


def _is_request(value: Any) -> bool:
    match value:
        case {"action_request": {"action": str(), "args": dict()}, "config": dict()}:
            return True
    return False


def _allowed(request: Json) -> list[str]:
    return [kind for kind, (flag, _) in _ANSWERS.items() if request["config"].get(flag)]


def allowed_decisions(request: Json) -> list[str]:
    """Give what a request allows, under the approval middleware's names."""
    return [_ANSWERS[kind][1] for kind in _allowed(request)]


def answer_schema(request: Json) -> Json:
    """It takes one answer, since a second would be taken for the next request's."""
    fields = {"action": {"const": request["action_request"]["action"]}, "args": {"type": "object"}}
    edit = {"type": "object", "properties": fields, "required": list(fields)}
    arguments = [
        {
            "if": {"properties": {"type": {"const": kind}}},
            "then": {"properties": {"args": schema}, "required": ["args"]},
        }
        for kind, schema in (("edit", edit), ("response", {}))
    ]
    answer = {"type": "object", "properties": {"type": {"enum": _allowed(request)}}}
    items = answer | {"required": ["type"], "allOf": arguments}
    return {"type": "array", "items": items, "minItems": 1, "maxItems": 1}


def edit_in(answers: list[Any]) -> Json | None:
    match answers:
        case [{"type": "edit", "args": {"args": dict(edited)}}]:
            return edited
    return None


def approval(request: Json, edited: Json | None) -> Json:
    if edited is None and "accept" in _allowed(request):
        return {"type": "accept"}
    action = request["action_request"]
    return {"type": "edit", "args": action | ({} if edited is None else {"args": edited})}


def denials(request: Json, words: str, responds: bool) -> list[Json]:
    """Give the ways to say no that a request allows. If the person `responds`, that one first."""
    answers = [{"type": "ignore"}, {"type": "response", "args": words}]
    ordered = answers[::-1] if responds else answers
    return [answer for answer in ordered if answer["type"] in _allowed(request)]


def verdict_of(answers: list[Any]) -> Literal["approved", "denied"]:
    kinds = [answer.get("type") for answer in answers if isinstance(answer, dict)]
    return "approved" if "accept" in kinds or "edit" in kinds else "denied"
