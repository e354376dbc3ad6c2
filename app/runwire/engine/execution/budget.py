"""How far a run goes on by itself, before it pauses and asks whether it should."""

from collections import Counter

from runwire.engine.record.position import Position


class Budget:
    """Each graph may take `limit` steps, and each step make as many model calls in a row.

    What runs side by side counts once, so a wide fan-out or a batch is far from the limit.
    """

    def __init__(self, limit: int, position: Position) -> None:
        self.limit, self._position = limit, position
        self._subgraph_steps: Counter[str] = Counter()
        self._calls_in_a_row: Counter[str] = Counter()
        self._open_calls: dict[object, tuple[str, int]] = {}
        """For each model call that is under way, its caller and its place in that one's row."""

    def is_spent(self, namespace: str) -> bool:
        steps = self._subgraph_steps[namespace] if namespace else self._position.root_steps
        return steps >= self.limit

    def count_step(self, namespace: str) -> None:
        if namespace:
            self._subgraph_steps[namespace] += 1
        else:
            self._position.count_root_step()
            self._subgraph_steps, self._calls_in_a_row = Counter(), Counter()

    def allows_call(self, call: object, caller: str) -> bool:
        """Note that a model call starts, after those of its caller that have ended."""
        earlier = self._calls_in_a_row[caller]
        self._open_calls[call] = caller, earlier + 1
        return earlier < self.limit

    def call_ended(self, call: object) -> None:
        if call in self._open_calls:
            caller, place = self._open_calls.pop(call)
            self._calls_in_a_row[caller] = max(self._calls_in_a_row[caller], place)
