"""Counting approvers.

Invariant: one denial decides. Any other decision takes all the approvers, who must each have said
the same of what they were shown. So an edit by one is put to the others as a new interrupt.
"""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

from runwire_protocol.interrupts.body import as_previous, metadata_for, question_in
from runwire_protocol.interrupts.changes import Edit, with_edit
from runwire_protocol.interrupts.decisions import Resolution
from runwire_protocol.interrupts.forms import form_of
from runwire_protocol.interrupts.meaning import arguments_after, meaning_of
from runwire_protocol.interrupts.sources import EarlierEdit
from runwire_protocol.interrupts.spec import InterruptSpec
from runwire_protocol.patch import same
from runwire_protocol.values import Json, encode


@dataclass(frozen=True)
class Repeated:
    """This person has said the same before, so nothing changes."""


@dataclass(frozen=True)
class Counted:
    """The decision counts, but others have yet to agree."""


@dataclass(frozen=True)
class Settled:
    """Enough people agree."""

    decision: Resolution


@dataclass(frozen=True)
class Edited:
    """The decision has an edit that the others have not seen."""

    replacement: InterruptSpec
    """The interrupt that shows it to them."""


Tally: TypeAlias = Repeated | Counted | Settled | Edited


def approvers_needed(interrupt: InterruptSpec, decision: Resolution) -> int:
    """Give how many people must make this decision for it to stand."""
    if form_of(interrupt).verdict_of(decision) == "denied":
        return 1
    return interrupt.marks["approvers"]


def tally(
    interrupt: InterruptSpec,
    decision: Resolution,
    actor: str | None,
    earlier: Mapping[str | None, Resolution],
) -> Tally:
    """Count a decision. `earlier` has the latest decision of each person who has made one."""
    needed = approvers_needed(interrupt, decision)
    if needed == 1:
        return Settled(decision)
    meaning = meaning_of(interrupt, decision)
    agreeing = {
        name: theirs
        for name, theirs in earlier.items()
        if meaning_of(interrupt, theirs).agrees_with(meaning)
    }
    # After a failed run an interrupt is open again with all its approvals, and a repeat settles it.
    if actor in agreeing and len(agreeing) < needed:
        return Repeated()
    agreeing[actor] = decision
    if len(agreeing) >= needed:
        all_waive = all(one.even_if_changed for one in agreeing.values())
        return Settled(replace(decision, even_if_changed=all_waive))
    edited = new_edit(interrupt, decision)
    if edited is None:
        return Counted()
    return Edited(_showing_edit(interrupt, edited, meaning.arguments, actor))


def new_edit(interrupt: InterruptSpec, decision: Resolution) -> Json | None:
    """Give the edit of an approval, if the interrupt does not show it already."""
    form = form_of(interrupt)
    edit = form.edit_in(decision)
    if form.verdict_of(decision) != "approved" or not isinstance(edit, dict):
        return None
    arguments = arguments_after(interrupt, edit)
    if arguments is not None:
        return None if same(arguments, interrupt.shown_args) else arguments
    earlier = interrupt.source.earlier_edit
    return None if earlier and same(edit, earlier.edited) else edit


def id_after_edit(interrupt_id: str) -> str:
    """Give the id of the interrupt that replaces this one if it is edited.

    It is another id, so that a click on the old card approves nothing unseen. It follows from the
    old one, so that a late denial can be passed on.
    """
    return str(uuid.uuid5(uuid.NAMESPACE_OID, interrupt_id))


def _showing_edit(
    old: InterruptSpec, edited: Json, arguments: Json | None, actor: str | None
) -> InterruptSpec:
    """`arguments` is `None` for an edit that is only part of the answer, and so changes no call."""
    message = f"{actor} has approved this with other arguments: {encode(edited).decode()}"
    marks = old.marks.copy()
    if arguments is not None:
        marks["args"] = arguments
    # The old message may quote the old arguments, also where the question repeats it.
    texts = {old.body["message"]: message} if "message" in old.body else {}
    edit = Edit(old.marks.get("args", {}), marks.get("args", {}))
    question = with_edit(question_in(old.body), edit, texts)
    marks["previous"] = as_previous(old.body, question)

    body = old.body.copy()
    body["id"] = id_after_edit(old.id)
    body["message"] = message
    body["metadata"] = metadata_for(question, marks)
    earlier_edit = EarlierEdit(edited, old.question, old.first_args)
    return InterruptSpec(body, replace(old.source, earlier_edit=earlier_edit))
