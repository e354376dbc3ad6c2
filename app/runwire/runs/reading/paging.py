"""Pages of a list.

A page's cursor is the place of the last item before it, such as that item's time and id. So an
item that is added meanwhile shifts no page. Clients get the place as base64, and cannot rely on it.
"""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, TypeVar

from pydantic import Field, TypeAdapter

from runwire.errors import Refusal
from runwire_protocol.values import encode

Item = TypeVar("Item")
Place = TypeVar("Place")

PAST_ALL = 2**62
Number = Annotated[int, Field(ge=0, lt=PAST_ALL)]
NUMBER: TypeAdapter[int] = TypeAdapter(Number)


def cursor_for(place: object) -> str:
    return base64.urlsafe_b64encode(encode(place)).decode().rstrip("=")


@dataclass(frozen=True)
class Page:
    """The page that a client asks for."""

    limit: int
    cursor: str | None = None

    @property
    def rows_to_read(self) -> int:
        """One row more than the page shows, which tells whether there is a next page."""
        return self.limit + 1

    def place(self, kind: TypeAdapter[Place]) -> Place | None:
        """Give the place that the cursor stands for. The first page has none."""
        if self.cursor is None:
            return None
        try:
            return kind.validate_json(base64.urlsafe_b64decode(f"{self.cursor}=="))
        except ValueError:
            message = "That is not a `nextCursor` of this list."
            raise Refusal(400, "invalid_cursor", message) from None

    def cut(
        self, rows: Sequence[Item], place_of: Callable[[Item], object]
    ) -> tuple[Sequence[Item], str | None]:
        """Give the rows that the page shows, and the next page's cursor."""
        if len(rows) <= self.limit:
            return rows, None
        shown = rows[: self.limit]
        return shown, cursor_for(place_of(shown[-1]))
