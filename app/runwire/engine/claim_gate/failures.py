"""For the claim gate: whether the result of a tool that did not raise tells of a failure."""

import contextlib
import re
from typing import Any

from runwire_protocol.values import parse

_OPENS_WITH_ERROR = re.compile(
    r"\s*(?:error|failed)(?:\s*(?:[^\w\s]|$)"
    r"|\s+(?:to|with|because|due|after|at|in|on|from|while|when|occurred|code|\d+|\w+ing)\b)",
    re.IGNORECASE,
)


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
