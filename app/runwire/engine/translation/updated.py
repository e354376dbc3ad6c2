"""The transcript after a client has added, replaced or removed messages of the graph's state."""

from collections.abc import Mapping, Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from runwire.engine.messages import convert
from runwire.engine.translation.transcript import without_messages
from runwire_protocol.frames import is_id
from runwire_protocol.marks import ending_marks, marks
from runwire_protocol.messages import Message, ToolCall, calls_of, tool_result, unanswered


def updated(
    transcript: Sequence[Message],
    before: Sequence[BaseMessage],
    after: Sequence[BaseMessage],
    shown_ids: Mapping[str, str],
) -> list[Message]:
    """`before` and `after` are the graph's conversation. What both have stays as it is."""

    def id_of(message: BaseMessage) -> str:
        return shown_ids.get(message.id or "", message.id or "")

    old = {id_of(message): message for message in before if message.id}
    unnamed = [message for message in before if not message.id]
    result = without_messages(list(transcript), old.keys() - set(map(id_of, after)))
    shown = {message["id"] for message in result}
    for index, message in enumerate(after):
        key = id_of(message)
        if key in old:
            if key in shown and _gist(message) != _gist(old[key]):
                result = _with_replaced(result, key, message)
        elif message in unnamed:
            unnamed.remove(message)
        elif key not in shown:
            following = next((id_of(m) for m in after[index:] if id_of(m) in shown), None)
            ids = [one["id"] for one in result]
            place = ids.index(following) if following in ids else len(ids)
            if new := _as_shown(message, key if is_id(key) else convert.new_id(), result, place):
                result.insert(place, new)
    return result


def _gist(message: BaseMessage) -> object:
    calls = convert.calls_in(message) if isinstance(message, AIMessage) else []
    return message.type, message.name, message.content, calls


def _with_replaced(transcript: list[Message], key: str, message: BaseMessage) -> list[Message]:
    place = [one["id"] for one in transcript].index(key)
    old, rest = transcript[place], [*transcript[:place], *transcript[place + 1 :]]
    if (new := _as_shown(message, key, rest, place, old)) is None:
        return without_messages(transcript, {key})
    if "subagentRunId" in old:
        new["subagentRunId"] = old["subagentRunId"]
    # The results of the calls that it no longer makes go too.
    return without_messages([*rest[:place], new, *rest[place:]], set())


def _as_shown(
    message: BaseMessage, key: str, others: list[Message], place: int, old: Message | None = None
) -> Message | None:
    """A system message is not shown, nor is the result of a call that is not."""
    open_ids = [call["id"] for _, call in unanswered(others)]
    shown: Message
    match convert.in_usual_role(message):
        case HumanMessage():
            shown = {"id": key, "role": "user", "content": convert.content_in(message)}
            if unanswered(others[:place]):  # The turn of those calls is not over.
                shown["metadata"] = marks(fromGraph=True)
        case AIMessage() as reply:
            shown = {"id": key, "role": "assistant", "content": convert.text_in(reply)}
            if calls := _calls_in(reply, others, calls_of(old) if old else []):
                shown["toolCalls"] = calls
            shown["metadata"] = marks(**ending_marks(bool(calls), None))
        case ToolMessage(tool_call_id=call_id, status=status):
            shown_id = {convert.graph_call_id(one): one for one in open_ids}.get(call_id)
            if shown_id is None:
                return None
            return tool_result(key, shown_id, convert.content_in(message), None, status != "error")
        case _:
            return None
    return shown | {"name": message.name} if message.name else shown


def _calls_in(reply: AIMessage, others: list[Message], old: list[ToolCall]) -> list[ToolCall]:
    taken = {call["id"] for message in others for call in calls_of(message)}
    kept = {convert.graph_call_id(call["id"]): call for call in old}
    calls = []
    for graph_id, name, arguments in convert.calls_in(reply):
        call_id = (
            graph_id if graph_id and graph_id not in taken else convert.unique_call_id(graph_id)
        )
        call: ToolCall = {
            "id": call_id,
            "type": "function",
            "function": {"name": name, "arguments": arguments},
        }
        if earlier := kept.pop(graph_id, None):
            is_same_tool = earlier["function"]["name"] == name
            call = (earlier if is_same_tool else call) | call | {"id": earlier["id"]}
        taken.add(call["id"])
        calls.append(call)
    return calls
