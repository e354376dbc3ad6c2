"""The statuses and kinds of things, spelled alike in the database and on the wire.

They are `TypeAliasType`s, so that the OpenAPI document and the clients know them by name.
"""

from typing import Literal

from typing_extensions import TypeAliasType

ThreadStatus = TypeAliasType("ThreadStatus", Literal["idle", "running", "interrupted"])

RunKind = TypeAliasType(
    "RunKind",
    Literal[
        "turn",
        "resume",
        "continue",
        "retry",
        "regenerate",
        "rewind",
        "switch",
        "edit",
        "close",
        "notice",
    ],
)

EndStatus = Literal["succeeded", "interrupted", "cancelled", "failed"]
"""The status of a run that is over."""

RunStatus = TypeAliasType("RunStatus", Literal["queued", "running", EndStatus])

CommandStatus = TypeAliasType("CommandStatus", Literal["accepted", "applied", "rejected"])
"""An `accepted` command is stored, and will become one of the other two."""

InterruptStatus = TypeAliasType(
    "InterruptStatus", Literal["open", "resolved", "cancelled", "expired", "withdrawn"]
)

WaitingMode = TypeAliasType("WaitingMode", Literal["steer", "follow_up"])
"""When a waiting message enters: in the running turn, or after it."""

CommandType = Literal[
    "stop",
    "approve",
    "deny",
    "resolve",
    "steer",
    "follow_up",
    "withdraw",
    "edit_state",
    "retry",
    "rewind",
    "switch_branch",
]
"""The `type` of a command that is stored."""
