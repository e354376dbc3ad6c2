"""The base of the client's models, and the one model that is the client's own."""

from typing import Generic, TypeVar

from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

Item = TypeVar("Item")


class Model(BaseModel):
    """Fields that a newer server adds are kept, under the wire's names."""

    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True, extra="allow")


class Page(Model, Generic[Item]):
    """Part of a list. Pass `next_cursor` as `cursor` for the next part; it is `None` at the end."""

    items: list[Item]
    next_cursor: str | int | None = None
