"""Carries a command to its final acknowledgement, under one id however often it is sent."""

import asyncio
import json
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

from websockets.asyncio.client import ClientConnection
from websockets.frames import CloseCode

from runwire.client.models import Ack, ErrorInfo
from runwire.client.retry import FAULTS
from runwire.client.transport import Transport, path
from runwire.errors import Refusal, RunwireError


class _TurnedAway(Exception):
    """The socket will not take it. HTTP may, with a newer token, and if not it says why."""


class Control:
    """Commands share one socket, opened on first use. If it will not open, they go over HTTP."""

    def __init__(self, transport: Transport, websocket: bool) -> None:
        self._transport = transport
        self._websocket = websocket
        self._shared: _CommandSocket | None = None
        self._opening = asyncio.Lock()

    async def close(self) -> None:
        if self._shared:
            await self._shared.close()

    async def send(self, command: dict[str, Any], wait: bool) -> Ack:
        """Give the final acknowledgement, or the first one if not `wait`."""
        async with aclosing(self._acks(command)) as acks:
            ack = await anext(acks)
            while wait and ack.status == "accepted":
                ack = await anext(acks)
            return ack

    async def _acks(self, command: dict[str, Any]) -> AsyncGenerator[Ack, None]:
        backoff = self._transport.backoff()
        while socket := await self._open():
            try:
                async with aclosing(socket.exchange(command)) as acks:
                    async for ack in acks:
                        backoff.reset()
                        yield ack
            except _TurnedAway:
                break
            except FAULTS as fault:
                await backoff.wait(fault)
        while True:
            # This is no busy loop: the server waits some seconds before it answers `accepted`.
            yield await self._post(command)

    async def _open(self) -> "_CommandSocket | None":
        async with self._opening:
            if self._websocket and (self._shared is None or self._shared.ended):
                try:
                    self._shared = _CommandSocket(await self._transport.socket())
                except FAULTS:
                    self._shared = None
            return self._shared

    async def _post(self, command: dict[str, Any]) -> Ack:
        route = path("threads", command["threadId"], "commands")
        try:
            return Ack.model_validate(await self._transport.request("POST", route, json=command))
        except Refusal as refusal:
            if refusal.status not in (403, 404, 413, 422, 429) or refusal.code == "http_error":
                raise
            # The socket gives these as rejections, and a caller should not have to care.
            error = ErrorInfo(code=refusal.code, message=refusal.message)
            return Ack(id=command["id"], status="rejected", error=error)


class _CommandSocket:
    """One socket, whose reader hands each acknowledgement to those who wait for its id."""

    def __init__(self, socket: ClientConnection) -> None:
        self._socket = socket
        self._waiters: dict[asyncio.Queue[Ack | Exception], str] = {}
        self._reader = asyncio.create_task(self._read(), name="runwire-client-socket")

    @property
    def ended(self) -> bool:
        return self._reader.done()

    async def close(self) -> None:
        self._tell_all(RunwireError("The client was closed before the command was settled."))
        await self._socket.close()
        await self._reader

    async def exchange(self, command: dict[str, Any]) -> AsyncGenerator[Ack, None]:
        queue: asyncio.Queue[Ack | Exception] = asyncio.Queue()
        self._waiters[queue] = command["id"]
        try:
            await self._socket.send(json.dumps(command, allow_nan=False))
            while isinstance(item := await queue.get(), Ack):
                yield item
            raise item
        finally:
            del self._waiters[queue]

    async def _read(self) -> None:
        try:
            while True:
                message = json.loads(await self._socket.recv())
                if message["type"] == "error" or message["id"] is None:
                    raise _TurnedAway
                for queue, command_id in self._waiters.items():
                    if message.get("id") == command_id:
                        queue.put_nowait(Ack.model_validate(message))
        except Exception as fault:  # Raised again in each waiting command.
            too_big = self._socket.close_code == CloseCode.MESSAGE_TOO_BIG
            self._tell_all(_TurnedAway() if too_big else fault)
            await self._socket.close()

    def _tell_all(self, fault: Exception) -> None:
        for queue in self._waiters:
            queue.put_nowait(fault)
