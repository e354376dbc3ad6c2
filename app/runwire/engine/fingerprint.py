"""A hash of a Python value that keeps what JSON loses, and is the same in every process.

A value that has been through a checkpoint hashes as it did before, so a tuple counts as a list.
An object that holds something with no value, such as a socket or a lock, counts only as its class.
"""

import dataclasses
import datetime
import hashlib
import inspect
import json
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any

from pydantic import BaseModel


class _NoValue(Exception):
    """The value is a resource, an iterator or a cycle."""


def fingerprint(value: object) -> str:
    described = json.dumps(_describe(value, (), in_object=False))
    return hashlib.blake2b(described.encode(), digest_size=16).hexdigest()


def full_name(named: Any) -> str:
    """Name a class or a function."""
    return f"{getattr(named, '__module__', '')}:{getattr(named, '__qualname__', '')}"


def _describe(value: Any, parents: tuple[int, ...], in_object: bool) -> object:
    if (simple := _describe_simple(value)) is not None:
        return simple
    try:
        if id(value) in parents or isinstance(value, Iterator):
            raise _NoValue
        return _describe_parts(value, (*parents, id(value)), in_object)
    except (_NoValue, RecursionError):
        if in_object:
            raise
        return full_name(type(value))


def _describe_simple(value: Any) -> list[str] | None:
    match value:
        case None | bool() | Enum():
            return [full_name(type(value)), str(value)]
        case str():
            return ["str", value]
        case int():
            return ["int", hex(value)]  # Python refuses to write a very long one in decimal.
        case float():
            return ["float", value.hex()]
        case bytes() | bytearray():
            return ["bytes", hashlib.blake2b(value).hexdigest()]
        case datetime.date() | datetime.time():
            return ["time", value.isoformat()]
    if inspect.isclass(value) or inspect.isroutine(value):
        return ["code", full_name(value)]
    return None


def _describe_parts(value: Any, parents: tuple[int, ...], in_object: bool) -> object:
    def describe(part: object) -> object:
        return _describe(part, parents, in_object)

    if isinstance(value, list | tuple):
        return ["list", *map(describe, value)]
    if isinstance(value, set | frozenset):
        return ["set", *sorted(map(describe, value), key=json.dumps)]
    if isinstance(value, Mapping):
        return ["map", *sorted(map(describe, value.items()), key=json.dumps)]
    kind = full_name(type(value))
    if isinstance(value, BaseModel):
        return [kind, describe(dict(value))]
    if dataclasses.is_dataclass(value):
        fields = dataclasses.fields(value)
        return [kind, describe([getattr(value, field.name, None) for field in fields])]
    return [kind, _describe(_contents(value), parents, in_object=True)]


def _contents(value: object) -> list[object]:
    """Give what `copy` and `pickle` would rebuild an object from."""
    try:
        parts = value.__reduce_ex__(4)
    except Exception:
        raise _NoValue from None
    return [list(part) if isinstance(part, Iterator) else part for part in parts]
