"""A run's token usage, as lists with one entry for each provider and model."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from runwire_protocol.values import Json


@dataclass
class Usage:
    of_run: list[Json] = field(default_factory=list)
    by_lane: dict[str, list[Json]] = field(default_factory=dict)

    def count(self, model: Json, tokens: Mapping[str, int], lane: str | None) -> None:
        """Add one model call. `model` has its `provider` and `model`, as far as they are known."""
        _add(self.of_run, model, tokens)
        if lane:
            _add(self.by_lane.setdefault(lane, []), model, tokens)

    def take_lane(self, lane: str) -> list[Json] | None:
        return self.by_lane.pop(lane, None)


def _add(entries: list[Json], model: Json, tokens: Mapping[str, int]) -> None:
    entry = next((entry for entry in entries if _name(entry) == _name(model)), None)
    if entry is None:
        entry = dict(model)
        entries.append(entry)
    for kind, count in tokens.items():
        entry[kind] = entry.get(kind, 0) + count


def _name(entry: Json) -> tuple[str | None, str | None]:
    return entry.get("provider"), entry.get("model")
