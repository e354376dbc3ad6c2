"""The approvals that are worth asking a policy about, newest first.

The search starts with all approvals as one group. As the policy refuses some, a group gives way to
narrower ones, and those that are excluded are read no further. The rest are merged.

Invariant: an approval is left out only if the exclusions cover it, and it is not the user's own.
"""

import bisect
from collections.abc import AsyncGenerator, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import attrgetter

from runwire.identity import Condition, OneOf
from runwire.runs.reading.exclusions import Exclusions
from runwire.store import inbox
from runwire.store.database import Database
from runwire.store.inbox import Candidate, Group, Kind, Listing, Place

BATCH_ROWS = 250
FIRST_NARROWING_ROWS = 16
"""A group is read this far before narrower ones are looked for."""
FEW_GROUPS = 250
"""A group may give way to so many, and to one more for each of its rows that has been read. So
narrowing never costs much more than the reading that it is to save."""
_MOST_GROUPS = 5000

_PLACE = attrgetter("place")


@dataclass(slots=True)
class _Reader:
    group: Group
    place: Place
    """All of the group's approvals from here on, and newer ones, have been read."""
    narrows_at: int
    rows_read: int = 0


class InboxSearch:
    def __init__(self, db: Database, listing: Listing, user_id: str, excluded: Exclusions) -> None:
        self._db, self._listing, self._excluded = db, listing, excluded
        self._user_id = user_id
        self._started: set[Group] = set()
        self._kinds: list[Kind] | None = None
        # Both lists have the newest place last.
        self._readers: list[_Reader] = []
        self._waiting: list[Candidate] = []

    async def batches(self, before: Place, wanted: int) -> AsyncGenerator[list[Candidate], None]:
        """Yield each candidate once. What the caller excludes meanwhile narrows the search."""
        rows = min(wanted, BATCH_ROWS)
        self._start([Group(thread_id=self._listing.thread_id)], before)
        while self._readers:
            newest = self._readers[-1]
            narrower = await self._narrow(newest)
            if narrower is None:
                await self._read(rows)
                rows = BATCH_ROWS
            else:
                self._readers.pop()
                self._start([Group(owner=self._user_id), *narrower], newest.place)
            yield self._take_ready()

    def _start(self, groups: Iterable[Group], place: Place) -> None:
        is_filtered = self._listing.agent or self._listing.tool
        for group in groups:
            if group not in self._started:
                self._started.add(group)
                # Among all kinds, Postgres might walk far for one that passes the filter.
                narrows_at = 0 if is_filtered and not group.kind else FIRST_NARROWING_ROWS
                self._readers.append(_Reader(group, place, narrows_at))

    def _take_ready(self) -> list[Candidate]:
        """Take the candidates that every reader has passed. Two groups may have the same one."""
        first = 0
        if self._readers:
            first = bisect.bisect_left(self._waiting, self._readers[-1].place, key=_PLACE)
        ready = {one.place: one for one in reversed(self._waiting[first:])}
        del self._waiting[first:]
        return list(ready.values())

    async def _read(self, rows: int) -> None:
        """Share that many rows among the readers that may have some of the next that many."""
        first = len(self._readers) - rows
        if len(self._waiting) >= rows:
            oldest = self._waiting[-rows].place
            first = max(first, bisect.bisect_right(self._readers, oldest, key=_PLACE))
        first = max(first, 0)
        readers = [one for one in self._readers[first:] if not self._is_excluded(one.group)]
        del self._readers[first:]
        each = rows // len(readers)
        starts = [(reader.group, reader.place) for reader in readers]
        found = await inbox.candidates(self._db, self._listing, starts, each)
        for reader in readers:
            candidates = found[reader.group]
            self._waiting += candidates
            if len(candidates) == each:
                reader.place = min(one.place for one in candidates)
                reader.rows_read += each
                bisect.insort(self._readers, reader, key=_PLACE)
        self._waiting.sort(key=_PLACE)

    def _is_excluded(self, group: Group) -> bool:
        return self._openings_in(group) == []

    def _openings_in(self, group: Group) -> list[Condition] | None:
        """The user's own approvals are read whatever the policy says, and so is a single thread."""
        if group.owner == self._user_id or self._listing.thread_id:
            return None
        return self._excluded.openings_in(group)

    async def _narrow(self, reader: _Reader) -> Sequence[Group] | None:
        """Give the groups that can take the place of the reader's, or `None` to read on."""
        group = reader.group
        openings = self._openings_in(group)
        if openings == []:
            return []
        if group.thread_id or reader.rows_read < reader.narrows_at:
            return None
        reader.narrows_at = 4 * reader.rows_read + 1
        most = min(FEW_GROUPS + reader.rows_read, _MOST_GROUPS)
        if openings:
            meeting = await self._meeting_any(reader, openings, most)
            if meeting is not None:
                return meeting
        return await self._split(reader, most)

    async def _meeting_any(
        self, reader: _Reader, conditions: Sequence[Condition], most: int
    ) -> list[Group] | None:
        narrower: list[Group] = []
        for condition in conditions:
            meeting = await self._meeting(reader, condition, most)
            if meeting is None:
                return None
            narrower += meeting
        return narrower

    async def _meeting(
        self, reader: _Reader, condition: Condition, most: int
    ) -> list[Group] | None:
        """Give at most so many groups, which have all of the reader's that meets the condition."""
        kind = reader.group.kind
        if isinstance(condition, OneOf):
            groups = _groups_of(condition, kind)
            if len(condition.ids) <= most:
                return list(groups)
            return await self._not_empty(groups, reader.place, most)
        if kind is None:
            return None
        ids = await inbox.threads_within(self._db, self._listing, kind, condition, most)
        return None if ids is None else [Group(thread_id=thread_id) for thread_id in ids]

    async def _not_empty(
        self, groups: Iterator[Group], before: Place, most: int
    ) -> list[Group] | None:
        kept: list[Group] = []
        while starts := [(group, before) for group in islice(groups, BATCH_ROWS)]:
            found = await inbox.candidates(self._db, self._listing, starts, each=1)
            kept += [group for group, candidates in found.items() if candidates]
            if len(kept) > most:
                return None
        return kept

    async def _split(self, reader: _Reader, most: int) -> list[Group] | None:
        group = reader.group
        if group.kind is None:
            kinds = self._kinds = self._kinds or await inbox.kinds(self._db, self._listing, most)
            return None if kinds is None else [Group(kind, group.owner) for kind in kinds]
        # To start a group costs more than to read a row, so a small kind is read to its end.
        if group.owner is None and self._excluded.go_by_owner and reader.rows_read >= FEW_GROUPS:
            owners = await inbox.owners(self._db, self._listing, group.kind, most)
            return None if owners is None else [Group(group.kind, owner) for owner in owners]
        return None


def _groups_of(condition: OneOf, kind: Kind | None) -> Iterator[Group]:
    for listed in condition.ids:
        # A policy may list what is no id and Postgres would refuse, or a subclass of `str`.
        if isinstance(listed, str) and listed and "\0" not in listed:
            text = listed.encode(errors="replace").decode()
            yield Group(kind, text) if condition.field == "owner" else Group(thread_id=text)
