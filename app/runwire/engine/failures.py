"""Whether a tool's result tells of a failure, when it has no status that says so."""

import contextlib
import re
from typing import Any, NamedTuple

from runwire_protocol.values import parse

_OPENS_WITH_ERROR = re.compile(
    r"\s*(?:error|failed)(?:\s*(?:[^\w\s]|$)"
    r"|\s+(?:to|with|because|due|after|at|in|on|from|while|when|occurred|code|\d+|\w+ing)\b)",
    re.IGNORECASE,
)
_TROUBLE = re.compile(
    r"error|exception|\b(?:fail|unable|cannot|sorry|wrong|invalid|unavailable|timed out)"
    r"|(?:could|did|can)(?: not|n?.t)\b",
    re.IGNORECASE,
)


class Raised(NamedTuple):
    """An error that a tool raised, and that something around it may have caught."""

    text: str
    by_hand: bool
    """The tool was given only its arguments, by a loop that writes every result itself."""

    def shows_in(self, result: str) -> bool:
        """Tell whether a result reports this error, and is not a fallback's good answer."""
        if _TROUBLE.search(result) or (len(self.text) > 3 and self.text in result):
            return True
        data = _json_in(result)
        if isinstance(data, dict):
            return data.get("ok") is False or data.get("success") is False
        return self.by_hand and not isinstance(data, list)


def reads_as_error(result: str) -> bool:
    """Many tools catch their own errors, and say so only in their text."""
    return bool(_OPENS_WITH_ERROR.match(result)) or _has_error(_json_in(result))


def _has_error(data: Any) -> bool:
    if not isinstance(data, dict):
        return False
    error = data.get("error") or data.get("Error")
    return error is True or (isinstance(error, str | dict | list) and len(error) > 0)


def _json_in(text: str) -> Any:
    with contextlib.suppress(ValueError):
        return parse(text)
    return None
