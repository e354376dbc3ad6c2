"""Saying what is not served, and reading bodies so that no field is passed over in silence.

A refusal goes out as a problem document, whose `detail` the SDKs show. 422 is one of the statuses
that the JS SDK does not retry.
"""

from typing import Any, Self

from fastapi import Request
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from runwire.api.common import json_body
from runwire.errors import Refusal
from runwire_protocol.commands import explain


def not_served(what: str, instead: str = "") -> Refusal:
    """`what` names the field or the feature, as in "`after_seconds`". `instead` is a sentence."""
    return Refusal(422, "not_served", f"Runwire does not serve {what}. {instead}".rstrip())


class Body(BaseModel):
    """What a client posts, or an object in it. A field that it does not declare is not served."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        """Clients send `null` for what they leave unset. A field whose default it is keeps it."""
        if not isinstance(given, dict):
            return given
        nullable = {name for name, field in cls.model_fields.items() if field.default is None}
        return {key: value for key, value in given.items() if value is not None or key in nullable}

    @classmethod
    async def read(cls, request: Request) -> Self:
        return cls.parse(await json_body(request))

    @classmethod
    def parse(cls, given: object) -> Self:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            for fault in error.errors():
                if fault["type"] == "extra_forbidden":
                    raise not_served(f"`{'.'.join(map(str, fault['loc']))[:200]}`") from None
            raise Refusal(422, "invalid_request", explain(error)) from None
