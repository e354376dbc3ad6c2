"""What a client's frontend brings to a turn, besides messages and state."""

from typing import TypedDict

from runwire_protocol.values import Json


class Frontend(TypedDict, total=False):
    """The fields of AG-UI's run input with these names. One that is empty is left out."""

    tools: list[Json]
    """Tools that the client runs itself."""
    context: list[Json]
    forwardedProps: Json
