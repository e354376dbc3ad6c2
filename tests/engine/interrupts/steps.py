"""Pausing a thread, and reading what came of it."""

from tests.support.events import marks
from tests.support.script import call, script

ASKED = {"to": "ann", "amount": 89}
EDITED = {"to": "ann", "amount": 20}
GO = "go"
WIRE = script(call("wire", **ASKED))
BOTH = script([call("wire", **ASKED), call("wire", to="bob", amount=7)])


def pause(chat, message):
    """Take a turn, and give the interrupts at which it pauses."""
    return chat.say(message)[-1].event["outcome"]["interrupts"]


def decide(chat, kind, interrupt, **fields):
    """Send a decision, and give the interrupts that are open once it has had its effect."""
    chat.apply(kind, interruptId=interrupt["id"], **fields)
    return still_open(chat)


def resolve(chat, interrupt, payload, **fields):
    return decide(chat, "resolve", interrupt, status="resolved", payload=payload, **fields)


def still_open(chat):
    chat.feed(follow=False).finish()
    return chat.settled()["interrupts"]


def record_of(chat, interrupt):
    (record,) = [one for one in chat.approvals("decided") if one["id"] == interrupt["id"]]
    return record


def part(record, *keys):
    return tuple(record[key] for key in keys)


def question_in(interrupt):
    return interrupt["metadata"]["langgraph"]["raw"]


def paid(chat):
    return [arguments for _, arguments in chat.probe.tools]


def answers(chat):
    """What `interrupt()` has returned."""
    return chat.probe.values("answer")


def statuses(chat):
    """Those of the tool calls, in the order of the calls."""
    messages = chat.view()["messages"]
    ended = {m["toolCallId"]: marks(m)["status"] for m in messages if m["role"] == "tool"}
    return [ended.get(call["id"]) for m in messages for call in m.get("toolCalls", [])]


def last_run(chat):
    return [run for run in chat.runs() if run["kind"] != "notice"][-1]
