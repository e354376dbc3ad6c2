"""The base of the JSON objects that the server sends, and how their schemas are told."""

from pydantic import ConfigDict, GetPydanticSchema, with_config
from typing_extensions import TypedDict


@with_config(ConfigDict(use_attribute_docstrings=True))
class WireObject(TypedDict):
    """A JSON object that the server sends. It is a plain `dict`, with the wire's own keys."""


def described_as(model: object) -> GetPydanticSchema:
    """The server keeps AG-UI's objects as dicts, but describes them by AG-UI's own models."""
    return GetPydanticSchema(lambda _, describe: describe(model))
