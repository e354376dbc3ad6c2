"""What a client has changed in the state that it posts.

The log has each version of the state. Of those that the client may have been sent, the nearest to
what it posts is taken for the one that it began with.
"""

import contextlib
from collections.abc import AsyncGenerator, Collection

from runwire.runs.control.posted import Post
from runwire.runs.control.sent_state import Reader, Window
from runwire.store import log, runs, views
from runwire.store.database import Queries
from runwire_protocol import patch
from runwire_protocol.merge import StateEdit, count_edits, differing_keys
from runwire_protocol.values import Json, decode, digest

_STATE_EVENT = b'{"type":"STATE_'


class PostedState:
    def __init__(self, db: Queries, stored: views.Stored, post: Post) -> None:
        self._db, self._post = db, post
        self._view, self._pruned_cursor = stored.view, stored.thread.get("pruned_cursor", 0)

    async def edit(self, postable: Collection[str], reader: Reader | None) -> StateEdit | None:
        """Give the keys that the client has changed as `state`, and as `base` what they were.

        With no `reader`, it has changed all that differs from the state that stands.
        """
        now = self._view.state
        posted = {
            key: value
            for key, value in self._post.state.items()
            if key in postable and (value is not None or key in now)
        }
        differing = differing_keys(posted, now)
        window = await reader.window() if reader and differing else None
        bases = await self._bases(window, posted, differing) if window else {"base": now}
        state = {key: posted[key] for key in differing_keys(posted, bases["base"]) & differing}
        if not state:
            return None
        trimmed = {name: {k: base[k] for k in state if k in base} for name, base in bases.items()}
        edit = StateEdit(state=state, base=trimmed["base"])
        if "base_if_stale" in trimmed:
            edit["base_if_stale"] = trimmed["base_if_stale"]
        return edit

    async def _bases(self, window: Window, posted: Json, differing: set[str]) -> dict[str, Json]:
        """One change is taken as made. With more, a client is stale if that explains any."""
        base = await self._base(window, posted, differing)
        if window.if_stale is None:
            return {"base": base}
        older = await self._base(window.if_stale, posted, differing)
        if count_edits(base, posted) > max(count_edits(older, posted), 1):
            return {"base": older}
        return {"base": base, "base_if_stale": older}

    async def _base(self, window: Window, posted: Json, differing: set[str]) -> Json:
        """Give the version that is nearest to what is posted. Of equals, the oldest is surest."""
        thread_id, base = self._post.thread_id, self._view.state
        own = await self._posted_before(window.own_post, posted) if window.own_post else {}
        if window.since <= self._pruned_cursor:
            # Retention has left only digests, which tell an echo but not what an edit was.
            past = await views.past_values(self._db, thread_id, differing, window.since)
            past |= self._view.past_values.keys()
            changed = {key for key, _ in past}
            base = {key: value for key, value in base.items() if key not in changed}
            return base | {k: posted[k] for k in differing if (k, digest(posted[k])) in past} | own
        if window.since >= self._view.cursor:
            return base | own
        fewest = None
        async with contextlib.aclosing(self._versions(window)) as versions:
            async for version in versions:
                for candidate in [version | own, version] if own and fewest is None else [version]:
                    edits = count_edits(candidate, posted)
                    if fewest is None or edits < fewest:
                        base, fewest = candidate, edits
        return base | own if fewest is None else base

    async def _versions(self, window: Window) -> AsyncGenerator[Json, None]:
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

    async def _posted_before(self, post_id: str, posted: Json) -> Json:
        """Give what is known of an earlier POST's state: its edits, and what is posted again."""
        thread_id = self._post.thread_id
        if (earlier := await runs.resolve(self._db, thread_id, post_id)) is None:
            return {}
        digests = earlier["fingerprint"].get("state", {})
        again = {key: value for key, value in posted.items() if digests.get(key) == digest(value)}
        if earlier["run_id"] != post_id:
            return again
        edit = (await runs.spec_of(self._db, thread_id, post_id)).state_edit
        return edit["state"] | again if edit else again
