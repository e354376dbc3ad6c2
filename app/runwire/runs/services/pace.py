"""The command rate."""

import time

from runwire.settings import Settings

BURST_SECONDS = 10


class Pace:
    """Each command uses up 1 / `max_commands_per_second` seconds of its sender's time.

    A sender is refused once it has used up its time for the next `BURST_SECONDS`.
    """

    def __init__(self) -> None:
        self._paid_until: dict[str, float] = {}
        self._swept_at = time.monotonic()

    def charge(self, sender: str, settings: Settings) -> None:
        now = time.monotonic()
        if now - self._swept_at > BURST_SECONDS:
            self._paid_until = {key: at for key, at in self._paid_until.items() if at > now}
            self._swept_at = now
        paid_until = max(self._paid_until.get(sender, now), now)
        if paid_until - now >= BURST_SECONDS:
            raise settings.refusal("max_commands_per_second")
        self._paid_until[sender] = paid_until + 1 / settings.max_commands_per_second
