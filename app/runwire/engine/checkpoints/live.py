"""The very objects that a graph held when it came to rest between two steps.

A serialiser gives back less than it was given: a list for a tuple, and no excluded field. One call
of a graph never meets that, so a run that rests for a steer or an edit must not meet it either.
"""

from typing import Any, NamedTuple

from langgraph.checkpoint.base import Checkpoint


class _Held(NamedTuple):
    checkpoint_id: str
    values: dict[str, Any]


class LiveValues:
    """Those of the newest checkpoint in each namespace."""

    def __init__(self) -> None:
        self._held: dict[str, _Held] = {}

    def note(self, namespace: str, checkpoint: Checkpoint) -> None:
        self._held[namespace] = _Held(checkpoint["id"], checkpoint["channel_values"])

    def note_first(self, namespace: str, checkpoint: Checkpoint) -> None:
        """Note the checkpoint that a graph starts from. What its nodes read later is a copy."""
        if namespace not in self._held:
            self.note(namespace, checkpoint)

    def around(self, namespace: str) -> "LiveValues":
        """Give those of a graph and of the graphs that it is in. The others have ended."""
        kept = LiveValues()
        kept._held = {name: one for name, one in self._held.items() if namespace.startswith(name)}
        return kept

    def put_into(self, namespace: str, checkpoint: Checkpoint) -> None:
        """Replace what was loaded. The dict is shared, so an edit of the checkpoint is kept too."""
        held = self._held.get(namespace)
        if held and held.checkpoint_id == checkpoint["id"]:
            checkpoint["channel_values"] = held.values

    def hand_to(self, namespace: str, checkpoint: Checkpoint) -> None:
        """Do the same for the graph itself, which then goes on to change them."""
        self.put_into(namespace, checkpoint)
        self._held.pop(namespace, None)
