"""The control socket."""

import json
import time
import uuid
from contextlib import ExitStack

from websockets.sync.client import connect

from tests.support.events import matches
from tests.support.waiting import PATIENCE_SECONDS


def command(kind, thread_id, **fields):
    return {"id": uuid.uuid4().hex, "type": kind, "threadId": thread_id, **fields}


class Control:
    """Keeps all that arrives in `received`, so that answers can be awaited in any order."""

    def __init__(self, url, origin=None, **options):
        address = f"{url.replace('http', 'ws', 1)}/control"
        self._closing = ExitStack()
        self.socket = self._closing.enter_context(
            connect(address, origin=origin, proxy=None, max_size=None, max_queue=None, **options)
        )
        self.received = []
        self._sent_at = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def send(self, command):
        self._sent_at[command["id"]] = len(self.received)
        self.socket.send(json.dumps(command))
        return command

    def ack(self, command):
        """The first acknowledgement since the command was last sent."""
        return self._ack(command, {"accepted", "applied", "rejected"})

    def final(self, command):
        return self._ack(command, {"applied", "rejected"})

    def do(self, command):
        return self.final(self.send(command))

    def until(self, wanted, what, start=0):
        """The first message from `start` on that passes `wanted`."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            for message in self.received[start:]:
                if wanted(message):
                    return message
            start = len(self.received)
            try:
                self.received.append(json.loads(self.socket.recv(deadline - time.monotonic())))
            except TimeoutError:
                raise TimeoutError(f"Gave up waiting for {what}: {self.received[-5:]}") from None

    def until_event(self, thread_id, kind, **fields):
        def wanted(message):
            is_event = matches(message, "event", threadId=thread_id)
            return is_event and matches(message["event"], kind, **fields)

        return self.until(wanted, kind)

    def feed(self, thread_id):
        """The `(cursor, event)` pairs received so far."""
        mine = [m for m in self.received if matches(m, "event", threadId=thread_id)]
        return [(message["cursor"], message["event"]) for message in mine]

    def close(self):
        self._closing.close()

    def _ack(self, command, statuses):
        return self.until(
            lambda m: matches(m, "ack", id=command["id"]) and m["status"] in statuses,
            f"an acknowledgement of {command}",
            self._sent_at[command["id"]],
        )
