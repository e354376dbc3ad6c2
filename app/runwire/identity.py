"""Who is calling, and the question that a policy answers about them."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias


@dataclass(frozen=True, slots=True)
class User:
    """A verified caller. The `claims` are stored with their runs, so they must hold no secret."""

    id: str
    claims: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Access:
    """What a user wants to do on a thread."""

    user: User
    action: Literal["watch", "approve"]
    thread_id: str
    agent: str
    owner: str | None
    """Only the owner starts turns, so this is also who requested whatever awaits approval."""
    tool: str | None = None
    args: Any = None
    """With `tool`, the call to approve, if the interrupt is about one."""


Policy: TypeAlias = Callable[[Access], Awaitable[bool | None] | bool | None]
"""`True` grants, `False` refuses, and `None` leaves it to the owner alone."""
