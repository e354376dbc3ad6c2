"""An interrupt of each form, about wiring $89 to Ann, and decisions on them."""

from dataclasses import replace

from runwire_protocol.interrupts.body import metadata_for
from runwire_protocol.interrupts.decisions import VerdictDecision
from runwire_protocol.interrupts.forms import agent_inbox
from runwire_protocol.interrupts.forms.base import offered_schema
from runwire_protocol.interrupts.forms.breakpoint import breakpoint_schema
from runwire_protocol.interrupts.sources import (
    BreakpointSource,
    EarlierEdit,
    MiddlewareBatchSource,
    MiddlewareCallSource,
    NodeSource,
    ToolSignature,
    ToolSource,
)
from runwire_protocol.interrupts.spec import InterruptSpec

ASKED, EDITED = {"to": "ann", "amount": 89}, {"to": "ann", "amount": 20}
YES, NO = {"approved": True}, {"approved": False}

BOOLEAN = {"type": "boolean"}
APPROVED = {"type": "object", "properties": {"approved": BOOLEAN}}
LIMITED = APPROVED | {"required": ["approved", "limit"]}
CLOSED = APPROVED | {"additionalProperties": False}
WIRE_ARGS = {"type": "object", "properties": {"to": {}, "amount": {"type": "integer"}}}
YES_OR_NO = {"approve": "yes", "deny": "no"}

ACCEPT, IGNORE = {"type": "accept"}, {"type": "ignore"}
EDIT = {"type": "edit", "args": {"action": "wire", "args": EDITED}}
INBOX_FLAGS = ("allow_accept", "allow_edit", "allow_ignore", "allow_respond")
MIDDLEWARE_DECISIONS = ("approve", "edit", "reject", "respond")

PLACE = {"namespace": "", "task": "task", "langgraph_id": "id"}
WIRE = ToolSignature(list(ASKED), list(ASKED))


def interrupt(source, question="Pay?", schema=None, args=None):
    marks = {"approvers": 1} | ({} if args is None else {"tool": "wire", "args": args})
    body = {"id": "first", "reason": "test", "metadata": metadata_for(question, marks)}
    return InterruptSpec(body | ({} if schema is None else {"responseSchema": schema}), source)


def in_node(schema=None, question="Pay?", **source):
    return interrupt(NodeSource(**PLACE, **source), question, schema)


def in_tool(schema=None, question="Pay?", **source):
    source = ToolSource(**PLACE, call="call", signature=WIRE, **source)
    return interrupt(source, question, schema, ASKED)


def inbox(flags=INBOX_FLAGS):
    action = {"action": "wire", "args": ASKED}
    request = {"action_request": action, "config": dict.fromkeys(flags, True)}
    schema = offered_schema(agent_inbox.review_of(request).allowed, WIRE_ARGS)
    return interrupt(NodeSource(**PLACE, index=0), [request], schema, ASKED)


def middleware(allowed=MIDDLEWARE_DECISIONS):
    source = MiddlewareBatchSource(**PLACE, index=0, allowed=list(allowed))
    question = {"action_requests": [], "review_configs": []}
    return interrupt(source, question, offered_schema(allowed, WIRE_ARGS), ASKED)


def middleware_per_call():
    source = MiddlewareCallSource(**PLACE, allowed=list(MIDDLEWARE_DECISIONS))
    question = {"type": "tool_approval", "tool_call_id": "call"}
    return interrupt(source, question, offered_schema(source.allowed, WIRE_ARGS), ASKED)


def before_node():
    return interrupt(BreakpointSource(namespace=""), schema=breakpoint_schema())


def before_call(args_schema=WIRE_ARGS):
    schema = breakpoint_schema(args_schema)
    return interrupt(BreakpointSource(namespace=""), schema=schema, args=ASKED)


def after_an_edit(asked):
    """The interrupt that the other approvers get."""
    marks = asked.marks | {"args": EDITED} if asked.shown_args else asked.marks
    body = asked.body | {"metadata": metadata_for(asked.question, marks)}
    edit = EarlierEdit(EDITED, asked.question, asked.shown_args)
    return InterruptSpec(body, replace(asked.source, earlier_edit=edit))


def approve(**fields):
    return VerdictDecision(YES | fields)


def deny(**fields):
    return VerdictDecision(NO | fields)


ABOUT_A_CALL = [
    in_tool(),
    in_tool(APPROVED),
    in_tool(BOOLEAN),
    in_tool(agent_answers=YES_OR_NO),
    inbox(),
    middleware(),
    before_call(),
]
