"""What a client has changed in the state that it posts.

A stock client posts all of its state, changed or not. A value that differs from the thread's may be
an edit, or only an echo of an old version. To tell which takes the *base*: the version that the
client was sent. `sent_state` narrows down which versions that can be, and of those the nearest to
what is posted is taken. The edit is what differs from both the base and the state that stands.
"""

import contextlib
from dataclasses import dataclass

from runwire.dialects.agui.posted import Post
from runwire.dialects.agui.sent_state import SentState, Window
from runwire.runs.control.locked_thread import LockedThread
from runwire_protocol.merge import StateEdit, count_edits, differing_keys
from runwire_protocol.tally import tally
from runwire_protocol.values import Json, digest


async def find_state_edit(post: Post, thread: LockedThread) -> StateEdit | None:
    """Give the keys that the client has changed, with the values that they had in its base."""
    current, postable = thread.view.state, thread.postable_keys
    # A null for a key that the thread does not have is a client's way to leave it unset.
    values = {
        key: value
        for key, value in post.state.items()
        if key in postable and (value is not None or key in current)
    }
    differing = differing_keys(values, current)
    if not differing:
        return None
    posted = _PostedState(post, thread, values, differing)
    window = await SentState(post, thread).window()
    if window is None:
        return posted.edit_from(current)
    edit = await posted.edit_within(window)
    if edit is None and _runs_on_state_again(post, thread):
        return posted.edit_from(current)
    return edit


def _runs_on_state_again(post: Post, thread: LockedThread) -> bool:
    """Tell whether an up-to-date client posts only state, after a turn that had no message.

    Such turns leave no message by which to tell whether the client has seen them. So a value that
    looks like an echo of an old version is taken as meant.
    """
    if thread.new_messages or thread.edited_message or post.resume:
        return False
    if post.state_cursor is not None:
        return False
    return thread.posted.is_in_step() and thread.last_turn.had_no_message


@dataclass(frozen=True)
class _PostedState:
    post: Post
    thread: LockedThread
    values: Json
    """The posted keys that a client may set."""
    differing: set[str]
    """Those of them whose value is not the thread's."""

    def edit_from(self, base: Json, base_if_stale: Json | None = None) -> StateEdit | None:
        changed = differing_keys(self.values, base) & self.differing
        if not changed:
            return None
        edit = StateEdit(state=_only(changed, self.values), base=_only(changed, base))
        if base_if_stale is not None:
            edit["base_if_stale"] = _only(changed, base_if_stale)
        return edit

    async def edit_within(self, window: Window) -> StateEdit | None:
        base = await self._base_within(window)
        if window.if_stale is None:
            return self.edit_from(base)
        # The client may be up to date or stale. A single change is taken as made. If it would have
        # had to make several, and being stale explains any of them, it is stale.
        stale_base = await self._base_within(window.if_stale)
        edits_if_current = count_edits(base, self.values)
        edits_if_stale = count_edits(stale_base, self.values)
        if edits_if_current > 1 and edits_if_current > edits_if_stale:
            return self.edit_from(stale_base)
        return self.edit_from(base, stale_base)

    async def _base_within(self, window: Window) -> Json:
        view = self.thread.view
        # A client that missed the answer to its POST still has what it posted then.
        kept = await self._posted_in(window.unanswered_post) if window.unanswered_post else {}
        if self.thread.lookups.is_pruned(window.since):
            return await self._base_from_digests(window.since) | kept
        if window.since >= view.cursor:
            return view.state | kept
        return await self._nearest_version(window, kept)

    async def _nearest_version(self, window: Window, kept: Json) -> Json:
        """Of versions that are equally near, the oldest wins: the client is surest to have it."""
        nearest = self.thread.view.state | kept
        fewest_edits: int | None = None
        versions = self.thread.lookups.states(window.since, window.until)
        async with contextlib.aclosing(versions):
            async for version in versions:
                # Only the oldest can be mixed with what was kept. A later one has replaced that.
                is_oldest = fewest_edits is None
                candidates = [version | kept, version] if is_oldest and kept else [version]
                for candidate in candidates:
                    edits = count_edits(candidate, self.values)
                    if fewest_edits is None or edits < fewest_edits:
                        nearest, fewest_edits = candidate, edits
        return nearest

    async def _base_from_digests(self, since: int) -> Json:
        """Retention has left only digests of old values. They show an echo, but give no base.

        So a key that has changed since is left out, unless the client echoes one of its values.
        """
        lost = await self.thread.lookups.values_lost_after(since, self.differing)
        changed_since = {key for key, _ in lost}
        echoed = {key for key in self.differing if lost & _hashes_of(key, self.values[key])}
        current = self.thread.view.state
        return _only(current.keys() - changed_since, current) | _only(echoed, self.values)

    async def _posted_in(self, post_id: str) -> Json:
        """Give what is known of an earlier POST's state: its edit, and what this one repeats."""
        earlier = await self.thread.lookups.request(post_id)
        if earlier is None:
            return {}
        repeated = _only(self.post.state_keys_as_in(earlier.fingerprint), self.values)
        if earlier.run_id != post_id:  # It joined a run, so no spec has its edit.
            return repeated
        edit = await self.thread.lookups.state_edit_of(post_id)
        return edit["state"] | repeated if edit else repeated


def _hashes_of(key: str, value: object) -> set[tuple[str, str]]:
    """Format 1 has stored a plain digest."""
    return {(key, tally(key, value)), (key, digest(value))}


def _only(keys: set[str], state: Json) -> Json:
    return {key: value for key, value in state.items() if key in keys}
