"""More parts for a `script`, which the model in `console_graphs` understands."""

import json
from urllib.parse import quote

BLOCK = "block:"


def _block(**fields):
    return BLOCK + quote(json.dumps(fields))


def think(text):
    return _block(type="reasoning", reasoning=text)


def cite(text, **source):
    return _block(type="text", text=text, annotations=[{"type": "citation", **source}])
