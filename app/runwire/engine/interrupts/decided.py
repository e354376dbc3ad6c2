"""Sorting decided interrupts by who asked, so that each call of `interrupt()` finds its own.

A node that has paused runs again from its start, and asks each of its questions again. LangGraph
would answer them in the order of asking, which parallel tools do not keep. Here an answer belongs
to an asker, and to a position among that asker's questions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from runwire.engine.tools.tool_uses import ToolUse, key_for
from runwire.store.interrupts import Interrupt
from runwire_protocol.interrupts.changes import Edit
from runwire_protocol.interrupts.sources import BreakpointSource, MiddlewareBatchSource, ToolSource


class Asker(NamedTuple):
    """The code that calls `interrupt()`."""

    task: str
    call: str | None
    """The key of the tool use for which it asks, or `None` for the node's own code."""

    @classmethod
    def of(cls, task: str, use: ToolUse | None) -> Self:
        return cls(task, use.key if use else None)


@dataclass(frozen=True)
class DecidedQuestion:
    """What people have decided about one call of `interrupt()`."""

    interrupts: list[Interrupt]
    """There are several if the question lists several actions, and they are in its order."""
    edits: list[Edit]
    """All that approvers changed in the asker's arguments, at this question or another."""

    @property
    def first(self) -> Interrupt:
        """Any of them has the question and its form."""
        return self.interrupts[0]


def by_asker(decided: Sequence[Interrupt]) -> dict[Asker, list[Interrupt]]:
    """Breakpoints are left out, as nothing asks there."""
    found: dict[Asker, list[Interrupt]] = {}
    for interrupt in decided:
        source = interrupt.source
        if isinstance(source, BreakpointSource):
            continue
        asker = Asker(source.task, source.call)
        found.setdefault(asker, []).append(interrupt)
        # A tool that is run by hand is known by its input, so an edit of its call gives a new key.
        is_by_hand_for_call = isinstance(source, ToolSource) and source.signature is not None
        if is_by_hand_for_call and source.by_hand and (edit := interrupt.edit):
            found[Asker(source.task, key_for(source.by_hand, edit.after))] = found.pop(asker)
    return found


def by_position(own: Sequence[Interrupt]) -> dict[int, DecidedQuestion]:
    """Sort one asker's interrupts, which are oldest first, into its questions.

    A question that was put again takes its position from the earlier one.
    """
    edits = [interrupt.edit for interrupt in own if interrupt.edit]
    groups: dict[str, list[Interrupt]] = {}
    for interrupt in own:
        groups.setdefault(group_of(interrupt), []).append(interrupt)
    questions = {}
    for count, group in enumerate(groups.values()):
        group.sort(key=lambda interrupt: interrupt.source.index or 0)
        position = group[0].source.position
        questions[count if position is None else position] = DecidedQuestion(group, edits)
    return questions


def group_of(interrupt: Interrupt) -> str:
    """Give an id that the interrupts of one question share."""
    source = interrupt.source
    if source.group is not None:
        return source.group
    # In format 1, only a batch of the middleware's gave more than one interrupt.
    return source.langgraph_id if isinstance(source, MiddlewareBatchSource) else interrupt.id
