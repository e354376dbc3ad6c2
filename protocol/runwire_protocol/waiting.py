"""A message that waits, as a thread's view and the event `runwire.waiting` list it."""

from typing import Annotated, NotRequired

from ag_ui.core import ContentPart

from runwire_protocol.statuses import WaitingMode
from runwire_protocol.values import Json
from runwire_protocol.wire_objects import WireObject, described_as


class WaitingMessage(WireObject):
    """A user's message that is stored, but has not entered the transcript yet."""

    id: str
    content: Annotated[str | list[Json], described_as(str | list[ContentPart])]
    mode: WaitingMode
    metadata: NotRequired[Json]
    """Marks one whose `content` is only the start of a very long text."""
