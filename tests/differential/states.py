"""One state with every kind of channel, in each kind of class, and the values that go into it."""

import dataclasses
import enum
import hashlib
from collections import deque
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from typing import Annotated, TypedDict
from uuid import UUID

from langchain_core.messages import AIMessage
from langgraph.channels import AnyValue, DeltaChannel, EphemeralValue, Topic, UntrackedValue
from langgraph.graph import add_messages
from pydantic import BaseModel, Field, SecretStr, create_model

PRIVATE = "k3y-for-no-client"


class Colour(enum.Enum):
    RED = "red"


@dataclasses.dataclass
class Point:
    x: int
    seen: set


class Account(BaseModel):
    name: str
    key: SecretStr
    id: UUID
    tags: set[str]


ACCOUNT = Account(name="", key=SecretStr(PRIVATE), id=UUID(int=1), tags={"a", "b"})
VALUES = {
    "uuid": UUID(int=7),
    "set": {1, 2},
    "secret": SecretStr(PRIVATE),
    "datetime": datetime(2020, 1, 2, 3, 4, 5, 6, UTC),
    "decimal": Decimal("1.10"),
    "bytes": b"\x00\xff",
    "enum": Colour.RED,
    "model": ACCOUNT,
    "dataclass": Point(1, {2}),
    "nan": float("nan"),
    "nul": "a\x00b",
    "int_keys": {1: "one"},
    "tuple": (1, "two"),
    "deque": deque([1]),
}


def mix(total, number):
    """A write that is lost, repeated or out of order gives another result."""
    return (total * 31 + number) % 1_000_003


def union(old, new):
    return list(dict.fromkeys([*old, *new]))


def merge(old, new):
    return {**old, **new}


def newest_entries(journal, writes):
    return [*journal, *(entry for write in writes for entry in write)][-6:]


def all_messages(history, writes):
    """LangGraph replays a delta's writes, so a pair must get the same id each time."""
    for write in writes:
        place = len(history)
        named = [AIMessage(m[1], id=digest([m[1], place])) if is_pair(m) else m for m in write]
        history = add_messages(history, named)
    return history


def is_pair(message):
    return isinstance(message, tuple | list)


FIELDS = {
    "messages": (Annotated[list, add_messages], list),
    "turn": (int, int),
    "note": (str, str),
    "account": (Account | None, lambda: None),
    "answer": (str, str),
    "last": (str, str),
    "values": (Annotated[dict, merge], dict),
    "laps": (Annotated[dict, merge], dict),
    "total": (Annotated[int, mix], int),
    "kept": (Annotated[list, union], list),
    "journal": (Annotated[list, DeltaChannel(newest_entries, snapshot_frequency=3)], list),
    "topic": (Annotated[list, Topic(str)], list),
    "topics": (Annotated[list, Topic(str, accumulate=True)], list),
    "ephemeral": (Annotated[str, EphemeralValue], str),
    "untracked": (Annotated[str, UntrackedValue], str),
    "counter": (Annotated[int, UntrackedValue], int),
    "any": (Annotated[str, AnyValue], str),
}
DELTA_MESSAGES = Annotated[list, DeltaChannel(all_messages, snapshot_frequency=4)]
MERGED_KEYS = ("messages", "total", "kept", "journal")
"""What a subgraph returns while other tasks run beside it."""
RETURNED_KEYS = tuple(key for key in FIELDS if key != "topics")


@cache
def state_class(kind=None, delta_messages=False, keys=tuple(FIELDS)):
    fields = {key: FIELDS[key] for key in keys}
    if delta_messages:
        fields["messages"] = DELTA_MESSAGES, list
    if kind == "pydantic":
        typed = {key: (hint, Field(default_factory=new)) for key, (hint, new) in fields.items()}
        return create_model("State", **typed)
    if kind == "dataclass":
        typed = [
            (k, hint, dataclasses.field(default_factory=new)) for k, (hint, new) in fields.items()
        ]
        return dataclasses.make_dataclass("State", typed)
    return TypedDict("State", {key: hint for key, (hint, _) in fields.items()}, total=False)


def as_dict(state):
    return state if isinstance(state, dict) else dict(vars(state))


def without_edits(state):
    """Edits are harmless because nodes look only at this."""
    seen = {key: value for key, value in state.items() if key != "note"}
    if isinstance(seen.get("account"), Account):
        seen["account"] = seen["account"].model_copy(update={"name": ""})
    return seen


def describe(value):
    """Give plain data that is equal for equal values of the same types."""
    match value:
        case SecretStr():
            return f"SecretStr({value.get_secret_value()})"
        case BaseModel() | Point():
            return {type(value).__name__: describe(vars(value))}
        case dict():
            named = {_name_of(key, item): describe(item) for key, item in value.items()}
            return dict(sorted(named.items()))
        case list() | tuple():  # LangGraph's own checkpoints give a tuple back as a list.
            return [describe(item) for item in value]
        case set():
            return f"set({sorted(value)})"
    return repr(value)


def _name_of(key, item):
    """Middleware may file things under the ids of messages, which are random."""
    return f"id of {item}" if str(key).startswith("lc_") else repr(key)


def describe_message(message, calls, answers):
    described = {
        "type": type(message).__name__,
        "content": repr(message.content),
        "name": message.name,
        "calls": [f"{call['id']} {call['name']}({call['args']})" for call in calls],
        "answers": answers,
        "status": getattr(message, "status", None),
    }
    return {key: value for key, value in described.items() if value}


def digest(value):
    return hashlib.sha1(repr(value).encode()).hexdigest()[:6]
