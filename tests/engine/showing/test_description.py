"""What a client is told of a graph."""

import json
from dataclasses import dataclass, field

import pytest
from langgraph.func import entrypoint
from langgraph.graph import START, MessagesState, StateGraph
from pydantic import BaseModel
from typing_extensions import TypedDict

from runwire import Agent
from runwire.engine.context.state import StateRules
from runwire.engine.showing.description import Description


class Ledger(BaseModel):
    margin: int


class Shown(MessagesState):
    topic: str
    ledger: Ledger


class Whole(Shown):
    scratch: str


class Inner(TypedDict):
    topic: str
    ledger: Ledger
    draft: str


@dataclass
class Database:
    url: str = "postgres://inside"


@dataclass
class Context:
    tone: str = "dry"
    max_tokens: int = 9
    api_key: str = "sk-of-the-project"
    region: str = "north"
    database: Database = field(default_factory=Database)


def described(graph=None, is_full=True, settable=None):
    inner = StateGraph(Inner).add_node("write", lambda state: {}).add_edge(START, "write")
    outer = StateGraph(Whole, Context, input_schema=Shown, output_schema=Shown)
    outer.add_node("inner", inner.compile(), metadata={"cost": 3}).add_edge(START, "inner")
    graph = graph or outer.compile(interrupt_before=["inner"])
    agent = Agent(graph, hidden=["ledger"], config={"metadata": {"of": "the project"}})
    rules = StateRules(agent, agent.graph)
    return Description("notes", rules, is_full, lambda key: settable is None or key in settable)


@pytest.mark.parametrize(
    ("is_full", "state", "inner"),
    [
        (True, ["messages", "topic", "scratch"], ["topic", "draft"]),
        (False, ["messages", "topic"], ["topic"]),
    ],
)
def test_a_schema_has_only_the_keys_that_the_client_may_see(is_full, state, inner):
    description = described(is_full=is_full)

    schemas, subgraphs = description.schemas(), description.subgraphs(None, recurse=True)

    assert list(schemas["state_schema"]["properties"]) == state
    assert schemas["state_schema"]["title"] == "notes_state"
    assert schemas["input_schema"]["required"] == ["messages", "topic"]
    assert list(subgraphs["inner"]["output_schema"]["properties"]) == inner
    assert "ledger" not in json.dumps([schemas, subgraphs]).lower()


@pytest.mark.parametrize(
    ("settable", "told"),
    [(None, ["dry", "9", "north", "inside"]), (["tone", "api_key"], ["dry"]), ([], [])],
)
def test_a_default_is_told_only_to_whoever_may_replace_it_and_no_secret(settable, told):
    text = json.dumps(described(settable=settable).schemas()["context_schema"])
    assert [one for one in ("dry", "9", "sk-", "north", "inside") if one in text] == told


@pytest.mark.parametrize(("is_full", "more"), [(True, {"cost": 3}), (False, {})])
async def test_a_drawing_has_no_module_and_nothing_of_the_config(is_full, more):
    description = described(is_full=is_full)

    assert (await description.drawing(False))["nodes"][1] == {
        "id": "inner",
        "type": "runnable",
        "data": {"name": "inner"},
        "metadata": {"__interrupt": "before", **more},
    }
    assert "inner:write" in [node["id"] for node in (await description.drawing(True))["nodes"]]


def test_an_entrypoint_and_a_type_with_no_schema_are_described_as_far_as_can_be():
    class Opaque:
        pass

    class Odd(TypedDict):
        thing: Opaque

    @entrypoint()
    def count(given: Ledger) -> int:
        return given.margin

    odd = StateGraph(Odd).add_node("pass", lambda state: {}).add_edge(START, "pass")
    of_odd, of_count = described(odd).schemas(), described(count, is_full=False).schemas()

    assert (of_odd["input_schema"], of_odd["config_schema"]) == (None, {})
    assert of_odd["state_schema"]["properties"] == {"thing": {"default": None, "title": "Thing"}}
    assert list(of_count["input_schema"]["properties"]) == ["margin"]
