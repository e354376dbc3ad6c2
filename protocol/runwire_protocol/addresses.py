"""Addresses, which stand in a message for the large attachments and results that are stored apart.

An address is the `value` of a part's source, of AG-UI's type `file` and the provider `runwire`. It
is always inside `content`, so whatever replaces or blanks the content takes the address with it.
"""

import re
import uuid
from typing import NamedTuple, Self

from runwire_protocol.values import Json

PROVIDER = "runwire"
IN_A_LINE = b'"provider":"runwire"'
"""Every encoded event that has an address has these bytes. In text, the quotes are escaped."""

_FORM = re.compile(r"([0-9a-f]{32})-([1-9][0-9]{0,11})(?:-([0-9a-f]{32}))?")


class Address(NamedTuple):
    """To clients it is opaque. It spares the server a query to learn what it stands for."""

    token: str
    characters: int
    """The length of the text, or of an attachment's base64."""
    digest: str | None
    """Only a result's text has it. It is the `message_digest` of what stock clients are shown."""

    def __str__(self) -> str:
        return "-".join(str(field) for field in self if field)

    @classmethod
    def new(cls, characters: int, digest: str | None = None) -> Self:
        return cls(uuid.uuid4().hex, characters, digest)

    @classmethod
    def parse(cls, text: object) -> Self | None:
        found = _FORM.fullmatch(text) if isinstance(text, str) else None
        return cls(found[1], int(found[2]), found[3]) if found else None

    def as_source(self, media_type: str) -> Json:
        return {"type": "file", "value": str(self), "provider": PROVIDER, "mimeType": media_type}


def address_in(part: object) -> Address | None:
    match part:
        case {"source": {"type": "file", "provider": "runwire", "value": value, "mimeType": str()}}:
            return Address.parse(value)
    return None


def address_of_text(content: object) -> Address | None:
    """Give the address of a result's whole text, if the content is only the start of that."""
    address = address_in(content[-1]) if isinstance(content, list) and content else None
    return address if address and address.digest else None
