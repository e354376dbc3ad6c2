"""How far a run goes on by itself, before it pauses and asks whether it should."""

from collections import Counter

from runwire.engine.record.run import Progress


class Budget:
    """Each graph may take `limit` steps, and each step make as many model calls in a row.

    What runs side by side counts once, so a wide fan-out or a batch is far from the limit.
    """

    def __init__(self, limit: int, progress: Progress) -> None:
        self.limit, self._progress = limit, progress
        self._steps: Counter[str] = Counter({"": progress.steps})
        self._calls: Counter[str] = Counter()
        self._places: dict[object, tuple[str, int]] = {}

    def is_spent(self, namespace: str) -> bool:
        return self._steps[namespace] >= self.limit

    def count_step(self, namespace: str) -> None:
        self._steps[namespace] += 1
        if not namespace:
            self._progress.steps = self._steps[""]
            self._steps, self._calls = Counter({"": self._steps[""]}), Counter()

    def allows_call(self, call: object, caller: str) -> bool:
        """Note that a model call starts, after those of its caller that have ended."""
        self._places[call] = caller, self._calls[caller] + 1
        return self._calls[caller] < self.limit

    def call_ended(self, call: object) -> None:
        if place := self._places.pop(call, None):
            caller, number = place
            self._calls[caller] = max(self._calls[caller], number)
