"""The flags in a config's metadata, by which a graph says what of a model's reply is shown."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import AIMessage

from runwire_protocol.values import Json, to_json

PREDICT_STATE = "PredictState"
"""The custom event that gives a frontend the rules of `EmitFlags.prediction`."""


def is_flag(key: str) -> bool:
    return key.startswith(("copilotkit:", "emit-")) or key == "predict_state"


class EmitFlags:
    """CopilotKit spells each flag with a prefix, and ag-ui-langgraph without. The first wins."""

    def __init__(self, metadata: Mapping[str, Any], silent: bool = False) -> None:
        """With `silent`, nothing is shown, whatever the flags say."""

        def flag(name: str) -> object:
            return not silent and metadata.get(f"copilotkit:{name}", metadata.get(name, True))

        self.text = flag("emit-messages") is not False
        """Whether text, reasoning and attachments are shown."""
        self._calls = flag("emit-tool-calls")
        """A boolean, or the name or names of the tools whose calls are shown."""
        self.hides = not self.text or self._calls is not True
        self._predicted = metadata.get("copilotkit:emit-intermediate-state") or metadata.get(
            "predict_state"
        )
        self.predicts = bool(self._predicted)

    def shows_call(self, name: str) -> bool:
        wanted = [self._calls] if isinstance(self._calls, str) else self._calls
        return name in wanted if isinstance(wanted, list) else wanted is not False

    def screened(self, message: AIMessage) -> AIMessage | None:
        """Give a whole message without what is hidden, or `None` if that leaves nothing."""
        calls = [call for call in message.tool_calls if self.shows_call(call["name"])]
        content = message.content if self.text else ""
        shown = message.model_copy(update={"content": content, "tool_calls": calls})
        return shown if content or calls else None

    def prediction(self, name: str) -> list[Json] | None:
        """Give the rules by which a frontend copies a call's arguments into its state as they come.

        It is `None` unless one of them is for the tool with this name.
        """
        rules = to_json(self._predicted) if isinstance(self._predicted, list) else []
        is_for_tool = any(isinstance(rule, dict) and rule.get("tool") == name for rule in rules)
        return rules if is_for_tool else None
