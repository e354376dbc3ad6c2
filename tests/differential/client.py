"""A user of one thread, over HTTP and the control socket, who keeps every frame that arrives.

Each thread has an agent of its own, under the same name.
"""

import asyncio
import contextlib
import json
import uuid

from tests.support.control import command
from tests.support.sse import parse_frame


class Client:
    def __init__(self, http, socket, thread_id):
        self._http, self._socket, self._thread_id = http, socket, thread_id
        self._path = f"/threads/{thread_id}"
        self.frames = []
        """The logged frames, as they came live. The last one's cursor is their number."""
        self.reloads = []
        """The frames of each page that opened the thread afresh."""
        self._reading, self._acks, self._receiving = None, {}, asyncio.Lock()

    async def say(self, text, message_id):
        message = {"id": message_id, "role": "user", "content": text}
        body = {"threadId": self._thread_id, "runId": uuid.uuid4().hex, "messages": [message]}
        await self._read("POST", f"/agents/{self._thread_id}?catch_up=false", json=body)

    async def settle(self):
        """Read on until the thread is idle or paused, and give its view."""
        while True:
            view = (await self._http.get(self._path)).raise_for_status().json()
            if view["status"] != "running" and view["cursor"] == len(self.frames):
                return view
            position = {"Last-Event-ID": str(len(self.frames))}
            await self._read("GET", f"{self._path}/events?follow=false", headers=position)

    def cut(self):
        if self._reading:
            self._reading.cancel()

    async def reload(self):
        """Read the restatement, whose last frame has the cursor to go on from."""
        frames = []
        async with contextlib.aclosing(self._stream("GET", f"{self._path}/events")) as stream:
            async for frame in stream:
                frames.append(frame)
                if frame.cursor is not None:
                    break
        self.reloads.append(frames)

    async def send(self, kind, **fields):
        """Wait until the command is stored, and give its id."""
        sent = command(kind, self._thread_id, **fields)
        await self._socket.send(json.dumps(sent))
        await self.ack(sent["id"], ("accepted", "applied", "rejected"))
        return sent["id"]

    async def ack(self, command_id, statuses=("applied", "rejected")):
        while True:
            async with self._receiving:
                if self._acks.get(command_id, {}).get("status") in statuses:
                    return self._acks[command_id]
                ack = json.loads(await self._socket.recv())
                self._acks[ack["id"]] = ack

    async def _read(self, *request, **options):
        async def read():
            async for frame in self._stream(*request, **options):
                if frame.cursor == len(self.frames) + 1:
                    self.frames.append(frame)

        self._reading = asyncio.create_task(read())
        await asyncio.wait([self._reading])
        if not self._reading.cancelled():
            self._reading.result()

    async def _stream(self, *request, **options):
        async with self._http.stream(*request, **options) as response:
            assert response.status_code == 200, await response.aread()
            pending = b""
            async for chunk in response.aiter_bytes():
                *whole, pending = (pending + chunk).split(b"\n\n")
                for raw in whole:
                    if (frame := parse_frame(raw + b"\n\n")).event:
                        yield frame
