"""State updates that JSON, `jsonb` or a careless encoder cannot take."""

import dataclasses
import datetime
import decimal
import enum
import uuid


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Point:
    x: int
    y: float


ODD_UPDATES = {
    "nul": {"feedback": "a\x00b", "data": {"k\x00": ["a\x00b"]}},
    "lone_surrogate": {"feedback": "a\ud800b", "data": {"k": ["a\udfffb"]}},
    "line_separators": {"feedback": "a\u2028b\u2029c\r\n\r\ndata: d\x85"},
    "not_finite": {"score": float("nan"), "data": [float("inf"), float("-inf")]},
    "bytes": {"data": b"\xff\x00raw"},
    "datetime": {
        "data": [datetime.datetime.fromisoformat("2030-01-02T03:04:05"), datetime.date.max]
    },
    "set": {"data": {"tags": {"a", "b"}, "frozen": frozenset({1})}},
    "odd_keys": {"data": {1: "one", "a/b~c": 2, "": 3}},
    "huge_integer": {"count": 2**70},
    "objects": {"data": [decimal.Decimal("1.10"), uuid.UUID(int=1), Colour.RED, Point(1, 2.5)]},
}
