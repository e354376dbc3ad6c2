"""What has failed on the thread's attachments, so that they do not fail every later turn."""

from dataclasses import dataclass, field

REMEMBERED = 200
"""One that is forgotten costs a refused call, and is then known again."""


@dataclass
class Attachments:
    refused: list[str] = field(default_factory=list)
    """Each is a hash of a model's name and an attachment."""
    failing_models: list[str] = field(default_factory=list)
    """Those whose last call with attachments ended in an error that gave no cause."""

    def note_refused(self, key: str) -> None:
        self.refused = [*self.refused, key][-REMEMBERED:]

    def note_failing(self, model: str) -> None:
        self.failing_models = sorted({*self.failing_models, model})

    def note_working(self, model: str) -> None:
        self.failing_models = [other for other in self.failing_models if other != model]
