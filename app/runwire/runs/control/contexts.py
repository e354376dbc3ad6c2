"""The context that a client sets for a run: what it may set, and how that is kept.

Invariant: it is stored only sealed, since any part of it may be a secret, and it opens only for
the user who gave it.
"""

from dataclasses import dataclass, field, replace
from typing import TypeVar

from runwire.engine.context.config import is_reserved
from runwire.engine.context.schema import USER_FIELDS, ContextSchema, invalid_context
from runwire.engine.context.user import GraphUser
from runwire.engine.isolation.exits import exits_as_failures
from runwire.errors import Refusal, no_such
from runwire.identity import User
from runwire.runs.control.requests import RunRequest
from runwire.runs.services.node import Node
from runwire.store.vault import Vault
from runwire_protocol.frontend import Frontend
from runwire_protocol.values import Json, encode

R = TypeVar("R", bound=RunRequest)

_PROPS = ("context", "config")
"""The keys of `forwardedProps` that may hold a context."""


@dataclass(frozen=True)
class ClientContext:
    values: Json = field(default_factory=dict)
    """What the agent has accepted."""
    props: Json = field(default_factory=dict)
    """The `_PROPS` as they were posted, for the graph's `forwarded_props`."""
    headers: Json = field(default_factory=dict)
    """What `http.configurable_headers` has added."""
    assistant_id: str | None = None
    """The saved assistant through which the agent is run."""

    @property
    def is_posted(self) -> bool:
        return bool(self.values or self.props or self.assistant_id)

    def seal(self, node: Node, imposed: Json) -> str:
        """Commands go on with it unseen by the handlers, so it keeps nothing that they replaced."""
        given = self.values | self.headers
        values = {key: value for key, value in self.under(imposed).items() if key in given}
        return seal_context(node.vault, node.user_id, values, self.props, self.assistant_id)

    def digest(self, node: Node) -> str | None:
        return node.vault.digest(self.values) if self.values else None

    def under(self, imposed: Json) -> Json:
        """Give the values once a project's handler has set some, and removed those with `None`."""
        given = self.values | self.headers
        kept = {key: value for key, value in given.items() if key not in imposed}
        return kept | {key: value for key, value in imposed.items() if value is not None}

    def with_props(self, frontend: Frontend) -> Frontend:
        """Give the frontend as it was posted."""
        if not self.props:
            return frontend
        return frontend | Frontend(forwardedProps=frontend.get("forwardedProps", {}) | self.props)


def _header_values(node: Node) -> Json:
    values = {
        name: value
        for name, value in node.headers.items()
        if not is_reserved(name) and name not in USER_FIELDS
    }
    if values:
        node.settings.check("max_context_bytes", len(encode(values)))
    return values


def seal_context(
    vault: Vault, user_id: str | None, values: Json, props: Json, assistant_id: str | None = None
) -> str:
    kept = {"values": values, "props": props, "assistant": assistant_id}
    return vault.seal({**kept, "by": user_id}) if any(kept.values()) else ""


def open_context(node: Node, sealed: str, caller: User | None) -> ClientContext:
    if not sealed:
        return ClientContext()
    stored = node.vault.open(sealed)
    if stored["by"] is not None and (caller is None or caller.id != stored["by"]):
        return ClientContext()
    return ClientContext(stored["values"], stored["props"], assistant_id=stored.get("assistant"))


async def take_context(node: Node, agent_name: str, request: R) -> tuple[R, ClientContext]:
    """Check a request's context. Give the request without it, which may be stored as it is."""
    others = dict(request.frontend.get("forwardedProps", {}))
    props = {key: others.pop(key) for key in _PROPS if key in others}
    context, configurable = request.context, request.configurable
    # To an agent that takes no context, these props are like any other.
    if props and node.agents[agent_name].client_context:
        context = _object(props, "context") | context
        configurable = _object(_object(props, "config"), "configurable") | configurable
    taken = await check_context(node, agent_name, context, configurable, request.assistant_id)
    if props:
        request = replace(request, frontend=request.frontend | Frontend(forwardedProps=others))
    return request, replace(taken, props=props)


async def check_context(
    node: Node,
    agent_name: str,
    context: Json,
    configurable: Json | None = None,
    assistant_id: str | None = None,
) -> ClientContext:
    """Refuse the keys that the node's user may not set. `check_fits` looks at the values."""
    if (agent := node.agents.get(agent_name)) is None:
        raise no_such("agent")
    values = (configurable or {}) | context
    saved_id = None if assistant_id == agent_name else assistant_id
    taken = ClientContext(values, headers=_header_values(node), assistant_id=saved_id)
    if not values:
        return taken
    node.settings.check("max_context_bytes", len(encode(values)))
    for key, value in values.items():
        if (configurable or {}).get(key, value) != value:
            raise invalid_context(f"`context` and `configurable` differ in {_quoted(key)}.")
        _check_allowed(node, agent_name, key, value)
    rules = await node.load_rules(agent_name, taken.under({}))
    schema = ContextSchema(agent, rules.context_schema)
    if schema.hints and agent.client_context is True:
        for key in schema.by_name(context).keys() - schema.hints.keys():
            known = ", ".join(schema.hints)
            raise invalid_context(f"The context has no field {_quoted(key)}. It has: {known}.")
    return taken


def check_fits(node: Node, agent_name: str, values: Json) -> None:
    """Refuse a context that the graph is known not to take, once the handlers have had it."""
    if rules := node.known_rules(agent_name):
        schema = ContextSchema(node.agents[agent_name], rules.context_schema)
        with exits_as_failures():
            schema.check(values, GraphUser.of(node.user))


def check_part_fits(node: Node, agent_name: str, values: Json) -> None:
    """The same for a part of a context, to which a run may yet add what is required."""
    if values and (rules := node.known_rules(agent_name)):
        schema = ContextSchema(node.agents[agent_name], rules.context_schema)
        with exits_as_failures():
            schema.check_part(values, GraphUser.of(node.user))


def may_set(node: Node, agent_name: str, key: str) -> bool:
    """Tell whether the node's user may give a key any value, as they run an assistant."""
    if is_reserved(key) or (node.user and key in USER_FIELDS):
        return False
    return _is_taken(node, agent_name, key)


def _is_taken(node: Node, agent_name: str, key: str) -> bool:
    """`client_context` does not bind the project's own code."""
    return node.is_inside or node.agents[agent_name].takes_from_clients(key)


def _check_allowed(node: Node, agent_name: str, key: str, value: object) -> None:
    if is_reserved(key):
        reason = "That key is the server's own."
    elif node.user and key in USER_FIELDS and (key, value) != ("user_id", node.user.id):
        reason = "The server fills in the signed-in user."
    elif not _is_taken(node, agent_name, key):
        reason = "The server allows keys by Agent(client_context=...) or --client-context."
    else:
        return
    message = f"A client may not set {_quoted(key)} in the context. {reason}"
    raise Refusal(403, "context_not_allowed", message)


def _object(holder: Json, key: str) -> Json:
    value = holder.get(key)
    if not isinstance(value, dict | None):
        raise invalid_context(f"`{key}` must be an object.")
    return value or {}


def _quoted(key: str) -> str:
    return repr(key[:100])
