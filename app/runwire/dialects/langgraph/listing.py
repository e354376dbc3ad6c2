"""What the SDK's searches share: an offset, an order, chosen fields, and headers for paging."""

from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from typing import Literal

from fastapi import Response
from pydantic import Field, TypeAdapter

from runwire.api.openapi import gives_any
from runwire.dialects.langgraph.errors import Body
from runwire_protocol.values import encode

COUNT = gives_any("Count", TypeAdapter(int))


class Paged(Body):
    limit: int = Field(default=10, ge=1, le=1000)
    offset: int = Field(default=0, ge=0, lt=2**31)


class Sorted(Paged):
    sort_order: Literal["asc", "desc"] = "desc"


def answer_with(value: object) -> Response:
    return Response(encode(value), media_type="application/json")


def page_of(
    items: Sequence[Mapping[str, object]], select: Collection[str], offset: int, total: int
) -> Response:
    answer = answer_with([{key: item[key] for key in select or item} for item in items])
    answer.headers["X-Pagination-Total"] = str(total)
    if (following := offset + len(items)) < total:
        answer.headers["X-Pagination-Next"] = str(following)
    return answer


def time_of(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat()
