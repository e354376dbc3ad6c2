"""What a decision means for the interrupt that it resolves.

Invariant: a denial reaches a graph only in a form that the graph has declared. Where it has
declared none, the tool is not run or the turn ends.

An edit (`editedArgs`) goes one of two ways. If it is about a call, it changes that call's
arguments. If not, it is only a part of the answer, for the graph's own code to read.
"""

from dataclasses import dataclass, replace
from typing import Any

from runwire_protocol.interrupts.body import Effect, InterruptMarks
from runwire_protocol.interrupts.decisions import Resolution, Verdict, VerdictDecision
from runwire_protocol.interrupts.forms import form_of
from runwire_protocol.interrupts.forms.agent_inbox import requests_in
from runwire_protocol.interrupts.forms.base import Form, without
from runwire_protocol.interrupts.forms.own import UndeclaredForm
from runwire_protocol.interrupts.sources import ToolSource
from runwire_protocol.interrupts.spec import InterruptSpec
from runwire_protocol.patch import same
from runwire_protocol.values import Json


@dataclass(frozen=True)
class Meaning:
    verdict: Verdict | None
    """`None` is for a free answer, which only the graph knows how to read."""
    effect: Effect = "answer"
    answer: Any = None
    """What `interrupt()` is to return."""
    arguments: Json | None = None
    """The arguments with which the call is to be made, if an approver has edited them."""
    terms: Any = None
    """What several approvers must agree on: not their reasons, nor how each spells a yes."""

    def agrees_with(self, other: "Meaning") -> bool:
        if "denied" in (self.verdict, other.verdict):
            return self.verdict == other.verdict
        return same(self.terms, other.terms)


def meaning_of(interrupt: InterruptSpec, decision: Resolution) -> Meaning:
    form = form_of(interrupt)
    verdict = form.verdict_of(decision)
    if verdict == "denied":
        return _denial(form, decision)
    return _going_ahead(form, _with_earlier_edit(interrupt, decision), verdict)


def _denial(form: Form, decision: Resolution) -> Meaning:
    if form.is_literal(decision):
        return Meaning("denied", answer=decision.payload)
    if answers := form.denials(decision):
        return Meaning("denied", answer=answers[0])
    source = form.interrupt.source
    # A model can be told that its call was skipped. But a tool that a node runs by hand, for none
    # of the model's calls, is just more of that node's code.
    if isinstance(source, ToolSource) and (source.signature or not source.by_hand):
        return Meaning("denied", "skip_call")
    return Meaning("denied", "end_turn")


def _going_ahead(form: Form, decision: Resolution, verdict: Verdict | None) -> Meaning:
    """Give the meaning of an approval, or of a free answer."""
    interrupt = form.interrupt
    arguments = arguments_after(interrupt, form.edit_in(decision))
    edits_call = arguments is not None
    if not edits_call and interrupt.source.earlier_edit:
        # What is shown is another approver's edit. In the graph, the call has its first arguments.
        arguments = interrupt.shown_args

    # For that reason the Agent Inbox's literal `accept` would mean those first arguments.
    would_undo_edit = form.reviews_action and arguments is not None and not edits_call
    if form.is_literal(decision) and not would_undo_edit:
        answer = decision.payload
    else:
        answer = form.approval(decision, arguments)

    # Two approvers may spell one edit differently, so the arguments that it leads to are compared.
    rest = without(answer, "editedArgs") if edits_call else answer
    if verdict == "approved" and not form.may_say_more_than_yes(rest):
        rest = {"approved": True}
    terms = [interrupt.shown_args if arguments is None else arguments, without(rest, "reason")]
    return Meaning(verdict, "answer", answer, arguments, terms)


def _with_earlier_edit(interrupt: InterruptSpec, decision: Resolution) -> Resolution:
    """To approve another approver's edit is to send it too, unless one sends an edit oneself."""
    edit = earlier_edit_of_answer(interrupt)
    if edit is None or decision.apparent_verdict != "approved":
        return decision
    return replace(decision, payload={"approved": True, "editedArgs": edit} | decision.fields)


def earlier_edit_of_answer(interrupt: InterruptSpec) -> Json | None:
    """Give another approver's edit if it changes no call, so that only the answer can carry it."""
    earlier = interrupt.source.earlier_edit
    if earlier and arguments_after(interrupt, earlier.edited) is None:
        return earlier.edited
    return None


def arguments_after(interrupt: InterruptSpec, edit: Any) -> Json | None:
    """Give the arguments that an edit leaves the call with, or `None` if it changes no call."""
    shown, source = interrupt.shown_args, interrupt.source
    if not isinstance(edit, dict) or not isinstance(shown, dict):
        return None
    signature = source.signature if isinstance(source, ToolSource) else None
    if signature is None or requests_in(interrupt.question):
        return edit  # The question is about the arguments as a whole, so the edit replaces them.
    # A tool's own question may offer only some of its arguments, or something else altogether.
    if not edit.keys() <= {*shown, *signature.parameters}:
        return None
    is_whole = signature.required and edit.keys() >= set(signature.required)
    return edit if is_whole else shown | edit


def verdict_marks(interrupt: InterruptSpec) -> InterruptMarks:
    """Give the marks that tell clients what `approve` and `deny` would do."""
    approval = meaning_of(interrupt, VerdictDecision.of(True))
    denial = meaning_of(interrupt, VerdictDecision.of(False))
    marks: InterruptMarks = {"onDeny": denial.effect}
    if not isinstance(form_of(interrupt), UndeclaredForm):
        marks["answers"] = {"approve": approval.answer}
        if denial.effect == "answer":
            marks["answers"]["deny"] = denial.answer
    return marks
