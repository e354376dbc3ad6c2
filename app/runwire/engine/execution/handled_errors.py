"""Giving an error handler its node's error again, on another worker.

Only the class and the arguments come back. No module is imported, and no constructor is called.
"""

import sys
from functools import reduce

from runwire.engine.record.unstored import ErrorOutline
from runwire_protocol.values import to_json


def outline_of(error: Exception) -> ErrorOutline:
    is_plain = all(type(one) in (str, int, float, bool, type(None)) for one in error.args)
    return ErrorOutline(
        classes=[[kind.__module__, kind.__qualname__] for kind in type(error).__mro__],
        args=to_json(error.args if is_plain else [str(error)]),
    )


def error_from(outline: ErrorOutline) -> Exception:
    """Its class is the nearest that this process has, and can make in this way."""
    for module, name in outline["classes"]:
        try:
            kind = reduce(getattr, name.split("."), sys.modules[module])
            if isinstance(kind, type) and issubclass(kind, Exception):
                error: Exception = kind.__new__(kind)
                error.args = tuple(outline["args"])
                return error
        except (KeyError, AttributeError, TypeError):
            continue
    return Exception(*outline["args"])
