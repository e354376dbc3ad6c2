"""What a decision means, and how it is put to the graph."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from runwire.engine.editor import Editor
from runwire.engine.messages import graph_call_id
from runwire.engine.tool_uses import key_for
from runwire.engine.transcript import Transcript
from runwire.store.interrupts import Interrupt
from runwire_protocol.values import Json

Routed = list[tuple[str | None, Any]]
"""A task's answers, each with the key of the tool use that asked, or `None` for the node."""


@dataclass
class Answers:
    by_interrupt: dict[str, Any] = field(default_factory=dict)
    by_task: dict[str, Routed] = field(default_factory=dict)
    tasks: set[str] = field(default_factory=set)
    """The tasks that get the answers in `by_interrupt`."""


def is_refusal(payload: Any) -> bool:
    return payload is False or (isinstance(payload, dict) and payload.get("approved") is False)


def ends_turn(interrupt: Interrupt) -> bool:
    """Tell whether the graph must not go on. A breakpoint has no code that could take a no."""
    if interrupt.status == "resolved":
        return interrupt.source["kind"] == "breakpoint" and is_refusal(interrupt.payload)
    return interrupt.status != "open"


def edited_arguments(body: Json, source: Json, payload: Any) -> Json | None:
    """Give the arguments that replace a tool call's own, if the decision has any."""
    edited = payload.get("editedArgs") if isinstance(payload, dict) else None
    shown = _shown_arguments(body)
    if not isinstance(edited, dict) or not isinstance(shown, dict) or is_refusal(payload):
        return None
    if source["kind"] != "tool":
        return edited
    # A tool's own question may offer only some of its arguments, or something else altogether.
    if not edited.keys() <= {*shown, *source["parameters"]}:
        return None
    is_whole = source["required"] and edited.keys() >= set(source["required"])
    return edited if is_whole else shown | edited


def routed(answered: Sequence[Interrupt]) -> dict[str, Routed]:
    """Give the answers of the tasks in which tools have asked, after any questions of the node."""
    by_task: dict[str, list[Interrupt]] = {}
    for interrupt in answered:
        by_task.setdefault(interrupt.source["task"], []).append(interrupt)
    return {task: _keyed(own) for task, own in by_task.items() if _can_route(own)}


def _can_route(answered: Sequence[Interrupt]) -> bool:
    kinds = [kind for kind, _ in groupby(interrupt.source["kind"] for interrupt in answered)]
    return kinds in (["tool"], ["value", "tool"])


def _keyed(answered: Sequence[Interrupt]) -> Routed:
    keyed: Routed = []
    for interrupt in answered:
        source = interrupt.source
        keyed.append((old := source.get("call"), interrupt.payload))
        edited = edited_arguments(interrupt.body, source, interrupt.payload)
        if source.get("by_hand") and edited not in (None, _shown_arguments(interrupt.body)):
            new = key_for(source["by_hand"], edited)
            keyed = [(new if key == old else key, answer) for key, answer in keyed]
    return keyed


def _shown_arguments(body: Json) -> Any:
    return body["metadata"]["runwire"].get("args")


async def prepare(
    editor: Editor,
    transcript: Transcript,
    decided: Sequence[Interrupt],
    answered: Sequence[Interrupt],
    delivered: Collection[str],
) -> Answers:
    """Apply the edits in `decided`, and give the answers to send.

    `answered` has every answer that their tasks have had. Tasks in `delivered` need none.
    """
    answers = Answers(by_task=routed(answered))
    for interrupt in decided:
        source = interrupt.source
        if is_refusal(interrupt.payload) and "toolCallId" in interrupt.body:
            transcript.deny_call(interrupt.body["toolCallId"])
        if source["task"] in delivered:
            continue
        arguments = edited_arguments(interrupt.body, source, interrupt.payload)
        if arguments is not None and (call_id := interrupt.body.get("toolCallId")):
            done = await editor.rewrite_call(source["namespace"], graph_call_id(call_id), arguments)
            transcript.revise_call(call_id, arguments)
            arguments = None if done else arguments
        if source["kind"] == "breakpoint" or source["task"] in answers.by_task:
            continue
        answers.tasks.add(source["task"])
        if source["kind"] == "batch":
            batch = answers.by_interrupt.setdefault(source["key"], {"decisions": []})
            batch["decisions"].append(_middleware_decision(interrupt, arguments))
        elif source["kind"] == "call":
            answers.by_interrupt[source["key"]] = _middleware_decision(interrupt, arguments)
        else:
            answers.by_interrupt.setdefault(source["key"], interrupt.payload)
    return answers


def _middleware_decision(interrupt: Interrupt, unapplied_edit: Json | None) -> Json:
    payload, allowed = interrupt.payload, interrupt.source["allowed"]
    if not payload["approved"]:
        if "response" in payload or "reject" not in allowed:
            return {
                "type": "respond",
                "message": payload.get("response", payload.get("reason", "")),
            }
        return {"type": "reject"} | ({"message": payload["reason"]} if "reason" in payload else {})
    # The middleware's own edit leaves the old arguments in the history, so it is the last resort.
    if unapplied_edit is None and "approve" in allowed:
        return {"type": "approve"}
    shown = interrupt.body["metadata"]["runwire"]
    action = {"name": shown["tool"], "args": payload.get("editedArgs", shown["args"])}
    return {"type": "edit", "edited_action": action}
