"""Which versions of the state a client may have been sent.

A stock client posts all of its state, and does not say which version that began as. Its messages
tell how far it has read, and the record of the thread's POSTs how far their answers got.
"""

from dataclasses import dataclass, replace

from runwire.runs.control.posted import History, Post
from runwire.store import messages, runs
from runwire.store.database import Queries
from runwire.store.messages import Shown
from runwire_protocol.values import Message, digest
from runwire_protocol.view import View


@dataclass(frozen=True)
class Window:
    """The client was sent the state as of cursor `since`, and perhaps those up to `until`."""

    since: int
    until: int
    own_post: str | None = None
    """The id of a POST whose answer it may have missed, and so hold what it posted then."""
    if_stale: "Window | None" = None
    """The window if the thread's last POST, which left no message to tell by, was another's."""


@dataclass(frozen=True)
class Reader:
    """A client, as one POST shows it."""

    db: Queries
    view: View
    post: Post
    history: History
    brings_message: bool
    rewinds: bool

    async def window(self) -> Window | None:
        """There is none for a client that holds nothing of the thread."""
        if (cursor := self.post.state_cursor) is not None:
            return Window(cursor, cursor) if cursor else None
        held = [(self.history.first_cursor(m["id"], self.view), m) for m in self.post.messages]
        logged = [(cursor, message) for cursor, message in reversed(held) if cursor]
        if not logged:
            return None
        since, newest = max(logged, key=lambda pair: pair[0])
        lacking = await self._lacking(since, newest)
        # A client that edits a message has dropped the later turns itself.
        turns = [one.cursor for one in lacking if one.role == "user" and not self.rewinds]
        until = min(turns, default=self.view.cursor)
        is_whole = self.history.is_whole(newest["id"])
        own = await self._window_from(since, until, None, newest, lacking if is_whole else None)
        if not (is_whole and self._is_current(newest, lacking)):
            return own
        if (last := await runs.last_request(self.db, self.post.thread_id, since)) is None:
            return own
        later = [one for one in lacking if one.cursor >= last["cursor"]]
        seen = await self._window_from(last["cursor"], self.view.cursor, last["id"], newest, later)
        return replace(seen, if_stale=own)

    async def _lacking(self, since: int, newest: Message) -> list[Shown]:
        view, posted = self.view, self.post.messages
        lacking = await messages.shown_after(self.db, self.post.thread_id, since)
        lacking += [
            Shown(view.first_seen[message["id"]], message["role"], True)
            for message in view.messages
            if view.first_seen.get(message["id"], 0) > since
        ]
        # Some clients keep an answer under an id of their own.
        has_answer = any(m["role"] == "assistant" for m in posted[posted.index(newest) + 1 :])
        return [one for one in lacking if one.role == "user" or not has_answer]

    def _is_current(self, newest: Message, lacking: list[Shown]) -> bool:
        """Tell whether it lacks nothing of the transcript, but an answer that it has dropped."""
        known = self.history.known.get(newest["id"])
        if known and known.position is None and self.view.find(known.id) is None:
            return False
        roles = {one.role for one in lacking if one.is_current} - {"activity"}
        regenerates = newest["role"] == "user" and not self.brings_message
        return "user" not in roles if regenerates else not roles

    async def _window_from(
        self,
        since: int,
        until: int,
        post_id: str | None,
        newest: Message,
        lacking: list[Shown] | None,
    ) -> Window:
        """The client has read the run at `since` to its end, unless something says otherwise.

        `post_id` is a POST that it made there. `lacking` is `None` if it has half a message.
        """
        thread_id = self.post.thread_id
        run = await runs.around(self.db, thread_id, since)
        if run and newest["role"] == "user":
            post_id = post_id or run.id
        is_cut = run is None or run.last_cursor is None or run.was_cut or lacking is None
        end = (run and run.last_cursor) or until
        lacks_some = any(one.cursor <= end and one.role != "activity" for one in lacking or ())
        if run and run.kind == "edit":  # It opens with the state that the client had changed.
            since = run.last_cursor or since
        if is_cut or lacks_some or await self._may_repeat(post_id):
            return Window(since, until, post_id)
        return Window(max(since, end), until)

    async def _may_repeat(self, post_id: str | None) -> bool:
        """Tell whether this may be an old POST again, from a client that never got its answer."""
        if post_id is None or self.brings_message:
            return False
        if not self.post.resume:
            return True
        earlier = await runs.resolve(self.db, self.post.thread_id, post_id)
        return bool(earlier and earlier["fingerprint"].get("resume") == digest(self.post.resume))
