"""What differs on purpose. Each has its row in the table "What differs" of the docs."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Deliberate:
    row: str
    """Words of its row."""
    path: str
    """A pattern for the end of a difference's path."""

    def covers(self, difference):
        return bool(re.search(f"(^|/)({self.path})$", difference.path))


DELIBERATE = []
