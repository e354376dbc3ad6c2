"""The verified user, in the places where graphs look for one."""

import contextlib
import copy
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, get_type_hints

from langchain_core.runnables import RunnableConfig

from runwire.engine.agent import Agent
from runwire.engine.graphs import Graph
from runwire.identity import User
from runwire_protocol.values import Json

_CONFIG_KEY = "langgraph_auth_user"


@dataclass(frozen=True)
class GraphUser(Mapping[str, Any]):
    """Fits LangGraph's `BaseUser`. As a mapping it has the token's claims and `identity`."""

    identity: str
    claims: Json
    is_authenticated = True

    @property
    def display_name(self) -> str:
        return str(self.claims.get("name") or self.identity)

    @property
    def permissions(self) -> list[str]:
        given = self.claims.get("permissions") or self.claims.get("scope") or []
        return given.split() if isinstance(given, str) else list(given)

    def __getitem__(self, key: str) -> Any:
        return self.identity if key == "identity" else self.claims[key]

    def __iter__(self) -> Iterator[str]:
        return iter({"identity": None, **self.claims})

    def __len__(self) -> int:
        return sum(1 for _ in self)


def configurable_for(user: User | None) -> Json:
    if user is None:
        return {}
    return {_CONFIG_KEY: GraphUser(user.id, dict(user.claims)), f"{_CONFIG_KEY}_id": user.id}


def context_for(agent: Agent, graph: Graph, config: RunnableConfig) -> Any:
    """Give the agent's context, or the schema's defaults, with `user_id` and `user` filled in."""
    schema, context, ours = graph.context_schema, agent.context, {}
    user = config["configurable"].get(_CONFIG_KEY)
    if user is not None and schema is not None:
        fields = getattr(schema, "model_fields", None) or get_type_hints(schema)
        ours = {k: v for k, v in {"user_id": user.identity, "user": user}.items() if k in fields}
    if context is None and schema is not None:
        with contextlib.suppress(TypeError, ValueError):  # Some field has no default.
            return schema(**ours)
    if not ours or context is None:
        return context
    if isinstance(context, Mapping):
        return {**context, **ours}
    context = copy.copy(context)
    for key, value in ours.items():
        object.__setattr__(context, key, value)
    return context
