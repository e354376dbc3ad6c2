"""Which versions of the state a client may have been sent.

A stock client does not say which version its state began as. But state and messages reach it in one
stream, so the newest message that it has shows how far it has read at least, and the first turn
that it lacks shows how far at most. If nothing suggests that it was cut off, it has also read the
rest of that message's run.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from runwire.dialects.agui.posted import Post
from runwire.runs.control.locked_thread import LockedThread
from runwire.runs.control.lookups import Shown
from runwire_protocol.messages import Message


@dataclass(frozen=True)
class Window:
    """The client was sent the state as of cursor `since`, and perhaps those up to `until`."""

    since: int
    until: int
    unanswered_post: str | None = None
    """The id of an earlier POST of the client's, whose answer it may have missed."""
    if_stale: "Window | None" = None
    """The window to use instead if the thread's last POST was another client's."""


@dataclass(frozen=True)
class _Newest:
    """Of the messages that the client posts, the one that entered the log last."""

    message: Message
    cursor: int
    is_whole: bool
    """If not, the client was cut off in the middle of it, or has changed it."""


class SentState:
    def __init__(self, post: Post, thread: LockedThread) -> None:
        self._post, self._thread, self._lookups = post, thread, thread.lookups

    async def window(self) -> Window | None:
        """There is none for a client that has been sent nothing of the thread."""
        said = self._post.state_cursor
        if said is not None:
            return Window(said, said) if said > 0 else None
        newest = self._newest()
        if newest is None:
            return None
        missed = await self._missed_after(newest)
        window = await self._window_in_run(newest, newest.cursor, self._upper_bound(missed), missed)
        if not self._has_whole_transcript(newest, missed):
            return window

        # A POST that changed the state and left no message may have come since. Nothing tells
        # whether it was this client's, which has then read that answer too, so give both windows.
        last = await self._lookups.last_request_after(newest.cursor)
        if last is None:
            return window
        missed_since = [message for message in missed if message.cursor >= last.cursor]
        head = self._thread.view.cursor
        if_own = await self._window_in_run(newest, last.cursor, head, missed_since, last.request_id)
        return replace(if_own, if_stale=window)

    def _newest(self) -> _Newest | None:
        posted_messages = self._thread.posted
        newest, newest_cursor = None, 0
        for message in self._post.messages:
            cursor = posted_messages.first_cursor(message["id"])
            if cursor and cursor >= newest_cursor:
                newest, newest_cursor = message, cursor
        if newest is None:
            return None
        return _Newest(newest, newest_cursor, posted_messages.is_whole(newest["id"]))

    async def _missed_after(self, newest: _Newest) -> list[Shown]:
        """Give the messages that the log has and the client lacks."""
        later = await self._lookups.messages_after(newest.cursor)
        posted = self._post.messages
        posted_later = posted[posted.index(newest.message) + 1 :]
        # Some clients keep an answer under an id of their own, so it only seems to be missing.
        if any(message["role"] == "assistant" for message in posted_later):
            return [message for message in later if message.role == "user"]
        return later

    def _upper_bound(self, missed: Sequence[Shown]) -> int:
        """Give the cursor of the first turn that the client never saw, or else the log's head."""
        head = self._thread.view.cursor
        if self._thread.edited_message:  # It has dropped the later turns itself, having seen them.
            return head
        return min((message.cursor for message in missed if message.role == "user"), default=head)

    def _has_whole_transcript(self, newest: _Newest, missed: Sequence[Shown]) -> bool:
        """Tell whether the client lacks nothing, except an answer that it drops to regenerate."""
        if not newest.is_whole or self._thread.posted.is_off_branch(newest.message["id"]):
            return False
        # Clients never post activities.
        missed_roles = {message.role for message in missed if message.is_current} - {"activity"}
        may_regenerate = newest.message["role"] == "user" and not self._thread.new_messages
        if may_regenerate:
            return "user" not in missed_roles
        return not missed_roles

    async def _window_in_run(
        self,
        newest: _Newest,
        since: int,
        until: int,
        missed: Sequence[Shown],
        post_id: str | None = None,
    ) -> Window:
        """Give the window of a client that has read up to `since`, and perhaps the rest of its run.

        `post_id` is the POST that the client made there, if that is known.
        """
        run = await self._lookups.run_at(since)
        if run is None:
            return Window(since, until, post_id)
        if post_id is None and newest.message["role"] == "user":
            post_id = run.id  # A user's message enters with the run that its POST started.
        if run.last_cursor is None:  # The run is under way.
            return Window(since, until, post_id)
        if run.kind == "edit":  # It opens with the old state, which the client had changed.
            since = run.last_cursor

        missed_some = any(m.cursor <= run.last_cursor and m.role != "activity" for m in missed)
        was_cut_off = run.was_cut or missed_some or not newest.is_whole
        if was_cut_off or await self._may_repeat(post_id):
            return Window(since, until, post_id)
        return Window(max(since, run.last_cursor), until)

    async def _may_repeat(self, post_id: str | None) -> bool:
        """Tell whether this may be that POST again, from a client that never got its answer."""
        if post_id is None or self._thread.new_messages:
            return False
        if not self._post.resume:
            return True
        earlier = await self._lookups.request(post_id)
        return earlier is not None and self._post.has_decisions_of(earlier.fingerprint)
