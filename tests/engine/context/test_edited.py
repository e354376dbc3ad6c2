"""An edit changes only what it names, and what a graph keeps private is not shown."""

import dataclasses
import enum
import math
from collections import defaultdict, deque
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, NamedTuple, NotRequired, TypedDict
from uuid import UUID

import numpy
import pydantic
import pytest
from langgraph.channels import UntrackedValue
from langgraph.graph import START, StateGraph
from pydantic import BaseModel, ConfigDict, Field, RootModel, SecretStr

from runwire import Agent
from runwire.engine.context.state import StateRules
from runwire.errors import Refusal
from runwire_protocol import patch
from runwire_protocol.values import MAX_VALUE_BYTES, decode, encode

MASK = "**********"


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Cart:
    pass


class Account(BaseModel):
    name: str = Field(max_length=5)
    key: SecretStr
    pin: str = Field(exclude=True)


class Premium(Account):
    level: int = 1


class Team(BaseModel, frozen=True):
    lead: Account
    size: int = 1

    @pydantic.computed_field
    def double(self) -> int:
        return 2 * self.size


class Aliased(BaseModel):
    full_name: str = Field(alias="fullName")
    age: int = Field(0, validation_alias="years", serialization_alias="Age")


class ShownAliased(Aliased):
    model_config = ConfigDict(serialize_by_alias=True)


class Card(BaseModel):
    holder: str
    number: str

    @pydantic.field_serializer("number")
    def last_digits(self, number):
        return f"…{number[-2:]}"

    @pydantic.field_validator("holder")
    @classmethod
    def in_capitals(cls, holder):
        return holder.upper()


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"


class Dog(BaseModel):
    kind: Literal["dog"] = "dog"


@dataclasses.dataclass(frozen=True)
class Trip:
    city: str
    day: date
    cart: Cart | None = None


@pydantic.dataclasses.dataclass
class Login:
    user: str
    token: str = Field(exclude=True)


class Pair(NamedTuple):
    label: str
    id: UUID


class Row(TypedDict):
    title: str
    due: date
    score: float
    token: NotRequired[Annotated[str, Field(exclude=True)]]


def rules_for(schema):
    graph = StateGraph(schema).add_node("idle", lambda _: None).add_edge(START, "idle").compile()
    return StateRules(Agent(graph), graph)


def edit(hint, held, operations, way="patch"):
    rules, values = rules_for(TypedDict("State", {"v": hint})), {"v": held}
    shown = rules.shown(values)
    wanted = patch.apply(rules.traced(values), operations)["v"]
    if way == "post":
        wanted = decode(encode(wanted))
        rules.check_posted("v", wanted, shown)
    result = rules.convert("v", wanted, values)
    assert rules.shown(values) == shown
    return result


def put(path, value, op="replace"):
    return {"op": op, "path": f"/v{path}", "value": value}


def add(path, value):
    return put(path, value, "add")


def drop(path):
    return {"op": "remove", "path": f"/v{path}"}


def move(source, target):
    return {"op": "move", "from": f"/v{source}", "path": f"/v{target}"}


def account(name, owner=None, kind=Account):
    return kind(name=name, key=f"key of {owner or name}", pin=f"pin of {owner or name}")


ANN, BOB, ZOE = account("ann"), account("bob"), account("zoe", "ann")
ONE, TWO, DAY, CART = UUID(int=1), UUID(int=2), date(2030, 1, 2), Cart()
ODD = {
    "id": ONE,
    "tags": {"a"},
    "pair": (1, 2),
    "at": datetime(2030, 1, 2, tzinfo=UTC),
    "raw": b"\xff\x00",
    "colour": Colour.RED,
    "price": Decimal("1.10"),
    "nan": math.nan,
    "huge": 2**70 + 1,
    "cart": CART,
    "half": "a\ud800",
    7: "seven",
}
ROW = {"title": "a", "due": DAY, "score": math.nan, "token": "t"}
EDITS = {
    "beside a secret": (Account, ANN, [put("/name", "zoe")], ZOE),
    "with no hint": (Any, {"a": ANN}, [put("/a/name", "zoe")], {"a": ZOE}),
    "a secret": (Account, ANN, [put("/key", "k")], Account(name="ann", key="k", pin=ANN.pin)),
    "a subclass": (
        Account,
        account("ann", kind=Premium),
        [put("/name", "zoe")],
        account("zoe", "ann", Premium),
    ),
    "nested and frozen": (Team, Team(lead=ANN), [put("/lead/name", "zoe")], Team(lead=ZOE)),
    "back to a default": (Team, Team(lead=ANN, size=2), [drop("/size")], Team(lead=ANN)),
    "beside odd values": (dict, ODD, [add("/n", 1)], ODD | {"n": 1}),
    "odd values": (
        dict[Any, Any],
        ODD,
        [put("/id", str(TWO)), add("/tags/-", "b"), put("/pair/0", 3), put("/raw", "_wE=")],
        ODD | {"id": TWO, "tags": {"a", "b"}, "pair": (3, 2), "raw": b"\xff\x01"},
    ),
    "more odd values": (
        Any,
        ODD,
        [put("/colour", "blue"), put("/price", "2.50"), put("/7", "sept")],
        ODD | {"colour": Colour.BLUE, "price": Decimal("2.50"), 7: "sept"},
    ),
    "another kind": (Any, {"id": ONE}, [put("/id", "none")], {"id": "none"}),
    "a typed key": (dict[int, date], {1: DAY}, [add("/2", "2030-01-02")], {1: DAY, 2: DAY}),
    "a typed set": (set[UUID], {ONE}, [add("/-", str(TWO))], {ONE, TWO}),
    "a set of tuples": (Any, {(1, 2)}, [add("/-", [3, 4])], {(1, 2), (3, 4)}),
    "a named tuple": (Pair, Pair("a", ONE), [put("/0", "b")], Pair("b", ONE)),
    "a deque": (Any, deque([ONE], 3), [add("/-", 1)], deque([ONE, 1], 3)),
    "a dict's class": (dict, defaultdict(list), [add("/a", [])], defaultdict(list, a=[])),
    "a dataclass": (Trip, Trip("a", DAY, CART), [put("/city", "b")], Trip("b", DAY, CART)),
    "a Pydantic dataclass": (Any, Login("a", "t"), [put("/user", "b")], Login("b", "t")),
    "a root model": (
        Any,
        RootModel[list[Account]]([ANN, BOB]),
        [put("/0/name", "zoe")],
        RootModel[list[Account]]([ZOE, BOB]),
    ),
    "the only item": (list[Account], [ANN], [put("/0/name", "zoe")], [ZOE]),
    "items that move": (list[Account], [ANN, BOB], [move("/0", "/1")], [BOB, ANN]),
    "an item that goes": (list[Account], [ANN, BOB], [drop("/0")], [BOB]),
    "a new item": (
        list[Account],
        [ANN],
        [add("/0", {"name": "bob", "key": "key of bob", "pin": "pin of bob"})],
        [BOB, ANN],
    ),
    "an alias": (Aliased, Aliased(fullName="a"), [put("/full_name", "b")], Aliased(fullName="b")),
    "a shown alias": (
        ShownAliased,
        ShownAliased(fullName="a"),
        [put("/fullName", "b"), put("/Age", 3)],
        ShownAliased(fullName="b", years=3),
    ),
    "new by name or alias": (
        list[Aliased],
        [],
        [add("/-", {"full_name": "a", "age": 3}), add("/-", {"fullName": "b"})],
        [Aliased(fullName="a", years=3), Aliased(fullName="b")],
    ),
    "the model's own mask and validator": (
        Card,
        Card(holder="a", number="1234"),
        [put("/holder", "b")],
        Card(holder="B", number="1234"),
    ),
    "another member of a union": (Cat | Dog, Cat(), [put("/kind", "dog")], Dog()),
    "a row": (list[Row], [ROW], [put("/0/title", "b")], [ROW | {"title": "b"}]),
    "a row that lacks keys": (
        list[Row],
        [ROW],
        [add("/-", {"due": "2030-01-02", "more": 1})],
        [ROW, {"due": DAY, "more": 1}],
    ),
    "beside what the hint refuses": (list[int], ["x"], [add("/0", 1)], [1, "x"]),
    "beside what the hint would convert": (list[int], ["5"], [add("/0", 1)], [1, "5"]),
}


@pytest.mark.parametrize("way", ["patch", "post"])
@pytest.mark.parametrize(("hint", "held", "operations", "expected"), EDITS.values(), ids=EDITS)
def test_an_edit_changes_only_what_it_names(hint, held, operations, expected, way):
    result = edit(hint, held, operations, way)

    assert result == expected
    assert type(result) is type(expected)


def test_an_array_stays_one():
    result = edit(Any, numpy.array([1.0, 2.0]), [put("/0", 3)])

    assert (result.dtype, result.tolist()) == (float, [3.0, 2.0])


def test_a_text_that_is_shown_cut_stays_whole():
    text = "x" * (MAX_VALUE_BYTES + 1)

    assert edit(dict, {"text": text}, [add("/n", 1)]) == {"text": text, "n": 1}


def test_a_patch_tells_apart_items_that_look_the_same():
    keys = [SecretStr("a"), SecretStr("b")]
    lists = {"open": [ANN, BOB], "done": []}
    operations = [move("/open/0", "/done/0"), put("/done/0/name", "zoe")]

    assert edit(list[SecretStr], keys, [drop("/0")]) == keys[1:]
    assert edit(dict[str, list[Account]], lists, operations) == {"open": [BOB], "done": [ZOE]}
    assert edit(dict, {"a": ODD}, [move("/a", "/b")]) == {"b": ODD}


REFUSED = {
    "a text for a number": (Team, Team(lead=ANN), put("/size", "2")),
    "a constraint": (Account, ANN, put("/name", "too long")),
    "a constraint with no hint": (Any, [ANN], put("/0/name", "too long")),
    "a subclass's field": (Account, account("ann", kind=Premium), put("/level", "high")),
    "a required field": (Account, ANN, drop("/name")),
    "an excluded field": (Account, ANN, add("/pin", "mine")),
    "an excluded key": (Row, ROW, add("/token", "mine")),
    "a row's type": (list[Row], [ROW], add("/-", {"title": 1})),
    "a mask": (list[Account], [ANN], add("/-", {"name": "bob", "key": MASK, "pin": "p"})),
    "null for a model": (Account, ANN, put("", None)),
}


@pytest.mark.parametrize("way", ["patch", "post"])
@pytest.mark.parametrize(("hint", "held", "operation"), REFUSED.values(), ids=REFUSED)
def test_what_a_value_cannot_become_is_refused_without_telling_its_secrets(
    hint, held, operation, way
):
    with pytest.raises(Refusal, match="'v'") as refused:
        edit(hint, held, [operation], way)

    assert refused.value.code == "invalid_state" and " of ann" not in refused.value.message


class PrivateDict(TypedDict):
    name: str
    untracked: Annotated[str, UntrackedValue]
    excluded: Annotated[str, Field(exclude=True)]


class PrivateModel(BaseModel):
    name: str
    untracked: Annotated[str, UntrackedValue(str)]
    excluded: str = Field(exclude=True)


@pydantic.dataclasses.dataclass
class PrivateDataclass:
    name: str
    untracked: Annotated[str, UntrackedValue]
    excluded: str = Field(exclude=True)


@pytest.mark.parametrize("schema", [PrivateDict, PrivateModel, PrivateDataclass])
def test_a_private_key_is_neither_shown_nor_set(schema):
    rules = rules_for(schema)

    assert rules.shown({"name": "a", "untracked": "b", "excluded": "c"}) == {"name": "a"}
    assert rules.editable == rules.postable == {"name"}


@pytest.mark.parametrize(
    ("hint", "held"),
    [
        (Any, [Login("ann", "private")]),
        (Account | None, {"name": "ann", "pin": "private"}),
        (dict[str, tuple[Row, ...]], {"a": ({"title": "ann", "token": "private"},)}),
    ],
)
def test_a_nested_excluded_field_is_not_shown(hint, held):
    shown = encode(rules_for(TypedDict("State", {"v": hint})).shown({"v": held}))

    assert b"ann" in shown and b"private" not in shown
