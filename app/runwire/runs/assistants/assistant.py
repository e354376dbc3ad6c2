"""An agent under an id, with what every run through it starts from."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cache
from typing import TypeVar
from uuid import UUID, uuid5

from runwire.runs.control.requests import RunRequest
from runwire.runs.services.node import Node
from runwire_protocol.values import Json

R = TypeVar("R", bound=RunRequest)

_AGENTS = UUID("6ba7b821-9dad-11d1-80b4-00c04fd430c8")
"""LangGraph's server makes the id of a graph's assistant from this and the graph's name."""
_NO_TIME = datetime.fromtimestamp(0, UTC)
"""An agent is not stored, and every node must say the same of it. Its time gives only its place."""


@cache
def id_of_agent(name: str) -> str:
    return str(uuid5(_AGENTS, name))


@dataclass(frozen=True, kw_only=True)
class Assistant:
    id: str
    """A UUID."""
    agent: str
    name: str
    description: str | None = None
    metadata: Json = field(default_factory=dict)
    context: Json = field(default_factory=dict)
    configurable: Json = field(default_factory=dict)
    """More of the context, which the graph's schema need not declare."""
    config: Json = field(default_factory=dict)
    """The rest of a `RunnableConfig`, such as `tags`. A run's own keys replace these."""
    version: int = 1
    created_at: datetime = _NO_TIME
    updated_at: datetime = _NO_TIME

    @property
    def is_saved(self) -> bool:
        return self.id != id_of_agent(self.agent)

    @property
    def values(self) -> Json:
        """Its context, in both spellings."""
        return self.configurable | self.context

    def context_under(self, context: Json, configurable: Json) -> tuple[Json, Json]:
        """Give the `context` and `configurable` of a run that has these of its own, which win."""
        given = context | configurable
        context = _without(self.context, given) | context
        return context, _without(self.configurable, given) | configurable

    def applied_to(self, request: R) -> R:
        """Give the request as one to run this assistant, to be admitted for its `agent`."""
        context, configurable = self.context_under(request.context, request.configurable)
        return replace(
            request, assistant_id=self.run_as, context=context, configurable=configurable
        )

    @property
    def run_as(self) -> str:
        """The `assistant_id` that the graph sees. An agent has the same in every dialect."""
        return self.id if self.is_saved else self.agent


def _without(values: Json, keys: Json) -> Json:
    return {key: value for key, value in values.items() if key not in keys}


def of_agent(node: Node, name: str) -> Assistant:
    made_at = _NO_TIME + timedelta(seconds=list(node.agents).index(name))
    return Assistant(
        created_at=made_at,
        updated_at=made_at,
        id=id_of_agent(name),
        agent=name,
        name=name,
        description=node.agents[name].description or None,
        metadata={"created_by": "system"},
    )
