"""The tools that a client runs itself, as the POST that began the turn has declared them."""

from runwire.engine.record.log import Log
from runwire_protocol.frontend import Frontend
from runwire_protocol.marks import marks_of


def tool_names(frontend: Frontend) -> set[str]:
    return {tool["name"] for tool in frontend.get("tools", ())}


def open_calls(log: Log) -> list[str]:
    """Give the ids of the calls that only the frontend can answer, and that it has not answered."""
    if not (names := tool_names(log.record.turn.frontend)):
        return []
    calls = [call for _, call in log.view.index.unanswered() if "cut" not in marks_of(call)]
    ended = [call for call in calls if call["id"] not in log.view.open_calls]
    return [call["id"] for call in ended if call["function"]["name"] in names]
