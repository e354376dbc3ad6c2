"""What the support agent says with no real model."""

import json
import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from runwire_agents.scripted.model import ScriptedModel, call, gist, reasoned, user_texts

_pattern = partial(re.compile, flags=re.IGNORECASE)
ORDER_ID = _pattern(r"\b[A-Z]\d{4}\b")
AMOUNT = _pattern(r"\$(\d{1,9}(?:\.\d\d?)?)")
REFUND = _pattern(r"\b(refund|money back|return)")
CALLED_OFF = _pattern(r"\b(never ?mind|forget it|(no|don.?t|do not)( want)?( a)? refund)")
CORRECTION = _pattern(r"^\W*(order )?[A-Z]\d{4}\W*$|\b(actually|instead|i meant?)\b")
ABOUT_ORDERS = _pattern(r"\b(order|deliver|ship|track|where|status|parcel|package)")
CANCEL = _pattern(r"\bcancel\b")
NOTE = _pattern(r"^\W*(please )?remember( that)?\s+")
PROBLEM = _pattern(r"\b(broke|damaged|faulty|complain|ticket)")
QUESTIONS = {
    "read_notes": _pattern(r"\b(know about me|you remember)"),
    "read_policies": _pattern(r"\b(polic(y|ies)|how long)"),
    "chart_spending": _pattern(r"\b(spen[dt]|chart)"),
}
HELP = (
    'Try "list my orders", "refund order A1001", "cancel order A1002", "chart my spending", '
    '"what is your return policy?", "my lamp is broken" or "remember that I like tea".'
)


class _SupportModel(ScriptedModel):
    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Self:
        """The page's tools come as plain descriptions."""
        offered = [each for each in tools if isinstance(each, dict)]
        return self.model_copy(update={"script": partial(_reply, offered=offered)})


def support_model(token_seconds: float = 0.03) -> ScriptedModel:
    return _SupportModel(script=_reply, token_seconds=token_seconds)


def _reply(messages: list[BaseMessage], offered: Sequence[dict[str, Any]] = ()) -> AIMessage:
    texts = user_texts(messages) or [""]
    if isinstance(messages[-1], ToolMessage):
        return _report(messages[-1], _tool_name(messages), texts)
    return _use_page(texts[-1], offered) or _run_errand(texts) or _take_request(texts)


def _use_page(request: str, offered: Sequence[dict[str, Any]]) -> AIMessage | None:
    """Call `set_theme` for "set the theme to dark", with the last word as its first argument."""
    words = re.findall(r"\w+", gist(request).lower())
    for tool in offered:
        if words and {w.lower() for w in re.findall(r"[A-Z]?[a-z]+", tool["name"])} <= set(words):
            names = list((tool.get("parameters") or {}).get("properties", ()))[:1]
            asked = call(tool["name"]) | {"args": dict.fromkeys(names, words[-1])}
            return AIMessage("Your page can do that.", tool_calls=[asked])
    return None


def _run_errand(texts: list[str]) -> AIMessage | None:
    request = gist(texts[-1], 200)
    if NOTE.match(request):
        return AIMessage("", tool_calls=[call("save_note", note=NOTE.sub("", request))])
    if tool := next((name for name, asks in QUESTIONS.items() if asks.search(request)), None):
        return AIMessage("One moment.", tool_calls=[call(tool)])
    if _wants_refund(texts):
        return None
    if CANCEL.search(request) and (named := ORDER_ID.search(request)):
        # It speaks too soon, as real models do. The claim gate waits for the tool.
        hasty = f"Certainly. I've cancelled order {named[0].upper()}."
        return AIMessage(hasty, tool_calls=[call("cancel_order", order_id=named[0].upper())])
    if PROBLEM.search(request):
        text = f'The customer writes: "{request}". Please get in touch and offer a replacement.'
        ticket = call("open_ticket", title="A problem with an item", text=text)
        return AIMessage("I am sorry about that.", tool_calls=[ticket])
    return None


def _take_request(texts: list[str]) -> AIMessage:
    request = texts[-1]
    if CALLED_OFF.search(request):
        return AIMessage("All right, I will do nothing more about it. Anything else?")
    named = ORDER_ID.findall(" ".join(texts) if _wants_refund(texts) else request)
    if named:
        order_id = named[-1].upper()
        return reasoned(
            f"This is about order {order_id}. I should read its record before I say anything.",
            f"Let me look up order {order_id}.",
            call("look_up_order", order_id=order_id),
        )
    if _wants_refund(texts) or ABOUT_ORDERS.search(request):
        return AIMessage("Let me fetch your orders.", tool_calls=[call("list_orders")])
    heard = f'You said "{gist(request)}". ' if gist(request) else "I found no text to read there. "
    return AIMessage(f"{heard}I am a scripted stand-in for a shop's support agent. {HELP}")


def _wants_refund(texts: list[str]) -> bool:
    """A bare order id or a correction keeps the intent of the message before it."""
    for text in reversed(texts):
        if REFUND.search(text) or not CORRECTION.search(text):
            return bool(REFUND.search(text)) and not CALLED_OFF.search(text)
    return False


def _tool_name(messages: list[BaseMessage]) -> str:
    replies = (each for each in reversed(messages) if isinstance(each, AIMessage))
    return next((reply.tool_calls[-1]["name"] for reply in replies if reply.tool_calls), "")


def _report(result: ToolMessage, tool: str, texts: list[str]) -> AIMessage:
    # The approval middleware puts a note above the result of an edited call.
    outcome = result.text.rpartition("\n")[2]
    if result.status == "error" and result.text.startswith("User rejected"):
        reason = gist(result.text.partition("with reason:")[2])
        because = f" ({reason})" if reason else ""
        return AIMessage(f"The refund was denied{because}, so nothing was paid. Anything else?")
    if result.status == "error":
        return AIMessage(f"That did not work. {gist(outcome, 200)}.")
    if tool == "look_up_order":
        return _report_order(outcome, texts)
    if tool in _REPORTS:
        return AIMessage(_REPORTS[tool](outcome))
    return AIMessage(f"Your page answered: {gist(outcome) or 'nothing'}.")


def _report_order(outcome: str, texts: list[str]) -> AIMessage:
    order = json.loads(outcome)
    summary = "Order {order_id} ({item}, ${total:.2f}) is {status}.".format_map(order)
    if not _wants_refund(texts):
        return AIMessage(summary)
    if not order["refundable"]:
        return AIMessage(f"{summary} Nothing is left to refund.")
    asked = AMOUNT.search(texts[-1])
    amount = min(float(asked[1]), order["refundable"]) if asked else order["refundable"]
    refund = call("issue_refund", order_id=order["order_id"], amount=amount)
    return AIMessage(f"{summary} I will ask for a refund of ${amount:.2f}.", tool_calls=[refund])


def _report_orders(outcome: str) -> str:
    named = ", ".join("{order_id} ({item})".format_map(order) for order in json.loads(outcome))
    return f"Your orders are {named}. Which one is it about?"


def _report_policies(outcome: str) -> str:
    return " ".join("{text} ([{title}]({url})).".format_map(page) for page in json.loads(outcome))


def _report_notes(outcome: str) -> str:
    notes = "; ".join(f'"{note}"' for note in json.loads(outcome))
    return f"You told me: {notes}." if notes else "I have no notes about you yet."


_REPORTS: dict[str, Callable[[str], str]] = {
    "list_orders": _report_orders,
    "read_policies": _report_policies,
    "read_notes": _report_notes,
    "chart_spending": lambda spent: f"That is ${sum(json.loads(spent).values()):.2f} in all.",
    "issue_refund": "{} It should reach your card within five days.".format,
    "cancel_order": "{} You will not be charged.".format,
    "open_ticket": "{} Someone will write to you within a day.".format,
    "save_note": lambda _: 'I will remember that. Ask "what do you know about me?" in any thread.',
}
