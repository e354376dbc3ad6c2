"""Refusing a decision that could fail the graph, or whose edit would be lost on the way.

A lost edit is the worse of the two: the call would be made with the arguments that nobody approved.
"""

from collections.abc import Collection
from typing import Any

from runwire_protocol.interrupts.decisions import Resolution, VerdictDecision
from runwire_protocol.interrupts.forms import form_of
from runwire_protocol.interrupts.forms.base import Form, OfferedForm
from runwire_protocol.interrupts.forms.own import UndeclaredForm
from runwire_protocol.interrupts.meaning import arguments_after, earlier_edit_of_answer, meaning_of
from runwire_protocol.interrupts.schemas import InvalidAnswer, has_property, validate
from runwire_protocol.interrupts.spec import InterruptSpec
from runwire_protocol.values import Json


def check(interrupt: InterruptSpec, decision: Resolution) -> None:
    """Raise `InvalidAnswer` for a decision that the interrupt does not take."""
    form = form_of(interrupt)
    if isinstance(decision, VerdictDecision) and form.verdict_of(decision) == "denied":
        return  # Anything can be denied, since a denial needs no answer that the graph takes.
    if isinstance(form, OfferedForm):
        form.validate(decision)
        _check_edited_names(interrupt, form.edit_in(decision))
    else:
        answer = meaning_of(interrupt, decision).answer
        validate(interrupt.schema, answer)
        _check_no_edit_is_lost(form, decision, answer)


def check_arguments(edit: Json, known: Collection[str]) -> None:
    """Raise `InvalidAnswer` for a misspelt name, which would leave the old value in force."""
    if unknown := [name for name in edit if name not in known]:
        takes = ", ".join(dict.fromkeys(known)) or "none"
        raise InvalidAnswer(f"The call has no argument {unknown[0]!r} to edit. It takes: {takes}.")


def _check_edited_names(interrupt: InterruptSpec, edit: Any) -> None:
    if not isinstance(edit, dict):
        return
    args_schema = interrupt.schema.get("properties", {}).get("editedArgs", {})
    if args_schema.get("additionalProperties"):
        return
    known = [*(interrupt.shown_args or ()), *(interrupt.first_args or ())]
    check_arguments(edit, [*known, *args_schema.get("properties", ())])


def _check_no_edit_is_lost(form: Form, decision: Resolution, answer: Any) -> None:
    interrupt, edit = form.interrupt, form.edit_in(decision)
    if edit is None:
        # A free answer reaches the graph as it is, and so without another approver's edit.
        if decision.apparent_verdict is None and earlier_edit_of_answer(interrupt) is not None:
            raise InvalidAnswer("Another approver has edited this. Approve, edit or deny it.")
        return
    if form.is_literal(decision) or isinstance(form, UndeclaredForm):
        return  # The graph gets the payload as it was sent.
    if arguments_after(interrupt, edit) is None and not _carries_edit(interrupt, answer):
        raise InvalidAnswer("This interrupt takes no such `editedArgs`.")


def _carries_edit(interrupt: InterruptSpec, answer: Any) -> bool:
    if not isinstance(answer, dict) or "editedArgs" not in answer:
        return False
    if not interrupt.is_schema_enforced:
        return True
    # A schema that is a class drops the fields that it neither names nor says that it keeps.
    schema = interrupt.schema
    return has_property(schema, "editedArgs") or bool(schema.get("additionalProperties"))
