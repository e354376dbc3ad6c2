"""The root graph's state as its checkpoints have it, in the form that clients see.

A node may change a value in place and not return it. The rest of the run sees that, but LangGraph
stores a key only when it is written, so the next turn does not. Clients are shown what will last.
"""

from collections.abc import Collection, Mapping
from typing import Any

from runwire.engine.context.state import StateRules
from runwire_protocol.values import Json
from runwire_protocol.view import View


class SavedState:
    def __init__(self, rules: StateRules, view: View) -> None:
        self._rules, self._view = rules, view
        self._shown: Json = {}

    def after(self, values: Any, written: Collection[str] = ()) -> Json:
        """Give the state once these keys are stored anew. Others stay as they were first seen."""
        if not isinstance(values, Mapping):
            return {}
        kept = {k: shown for k, shown in self._shown.items() if k in values and k not in written}
        fresh = {key: values[key] for key in values if key not in kept}
        self._shown = kept | self._rules.shown(fresh, self._view.state)
        return self._shown
