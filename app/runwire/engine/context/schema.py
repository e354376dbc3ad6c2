"""A run's context: checking what a client gives, and making the object that nodes get.

Later sources win: the schema's defaults, the agent's `config` and `context`, the client's values,
and the verified user.
"""

import contextlib
import copy
import dataclasses
from collections.abc import Mapping
from typing import Any, get_origin

from pydantic import (
    BaseModel,
    Secret,
    SecretBytes,
    SecretStr,
    ValidationError,
)
from typing_extensions import is_typeddict

from runwire.engine.agent import Agent
from runwire.engine.context import declared
from runwire.engine.context.user import GraphUser
from runwire.errors import Refusal
from runwire_protocol.commands import explain
from runwire_protocol.values import Json

USER_FIELDS = ("user_id", "user")
_TAKE_ANY_KEY = (dict, Mapping, Any)
_SHORTEST_SECRET = 8
"""A shorter value is left in a message, where it may as well be a part of another word."""


def invalid_context(message: str) -> Refusal:
    return Refusal(422, "invalid_context", message)


class ContextSchema:
    def __init__(self, agent: Agent, schema: Any) -> None:
        self._agent = agent
        kind = get_origin(schema) or schema
        self._schema: Any = kind if isinstance(kind, type) and kind not in _TAKE_ANY_KEY else None
        self.hints = declared.hints_of(self._schema) if self._schema else {}
        """By name, the fields that the graph declares."""

    def by_name(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Put a field's name for its alias. Of two spellings, the later wins."""
        return {self._name_of(key): value for key, value in values.items()}

    def _name_of(self, key: str) -> str:
        if not self.hints or key in self.hints:
            return key
        return declared.aliases_in(self._schema).get(key, key)

    def check(self, values: Json, user: GraphUser | None) -> None:
        """Refuse what `build` would. The schema's own code runs only if there is a doubt."""
        if values or self._missing(self._fields({}, user)):
            self.build(values, user)

    def check_part(self, values: Json, user: GraphUser | None) -> None:
        """Refuse values that `build` would, but not the lack of any."""
        if not self._missing(self._fields(values, user)):
            self.build(values, user)

    def build(self, values: Json, user: GraphUser | None) -> Any:
        """Give `runtime.context`."""
        own = self._agent.context
        if self._schema is None:
            is_dict = values and isinstance(own, Mapping | None)
            return {**(own or {}), **values} if is_dict else own
        try:
            fields = self._fields(values, user)
            if not isinstance(own, Mapping | None):
                return self._changed(own, fields, is_by_client=bool(values))
            return self._made(fields)
        except ValueError as error:
            raise invalid_context(f"The context is not valid: {_reason(error, values)}") from None
        except Exception as error:
            if isinstance(error, Refusal) or not values:
                raise
            raise invalid_context(f"The context is not valid ({type(error).__name__}).") from None

    def configurable(self, values: Json, user: GraphUser | None) -> Json:
        """Give the same values for graphs that look in their config, as older ones do."""
        given = {key: self._masked(key, value) for key, value in values.items()}
        if user and "user_id" in self.hints and "user_id" not in self._configured:
            given["user_id"] = user.identity
        return given

    def _masked(self, key: str, value: Any) -> Any:
        """LangGraph puts the config's strings in traces, so a declared secret is not one."""
        if (name := self._name_of(key)) in self.hints:
            # A model's validator may take what its hint does not.
            with contextlib.suppress(Refusal):
                checked = self._checked(name, value)
                return checked if isinstance(checked, Secret | SecretStr | SecretBytes) else value
        return value

    def unset_keys(self, values: Json, user: GraphUser | None) -> list[str]:
        """Give the keys that a `TypedDict` declares without `NotRequired`, and nobody has set."""
        expected = getattr(self._schema, "__required_keys__", ())
        return sorted(set(expected).difference(self._fields(values, user)))

    @property
    def _configured(self) -> Mapping[str, Any]:
        return self._agent.config.get("configurable") or {}

    def _fields(self, values: Json, user: GraphUser | None) -> dict[str, Any]:
        own, fields, values = self._agent.context, {}, self.by_name(values)
        if isinstance(own, Mapping | None):
            configured = self.by_name(self._configured)
            fields = {key: value for key, value in configured.items() if key in self.hints}
            fields |= self.by_name(own or {})
        is_model = issubclass(self._schema or object, BaseModel)  # It checks its fields itself.
        for key in values.keys() & self.hints.keys():
            fields[key] = values[key] if is_model else self._checked(key, values[key])
        if user:
            verified = dict(zip(USER_FIELDS, (user.identity, user), strict=True))
            fields |= {key: value for key, value in verified.items() if key in self.hints}
        return fields

    def _checked(self, key: str, value: Any) -> Any:
        try:
            return declared.adapter_of(self._schema, key).validate_python(value)
        except ValidationError as error:
            reason = _reason(error, {key: value})
            raise invalid_context(f"The context's {key!r} is not valid: {reason}") from None

    def _missing(self, fields: Mapping[str, Any]) -> list[str]:
        if self._schema is None or not isinstance(self._agent.context, Mapping | None):
            return []
        return [name for name in declared.required_in(self._schema) if name not in fields]

    def _made(self, fields: dict[str, Any]) -> Any:
        schema = self._schema
        if issubclass(schema, BaseModel):
            try:
                return _validated(schema, fields)
            except ValidationError as error:
                if all(fault["type"] == "missing" for fault in error.errors()) and (
                    missing := self._missing(fields)
                ):
                    raise self._lacking(missing) from None
                raise
        if missing := self._missing(fields):
            raise self._lacking(missing)
        if dataclasses.is_dataclass(schema) or is_typeddict(schema):
            return schema(**fields)
        try:
            return schema(**fields)
        except TypeError:  # LangGraph passes a dict on, if the schema is any other class.
            return fields or None

    def _changed(self, own: Any, fields: dict[str, Any], is_by_client: bool) -> Any:
        """The agent's context serves every run, and may be frozen."""
        if not fields:
            return own
        if is_by_client and isinstance(own, BaseModel):
            return _validated(type(own), dict(own) | fields)
        if is_by_client and dataclasses.is_dataclass(own) and not isinstance(own, type):
            return dataclasses.replace(own, **fields)
        changed = copy.copy(own)
        for key, value in fields.items():
            object.__setattr__(changed, key, value)
        return changed

    def _lacking(self, names: list[str]) -> Refusal:
        listed = ", ".join(map(repr, names))
        allowed = self._agent.client_context
        if allowed is True or set(names) <= set(map(self._name_of, allowed or ())):
            return invalid_context(f"The context must have {listed}.")
        return invalid_context(
            f"The context must have {listed}. Give that in Agent(context=...), or let clients "
            "set it with Agent(client_context=...) or --client-context."
        )


def _reason(error: ValueError, values: Json) -> str:
    """A validator may quote a value. That may be a handler's secret, and an error is stored."""
    reason = explain(error) if isinstance(error, ValidationError) else str(error)
    for key, value in values.items():
        if isinstance(value, str) and len(value) >= _SHORTEST_SECRET:
            reason = reason.replace(value, f"<{key}>")
    return reason


def _validated(schema: type[BaseModel], fields: dict[str, Any]) -> BaseModel:
    return schema.model_validate(fields, by_alias=True, by_name=True)
