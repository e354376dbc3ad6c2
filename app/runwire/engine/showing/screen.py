"""The one rule for what a client is shown of a graph's own values.

Invariant: no client gets a `hidden` key, or text that a guardrail holds or has taken back. One who
is not trusted with the full state gets no system message, and no key or field that AG-UI withholds.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import orjson

from runwire.engine.agent import Agent
from runwire.engine.context.conversation import USUAL_KEY
from runwire.engine.context.hints import may_exclude, without_excluded
from runwire.engine.context.state import StateRules
from runwire.engine.graphs import reaches_root
from runwire.engine.internals.namespaces import node_path
from runwire.engine.internals.streams import folded_writes, overwritten
from runwire.engine.internals.structure import declared_tools, output_keys
from runwire.engine.messages.convert import returned_by_function
from runwire.engine.showing import forms
from runwire.engine.showing.guarded import Guarded
from runwire.engine.translation.asked import without_asking
from runwire_protocol.values import Json, decode, simplify, to_json

_LEFT_OUT = object()
_AS_TO_JSON_DOES = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME


def delays_text(agent: Agent) -> bool:
    """Tell whether a reply may be in a checkpoint before, or without, being shown."""
    return bool(agent.hold or agent.claims or agent.preambles != "show")


@dataclass(frozen=True)
class Screen:
    """It gives JSON. `is_inner` says that a value is a subgraph's or a task's."""

    rules: StateRules
    is_full: bool
    """The client is trusted with the full state."""
    guarded: Guarded = field(default_factory=Guarded)

    def needs_transcript(self, is_inner: bool) -> bool:
        """Without one, `guarded` would leave out messages that may be shown."""
        return delays_text(self.rules.agent) or (is_inner and not self.is_full)

    def state(self, value: Any, namespace: str = "") -> Any:
        """Show the values of the graph with that namespace, or a node's update of them."""
        is_inner = bool(namespace)
        has_keys = is_inner or bool(output_keys(self.rules.graph))
        if has_keys and not isinstance(value, Mapping):
            return self.result(value)
        if not has_keys:
            value = _as_json(value)
        if isinstance(value, Mapping):
            hidden = self.rules.agent.hidden
            value = {key: item for key, item in value.items() if key not in hidden}
        if has_keys:
            value = _as_json(value) if self.is_full else self._open_keys(value, namespace)
        return self._screened(value, is_inner)

    def result(self, value: Any) -> Any:
        """Show what a `@task` has returned. AG-UI has only its messages."""
        if self.is_full:
            value = _as_json(value)
            if isinstance(value, dict):
                value = {k: v for k, v in value.items() if k not in self.rules.agent.hidden}
            return self._screened(value, is_inner=True)
        if not (messages := returned_by_function(value)):
            return None
        if isinstance(value, Mapping):
            is_hidden = USUAL_KEY in self.rules.agent.hidden
            return {} if is_hidden else self._screened(_as_json({USUAL_KEY: messages}), True)
        return self._screened(_as_json(messages if isinstance(value, list) else value), True)

    def question(self, value: Any) -> Any:
        """Show the value of an `interrupt()`. It may be there to have a held reply reviewed."""
        value = _as_json(value)
        shown = self._walk(value, must_be_shown=())
        return None if shown is _LEFT_OUT else shown

    def _open_keys(self, values: Mapping[str, Any], namespace: str) -> Json:
        """Of a subgraph, AG-UI has the conversation and the keys that it shares with the root."""
        rules, nodes = self.rules, node_path(namespace)
        shared = [key for key in rules.visible if reaches_root(rules.graph, nodes, key)]
        is_open = {*shared, rules.conversation.key_among(values)}
        return {key: self._open_fields(key, values[key]) for key in values if key in is_open}

    def _open_fields(self, key: str, value: Any) -> Any:
        hint = self.rules.hint_of(key)
        if key not in self.rules.visible or not may_exclude(hint):
            return _as_json(value)
        if writes := overwritten(value) or folded_writes(value):
            return [self._open_fields(key, write) for write in writes]
        return without_excluded(hint, _as_json(value))

    def _screened(self, value: Any, is_inner: bool) -> Any:
        must_be_shown: tuple[str, ...] = ("assistant",) if delays_text(self.rules.agent) else ()
        if is_inner and not self.is_full:
            must_be_shown = ("assistant", "user", "tool")
        if self.is_full and not must_be_shown and not self.guarded.has_taken_back:
            return value
        shown = self._walk(value, must_be_shown)
        return None if shown is _LEFT_OUT else shown

    def _walk(self, value: Any, must_be_shown: tuple[str, ...], has_messages: bool = False) -> Any:
        """`must_be_shown` has the roles that may say only what the transcript has shown.

        Only a place that `has_messages` has pairs. Anywhere else they may be the rows of a table.
        """
        if isinstance(value, str):
            return self.guarded.text(value)
        if isinstance(value, list):
            if has_messages and (pair := forms.read_pair(value)):
                fields = self._message(pair, must_be_shown)
                return fields if fields is _LEFT_OUT else [fields["role"], fields["content"]]
            has_messages = has_messages or forms.is_conversation(value)
            items = (self._walk(item, must_be_shown, has_messages) for item in value)
            return [item for item in items if item is not _LEFT_OUT]
        if not isinstance(value, dict):
            return value
        if said := forms.read_object(value):
            return self._message(said, must_be_shown)
        its_key = self.rules.conversation.key_among(value)
        parts = (
            (key, self._walk(item, must_be_shown, has_messages or key == its_key))
            for key, item in value.items()
        )
        return {key: part for key, part in parts if part is not _LEFT_OUT}

    def _message(self, said: forms.Said, must_be_shown: tuple[str, ...]) -> Any:
        if said.role == "system" and not self.is_full:
            return _LEFT_OUT
        if (fields := self.guarded.message(said, said.role in must_be_shown)) is None:
            return _LEFT_OUT
        if not self.is_full:
            fields = forms.without_private_fields(fields, self._has_open_artifact(fields))
        # An artifact, or a dict of the graph's own making, may have more messages in it.
        for key in fields.keys() - forms.OPEN_FIELDS - {"response_metadata"}:
            part = self._walk(fields[key], must_be_shown)
            fields = fields | {key: None if part is _LEFT_OUT else part}
        return without_asking(fields)

    def _has_open_artifact(self, fields: Json) -> bool:
        if fields.get("artifact") is None:
            return False
        name, tools = fields.get("name"), dict(declared_tools(self.rules.graph))
        if not isinstance(name, str):
            return False
        is_declared = name in tools and "artifact" in (tools[name].metadata or {})
        return is_declared or name in self.rules.agent.artifacts


def _as_json(value: Any) -> Any:
    """It is far faster than `to_json`, and clips no large file."""
    try:
        return decode(orjson.dumps(value, simplify, _AS_TO_JSON_DOES))
    except orjson.JSONEncodeError:
        return to_json(value)
