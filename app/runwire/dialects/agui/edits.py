"""Which user message a POST edits.

Some clients post the new text under the old id. Others give it a new id and leave the old message
out, which is also what a stale tab's POST looks like. So only a mark makes an edit of that.
"""

from runwire.dialects.agui.interpret import Edit
from runwire.dialects.agui.posted import Post
from runwire.errors import Refusal
from runwire.runs.control.locked_thread import LockedThread
from runwire_protocol.frames import is_id
from runwire_protocol.marks import marks_of


async def find_edit(post: Post, thread: LockedThread) -> Edit | None:
    if edited := thread.edited_message:
        message_id, content = edited["id"], edited["content"]
        assert not isinstance(content, dict), "Only an activity's content is an object."
        is_pruned = thread.lookups.is_pruned(thread.posted.first_cursor(message_id))
        return Edit(message_id, content, is_pruned, thread.posted.began_no_turn(message_id))

    replaced_id = _replaced_id(post, thread)
    known = await thread.lookups.message(replaced_id) if replaced_id else None
    if known is None:  # A message whose own POST never arrived needs no replacing.
        return None
    is_current = known.position is not None or known.id in thread.view.first_seen
    if not (is_current or known.first_cursor or known.waiting):  # Nor does one that a stop dropped.
        return None
    if known.role != "user" or not is_current:
        reason = "`replaces` names no user message of the current branch."
        raise Refusal(409, "not_rewindable", reason)
    is_pruned = thread.lookups.is_pruned(known.first_cursor)
    return Edit(known.id, None, is_pruned, began_no_turn=known.run_id is None)


def _replaced_id(post: Post, thread: LockedThread) -> str | None:
    """Give the mark of the first new user message that has one. The thread stores none."""
    new_ids = {message["id"] for message in thread.new_messages if message["role"] == "user"}
    for message in post.messages:
        replaced_id = marks_of(message).get("replaces") if message["id"] in new_ids else None
        if replaced_id is None:
            continue
        if not isinstance(replaced_id, str) or not is_id(replaced_id):
            raise Refusal(422, "invalid_id", "`replaces` must be the id of a message.")
        return replaced_id
    return None
