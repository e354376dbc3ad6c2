"""Which approvals a policy has refused without being asked about them. It does no I/O.

A policy is a function of its `Access`. So a refusal also holds for each approval that is alike in
all that the policy read, for as long as one page takes.

Invariant: only refusals are kept. Nothing is granted but by asking about that very approval.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, TypeAlias

from runwire.identity import Between, Condition, Reads
from runwire.store.inbox import NO_OWNER, Candidate, Group

Action: TypeAlias = Literal["watch", "approve"]
_Fields: TypeAlias = tuple[str, ...]
_Shared: TypeAlias = Mapping[str, str | None]
_Refused: TypeAlias = dict[tuple[object, ...], Sequence[Condition]]
"""By the values of the fields that were read, the conditions under which a refusal may not hold."""

ACTIONS: tuple[Action, ...] = ("watch", "approve")
_OF_THE_CALL = {"tool", "args"}
_MOST_KEPT = 50_000


class Exclusions:
    def __init__(self) -> None:
        self._refused: dict[Action, dict[_Fields, _Refused]] = {action: {} for action in ACTIONS}

    def add(self, action: Action, refused: Candidate, reads: Reads) -> None:
        fields, unmet = reads.fields, reads.unmet
        if action == "watch":  # It is asked with no call.
            fields = fields - _OF_THE_CALL
            unmet = [one for one in unmet if one.field not in _OF_THE_CALL]
        if "args" in fields:  # Calls are seldom alike.
            return
        if unmet and fields & {"owner", "thread_id"}:
            # There may be as many such refusals as approvals, too many to keep a set of ids each.
            fields = fields | {one.field for one in unmet if not isinstance(one, Between)}
            unmet = [one for one in unmet if isinstance(one, Between)]
        names = tuple(sorted(fields))
        values = tuple([getattr(refused, name) for name in names])
        kept = self._refused[action].setdefault(names, {})
        if len(kept) == _MOST_KEPT:  # To forget costs only further questions.
            kept.clear()
        kept[values] = unmet or ()

    def covers(self, action: Action, candidate: Candidate) -> bool:
        for names, refused in self._refused[action].items():
            unmet = refused.get(tuple([getattr(candidate, name) for name in names]))
            if unmet is None:
                continue
            if not (unmet and any(one.holds_for(getattr(candidate, one.field)) for one in unmet)):
                return True
        return False

    def openings_in(self, group: Group) -> list[Condition] | None:
        """Give conditions of which an approval in the group must meet one, or else be refused.

        So an empty list excludes the whole group. It is `None` if no such thing is known.
        """
        shared, openings = _shared_by(group), list[Condition]()
        for action in ACTIONS:
            fewest = min(self._openings(action, shared), key=len, default=None)
            if fewest is None:
                return None
            openings += fewest
        return openings

    def _openings(self, action: Action, shared: _Shared) -> Iterator[list[Condition]]:
        """Yield those of each refusal that bears on approvals with these values."""
        for names, refused in self._refused[action].items():
            if not all(name in shared for name in names):
                continue
            unmet = refused.get(tuple([shared[name] for name in names]))
            if unmet is None:
                continue
            if not any(one.holds_for(shared[one.field]) for one in unmet if one.field in shared):
                yield [one for one in unmet if one.field not in shared]

    @property
    def go_by_owner(self) -> bool:
        """Tell whether some refusal holds for many approvals of one owner."""
        read = (names for action in ACTIONS for names in self._refused[action])
        return any("owner" in names and "thread_id" not in names for names in read)


def _shared_by(group: Group) -> _Shared:
    """Give the fields in which all of a group's approvals are alike."""
    shared: dict[str, str | None] = {}
    if group.kind:
        shared["agent"] = group.kind.agent
        if not group.kind.is_mixed:
            shared["tool"] = group.kind.tool
    if group.owner is not None:
        shared["owner"] = None if group.owner == NO_OWNER else group.owner
    if group.thread_id is not None:
        shared["thread_id"] = group.thread_id
    return shared
