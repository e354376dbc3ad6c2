"""The content parts of a client's message. AG-UI has a server pass over those it does not know."""

import logging
from typing import Any

logger = logging.getLogger(__name__)

_MEDIA = ("image", "audio", "video", "document")
_SOURCES = ("data", "url", "file")


def known_parts(content: Any) -> Any:
    """Give content without parts of an unknown type. Malformed ones stay, to be refused."""
    if not isinstance(content, list):
        return content
    known = [part for part in content if not _is_unknown(part)]
    if len(known) < len(content):
        logger.warning("A message has content parts of an unknown type, which are passed over.")
    return known


def _is_unknown(part: object) -> bool:
    match part:
        case {"type": str(kind)} if kind not in ("text", *_MEDIA):
            return True
        case {"type": kind, "source": {"type": str(source)}} if kind in _MEDIA:
            return source not in _SOURCES
    return False
