"""Strict JSON: any Python value in, and bytes that every client can parse out."""

import dataclasses
import hashlib
import json
import math
from collections import deque
from collections.abc import Callable, Mapping
from enum import Enum
from typing import Any, TypeAlias

import orjson
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

Json: TypeAlias = dict[str, Any]
"""An object whose keys Runwire does not define, such as a graph's state."""

MAX_FRAME_BYTES = 9 * 2**20
"""The stock client gives up on a frame over 10 MiB."""
MAX_VALUE_BYTES = 8 * 2**20
MAX_DEPTH = 100
SAFE_CHARS = 2**20
"""So many characters fit a frame even if each takes six bytes to escape."""

_LINE_BREAKS = [(c.encode(), b"\\u%04x" % ord(c)) for c in "\x85\u2028\u2029"]


def encode(value: object) -> bytes:
    """Encode strict JSON as one line, also for readers that split on Unicode line breaks."""
    data = orjson.dumps(value)
    if not data.isascii():
        for raw, escaped in _LINE_BREAKS:
            data = data.replace(raw, escaped)
    return data


def decode(data: bytes | str) -> Any:
    """Decode what `encode` made."""
    return orjson.loads(data)


def parse(data: bytes | str) -> Any:
    """Parse a client's JSON, which may hold half an emoji. Raises `ValueError`."""
    try:
        return _received(json.loads(data), 0)
    except RecursionError:
        raise ValueError(f"JSON may nest at most {MAX_DEPTH} levels") from None


def _received(value: Any, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise RecursionError
    if isinstance(value, dict):
        return {clean(key): _received(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_received(item, depth + 1) for item in value]
    return clean(value) if isinstance(value, str) else to_json(value)


def clean(text: str) -> str:
    """Replace lone surrogates, which UTF-8 cannot carry."""
    if text.isascii():
        return text
    try:
        # Nearly all text is sound, and a long one is then not copied.
        for start in range(0, len(text), SAFE_CHARS):
            text[start : start + SAFE_CHARS].encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return str(text)


def clip(text: str) -> str:
    """Shorten a string that no frame could carry."""
    if len(text) <= SAFE_CHARS:
        return text
    if len(text) <= MAX_VALUE_BYTES and len(encode(text)) <= MAX_VALUE_BYTES:
        return text
    return shortened(text[:SAFE_CHARS], len(text))


def shortened(start: str, characters: int) -> str:
    """Give the start of a text that has so many characters, and say how many are left out."""
    return f"{start}… [{characters - len(start)} more characters]"


def _class_of(value: object) -> str:
    return f"<{type(value).__name__}>"


def to_json(
    value: Any, parents: tuple[int, ...] = (), opaque: Callable[[Any], str] = _class_of
) -> Any:
    """Give the nearest strict JSON. NaN, infinity and cycles become `null`. Never raises.

    `opaque` gives the text that stands for an object with no JSON form.
    """
    is_plain_text = type(value) is str and len(value) <= SAFE_CHARS and value.isascii()
    if is_plain_text or value is None or isinstance(value, bool):
        return value
    if isinstance(value, Enum):
        return to_json(value.value, parents, opaque)
    if isinstance(value, str):
        return clip(clean(str(value)))
    if isinstance(value, int):
        return int(value) if value.bit_length() < 64 else _huge(value)
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if id(value) in parents or len(parents) > MAX_DEPTH:
        return None
    parents = (*parents, id(value))
    if isinstance(value, dict | Mapping):
        return {_key(key, opaque): to_json(item, parents, opaque) for key, item in value.items()}
    if isinstance(value, list | tuple | deque):
        return [to_json(item, parents, opaque) for item in value]
    if isinstance(value, set | frozenset):
        return sorted((to_json(item, parents, opaque) for item in value), key=encode)
    return to_json(simplify(value, opaque), parents, opaque)


def _huge(value: int) -> float | None:
    return float(value) if value.bit_length() < 1024 else None


def _key(key: object, opaque: Callable[[Any], str]) -> str:
    name = to_json(key, (), opaque)
    return name if isinstance(name, str) else encode(name).decode()


def simplify(value: Any, opaque: Callable[[Any], str] = _class_of) -> Any:
    """Take an object of no JSON type one step towards JSON."""
    try:
        if isinstance(value, BaseModel):
            return value.model_dump(warnings=False)
        if dataclasses.is_dataclass(value):
            declared = getattr(value, "__pydantic_fields__", {})
            excluded = {name for name, field in declared.items() if field.exclude}
            names = [field.name for field in dataclasses.fields(value)]
            return {name: getattr(value, name) for name in names if name not in excluded}
        if hasattr(value, "tolist"):
            return value.tolist()
        # Dumping an iterator would use it up under the graph that holds it.
        if not hasattr(value, "__next__"):
            return to_jsonable_python(value, bytes_mode="base64")
    except Exception:
        pass
    return opaque(value)


def digest(value: Any) -> str:
    """Hash JSON so that it compares equal after a trip through JavaScript."""
    return hashlib.blake2b(canonical(value), digest_size=16).hexdigest()


def canonical(value: Any) -> bytes:
    """Give the bytes that `digest` hashes."""
    return orjson.dumps(_as_javascript(value), option=orjson.OPT_SORT_KEYS)


def _as_javascript(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_javascript(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_as_javascript(item) for item in value]
    return value + 0.0 if type(value) in (int, float) else value
