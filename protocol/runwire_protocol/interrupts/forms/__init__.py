"""The forms in which an interrupt can declare its answer. The first that applies is its form.

| Form             | Declared by                     | `approve` gives      | `deny` gives         |
|------------------|---------------------------------|----------------------|----------------------|
| `BreakpointForm` | A breakpoint, or the budget     | No answer is needed  | No answer            |
| `MiddlewareForm` | `HumanInTheLoopMiddleware`      | `{type: "approve"}`  | `{type: "reject"}`   |
| `AgentInboxForm` | A request of the Agent Inbox    | `[{type: "accept"}]` | `[{type: "ignore"}]` |
| `ApprovedForm`   | A schema with `approved`        | `{approved: true}`   | `{approved: false}`  |
| `BooleanForm`    | A schema for a boolean          | `true`               | `false`              |
| `AgentForm`      | `Agent(answers=)`               | Its `approve`        | Its `deny`           |
| `UndeclaredForm` | Nothing                         | `{approved: true}`   | No answer            |

To add one, subclass `OfferedForm` or `OwnForm` of `base`, and give it a place in `declared_form`.
"""

from typing import Any

from runwire_protocol.interrupts.forms import agent_inbox, middleware, own
from runwire_protocol.interrupts.forms.base import Form
from runwire_protocol.interrupts.forms.breakpoint import BreakpointForm
from runwire_protocol.interrupts.sources import BreakpointSource
from runwire_protocol.interrupts.spec import InterruptSpec
from runwire_protocol.values import Json


def form_of(interrupt: InterruptSpec) -> Form:
    if isinstance(interrupt.source, BreakpointSource):
        return BreakpointForm(interrupt)
    agent_has_answers = interrupt.agent_answers is not None
    form = declared_form(interrupt.question, interrupt.schema, agent_has_answers)
    return form(interrupt)


def declared_form(question: Any, schema: Json, agent_has_answers: bool) -> type[Form]:
    """Tell which form a call of `interrupt()` declares."""
    if middleware.mode_of(question):
        return middleware.MiddlewareForm
    if agent_inbox.requests_in(question):
        return agent_inbox.AgentInboxForm
    if own.has_approved_field(schema):
        return own.ApprovedForm
    if own.is_for_boolean(schema):
        return own.BooleanForm
    return own.AgentForm if agent_has_answers else own.UndeclaredForm
