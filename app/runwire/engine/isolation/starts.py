"""Starting a wide step's tasks a few at a time, so that other runs get the event loop in between.

The loop runs all that is ready before it looks at its sockets again. A token takes several of its
turns to reach a client, and each would be as long as a step of every branch.
"""

import asyncio
from collections import deque

AT_ONCE = 40
_TURNS_BETWEEN = 30
"""An idle loop turns in microseconds, so alone a graph loses no time."""


class Starts:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop, self._room = loop, AT_ONCE
        self._waiting = deque[asyncio.Future[None]]()

    async def wait_for_turn(self) -> None:
        """Tasks start in the order in which they ask."""
        if self._room:
            self._take_room()
        else:
            self._waiting.append(turn := self._loop.create_future())
            await turn

    def _take_room(self) -> None:
        self._room -= 1
        if not self._room:
            self._make_room_after(_TURNS_BETWEEN)

    def _make_room_after(self, turns: int) -> None:
        if turns:
            self._loop.call_soon(self._make_room_after, turns - 1)
            return
        self._room = AT_ONCE
        while self._room and self._waiting:
            if not (turn := self._waiting.popleft()).cancelled():
                turn.set_result(None)
                self._take_room()
