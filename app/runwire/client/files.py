"""Finding the addresses in messages, for a client that was made with `files="address"`."""

from ag_ui.core import ContentPart

from runwire_protocol import addresses


def address_of(part: ContentPart) -> str | None:
    """Give the address of a part whose bytes are to be fetched with `get_file`."""
    address = addresses.address_in(part.model_dump(by_alias=True))
    return str(address) if address else None


def address_of_text(content: object) -> str | None:
    """Give the address of a tool's whole result, if this content has only the start of it."""
    if not isinstance(content, list):
        return None
    address = addresses.address_of_text([part.model_dump(by_alias=True) for part in content[-1:]])
    return str(address) if address else None
