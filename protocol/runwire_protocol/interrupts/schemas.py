"""JSON Schema, as the rules of interrupts use it."""

from typing import Any, TypeGuard

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from referencing import Registry
from referencing.exceptions import Unresolvable

from runwire_protocol.values import Json

_MAX_MESSAGE_CHARS = 400


class InvalidAnswer(ValueError):
    """An answer that the interrupt does not take."""

    def __init__(self, message: str) -> None:
        # The message may quote the answer, which can be of any size.
        super().__init__(message[:_MAX_MESSAGE_CHARS])


def is_schema(schema: Any) -> TypeGuard[Json]:
    try:
        Draft202012Validator.check_schema(schema)
    except SchemaError:
        return False
    return isinstance(schema, dict)


def validate(schema: Json, value: Any) -> None:
    """Raise `InvalidAnswer` for a value that does not fit."""
    # An empty registry keeps a `$ref` from being fetched.
    validator = Draft202012Validator(schema, registry=Registry())
    try:
        fault = best_match(validator.iter_errors(value))
    except Unresolvable:
        raise InvalidAnswer("The interrupt's schema has a bad $ref.") from None
    if fault is not None:
        where = fault.json_path
        raise InvalidAnswer(f"The answer does not fit the schema at {where}: {fault.message}")


def fits(schema: Json, value: Any) -> bool:
    try:
        validate(schema, value)
    except InvalidAnswer:
        return False
    return True


def has_property(schema: Json, name: str) -> bool:
    return name in schema.get("properties", {})
