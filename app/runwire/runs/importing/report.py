"""What comes of each thread and memory. Nothing here grows with their number."""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from runwire.errors import Refusal, RunwireError, SetupError

Part: TypeAlias = Literal["threads", "memories", "schedules", "assistants"]
Outcome: TypeAlias = Literal[
    "taken", "updated", "already here", "already theirs", "deleted here", "left out"
]


class LeftOut(RunwireError):
    """One thread or memory cannot be taken. The text says why, and what to do about it."""


def name_of_memory(namespace: Sequence[str], key: str) -> str:
    return "/".join([*namespace, key])


@dataclass
class Report:
    """That of one part."""

    say: Callable[[str, str], None]
    """It is given the name of a thread or a memory, and what there is to say of it."""
    on_progress: Callable[["Report"], None]
    total: int = 0
    counts: Counter[Outcome] = field(default_factory=Counter)

    async def attempt(self, name: str, work: Callable[[], Awaitable[Outcome]]) -> None:
        """One that fails is listed. Only the loss of a database stops the others."""
        try:
            self._add(await work())
        except SetupError:
            raise
        except RunwireError as error:
            if isinstance(error, Refusal) and error.code == "database_unavailable":
                raise
            self.leave_out(name, str(error))
        except Exception as error:
            self.leave_out(name, f"{type(error).__name__}: {error!s:.300}")

    def leave_out(self, name: str, reason: str) -> None:
        self.say(name, f"left out: {reason}")
        self._add("left out")

    def _add(self, outcome: Outcome) -> None:
        self.counts[outcome] += 1
        self.on_progress(self)
