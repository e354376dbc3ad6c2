"""The attachments that the thread's models have refused, so that no later call offers them."""

from dataclasses import dataclass, field

REMEMBERED = 200
"""One that is forgotten costs a refused call, and is then known again."""


@dataclass
class Attachments:
    refused: list[str] = field(default_factory=list)
    """Each is a hash of a model's name and an attachment."""

    def note_refused(self, key: str) -> None:
        self.refused = [*self.refused, key][-REMEMBERED:]
