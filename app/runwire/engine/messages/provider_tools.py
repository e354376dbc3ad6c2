"""Reading from a reply the calls of tools that its provider runs, such as a web search."""

from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage

from runwire.engine.messages import providers
from runwire.engine.messages.convert import arguments_text
from runwire_protocol.values import Json, clean, clip, to_json

_OTHER_BLOCKS = ("text", "reasoning", "thinking", "function_call", "tool_use")


@dataclass
class ProviderCall:
    id: str
    name: str
    """It is empty if only the result is in this reply."""
    arguments: str = ""
    result: str = ""
    ok: bool = True


class ProviderCalls:
    """Takes one reply, in chunks or whole."""

    def __init__(self) -> None:
        self.unanswered: list[ProviderCall] = []
        self.has_any = False

    def add(self, source: AIMessage) -> list[ProviderCall]:
        """Give the calls whose results this brings."""
        answered = []
        for block in providers.blocks(source) if _may_have_calls(source) else ():
            match block.get("type"):
                case "server_tool_call":
                    self._call_of(block).arguments = arguments_text(block.get("args") or {})
                case "server_tool_call_chunk" if block.get("id") or self.unanswered:
                    self._call_of(block).arguments += block.get("args") or ""
                case "server_tool_result":
                    answered.append(self._answer(block))
        return answered

    def _call_of(self, block: Json) -> ProviderCall:
        self.has_any = True
        call_id, name = clean(block.get("id") or ""), clean(block.get("name") or "")
        for call in reversed(self.unanswered):
            if call.id == call_id if call_id else not name:
                return call
        # LangChain calls every tool of an MCP server `remote_mcp`.
        own_name = (block.get("extras") or {}).get("tool_name")
        self.unanswered.append(ProviderCall(call_id, clean(own_name or name or "tool")))
        return self.unanswered[-1]

    def _answer(self, block: Json) -> ProviderCall:
        self.has_any = True
        call_id = clean(block.get("tool_call_id") or "")
        # Gemini's results name no call.
        call = next((call for call in self.unanswered if call_id in ("", call.id)), None)
        if call is None:
            call = ProviderCall(call_id, name="")
        else:
            self.unanswered.remove(call)
        output = _readable(to_json(block.get("output", "")))
        call.result = clip(output if isinstance(output, str) else arguments_text(output))
        call.ok = block.get("status") != "error"
        return call


def _may_have_calls(source: AIMessage) -> bool:
    """Translating a chunk's blocks is slow, and most have only text."""
    if isinstance(source.content, str):
        return False
    return any(isinstance(b, dict) and b.get("type") not in _OTHER_BLOCKS for b in source.content)


def _readable(output: Any) -> Any:
    """Leave out what is meant only to go back to the provider."""
    if isinstance(output, list):
        return [_readable(item) for item in output]
    if not isinstance(output, dict):
        return output
    return {
        key: _readable(value)
        for key, value in output.items()
        if not key.startswith("encrypted_") and not key.endswith("signature")
    }
