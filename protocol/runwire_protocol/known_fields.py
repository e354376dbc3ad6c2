"""Turning what a client has sent into what is stored, and so sent on to other clients."""

from typing import Any

from pydantic import BaseModel


def known_fields(value: object) -> Any:
    """Give a model as JSON without its unknown fields, on which other clients would warn."""
    if isinstance(value, list):
        return [known_fields(item) for item in value]
    if not isinstance(value, BaseModel):
        return value
    return {
        field.alias or name: known_fields(getattr(value, name))
        for name, field in type(value).model_fields.items()
        if getattr(value, name) is not None
    }
