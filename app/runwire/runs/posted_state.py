"""What a client has changed in the state that it posts.

A stock client posts all of its state, and does not say which version that began as. Its messages
tell how far it has read, and the log has each state that was sent from then on.
"""

import contextlib
from collections.abc import AsyncGenerator, Collection
from dataclasses import dataclass

from runwire.engine.progress import Log
from runwire.runs.posted import History, Post
from runwire.store import log, messages, runs, views
from runwire.store.database import Queries
from runwire_protocol import events, patch
from runwire_protocol.merge import count_edits, merge
from runwire_protocol.values import Json, decode, digest

_STATE_EVENT = b'{"type":"STATE_'


def merge_into_view(run_log: Log, edit: Json) -> Json:
    """Give a client's edit as one of the state that now stands, and log what gives way to it."""
    now = run_log.view.state
    changes, conflicts = merge(edit.get("base", now), edit["state"], now)
    if conflicts:
        run_log.emit(events.custom(events.CONFLICT, {"conflicts": conflicts}))
    return {"base": {key: now[key] for key in changes if key in now}, "state": changes}


@dataclass(frozen=True)
class _Window:
    """The client was sent the state as of cursor `since`, and perhaps those up to `until`."""

    since: int
    until: int
    was_cut: bool = False
    """It lacks a part of the run, so it may have been sent no state at all."""


class PostedState:
    def __init__(self, db: Queries, stored: views.Stored, post: Post, history: History) -> None:
        self._db, self._post, self._history = db, post, history
        self._view, self._pruned_cursor = stored.view, stored.thread.get("pruned_cursor", 0)

    async def edit(self, postable: Collection[str], brings_message: bool, rewinds: bool) -> Json:
        """Give the keys that the client has changed as `state`, and as `base` what they were."""
        now = self._view.state
        posted = {
            key: value
            for key, value in self._post.state.items()
            if key in postable and (value is not None or key in now)
        }
        differing = _differing(posted, now)
        window = await self._window(brings_message, rewinds) if differing else None
        base = await self._base(window, posted, differing) if window else now
        state = {key: posted[key] for key in _differing(posted, base) & differing}
        return {"base": {k: base[k] for k in state if k in base}, "state": state} if state else {}

    async def _window(self, brings_message: bool, rewinds: bool) -> _Window | None:
        """There is none for a client that holds nothing of the thread."""
        view, thread_id = self._view, self._post.thread_id
        if (cursor := self._post.state_cursor) is not None:
            return _Window(cursor, cursor) if cursor else None
        held = {m["id"]: self._history.first_cursor(m["id"], view) for m in self._post.messages}
        newest = max(reversed(self._post.messages), key=lambda m: held[m["id"]] or 0, default=None)
        if newest is None or (since := held[newest["id"]]) is None:
            return None
        lacking = await messages.shown_after(self._db, thread_id, since)
        lacking += [
            (view.first_seen[message["id"]], message["role"])
            for message in view.messages
            if view.first_seen.get(message["id"], 0) > since
        ]
        # A client that edits a message has dropped the later turns itself.
        turns = [at for at, role in lacking if role == "user" and not rewinds]
        until = min(turns, default=view.cursor)
        run = await runs.around(self._db, thread_id, since)
        if run is None or run.last_cursor is None:
            return _Window(since, until, was_cut=True)
        lacks_some = any(at <= run.last_cursor for at, role in lacking if role != "activity")
        asks_again = newest["role"] == "user" and not brings_message
        if lacks_some or asks_again or not self._history.is_whole(newest["id"]):
            return _Window(since, until, was_cut=True)
        return _Window(run.last_cursor, until)

    async def _base(self, window: _Window, posted: Json, differing: set[str]) -> Json:
        """Give the version that is nearest to what is posted. Of equals, the oldest is surest."""
        thread_id, base = self._post.thread_id, self._view.state
        if window.since <= self._pruned_cursor:
            # Retention has left only digests, which tell an echo but not what an edit was.
            past = await views.past_values(self._db, thread_id, differing, window.since)
            past |= self._view.past_values.keys()
            changed = {key for key, _ in past}
            base = {key: value for key, value in base.items() if key not in changed}
            base |= {key: posted[key] for key in differing if (key, digest(posted[key])) in past}
        elif window.since < self._view.cursor:
            fewest = None
            async with contextlib.aclosing(self._versions(window)) as versions:
                async for version in versions:
                    edits = count_edits(version, posted)
                    if fewest is None or edits < fewest:
                        base, fewest = version, edits
        return base | (await self._posted_before(posted) if window.was_cut else {})

    async def _versions(self, window: _Window) -> AsyncGenerator[Json, None]:
        """Each run logs a snapshot as it starts, and patches after it."""
        thread_id = self._post.thread_id
        run = await runs.around(self._db, thread_id, window.since)
        first = (run and run.first_cursor) or 1
        state: Json | None = None
        async for chunk in log.between(self._db, thread_id, first, window.until):
            for cursor, line in enumerate(chunk.lines.split(b"\n"), chunk.first):
                if cursor <= window.until and line.startswith(_STATE_EVENT):
                    if state is not None and cursor > window.since:
                        yield state
                    event = decode(line)
                    is_whole = "snapshot" in event
                    state = (
                        event["snapshot"] if is_whole else patch.apply(state or {}, event["delta"])
                    )
        if state is not None:
            yield state

    async def _posted_before(self, posted: Json) -> Json:
        """Give the values that came with the client's last message too."""
        last = self._history.last_user()
        earlier = (
            last and last.run_id and await runs.resolve(self._db, self._post.thread_id, last.run_id)
        )
        digests = earlier["fingerprint"].get("state", {}) if earlier else {}
        return {key: value for key, value in posted.items() if digests.get(key) == digest(value)}


def _differing(posted: Json, other: Json) -> set[str]:
    return {
        key
        for key, value in posted.items()
        if key not in other or not patch.same(value, other[key])
    }
