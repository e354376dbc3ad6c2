"""A loopback HTTP proxy that serves a page, and misbehaves as networks do.

Every request gets a connection of its own, so the open connections are the requests under way.
"""

import random
import re
import socket
import socketserver
import threading
from collections import Counter
from contextlib import suppress
from select import select

PAGE = b'<!doctype html><link rel="icon" href="data:,"><body><script src="/page.js"></script>'
FAULTS = ("request lost", "before the first byte", "cut", "ended cleanly", "none")
# A client backs off further at each failure, so a long run of bad luck would outlast any patience.
MOST_FAULTS_RUNNING = 4


class Network(socketserver.ThreadingTCPServer):
    """`sockets` and `streams` are each `open`, `blocked` or `buffered`."""

    daemon_threads = True
    request_queue_size = 64

    def __init__(self, port, script=b""):
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.sockets = self.streams = "open"
        self.down = False
        self.faults = Counter()
        self.requests = []
        self.peak = 0
        self._port = port
        self._files = {b"/page": (b"html", PAGE), b"/page.js": (b"javascript", script)}
        self._random = None
        self._streaks = Counter()
        self._clients, self._silent = set(), set()
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.cut()
        self.server_close()

    def cut_at_random(self, seed):
        self._random = random.Random(seed)

    def cut(self):
        for client in list(self._clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def silence(self):
        """Let nothing more through the open connections, but leave them open."""
        self._silent |= self._clients

    def finish_request(self, request, client_address):
        with suppress(OSError):
            head, body = _read_request(request)
            if file := self._files.get(head.split()[1]):
                request.sendall(_response(b"200 OK", *file))
            elif not self.down:
                self._count(request, head)
                self._carry(request, head, body)
        self._clients.discard(request)

    def _count(self, client, head):
        with self._lock:
            self.requests.append(head.decode().rpartition(" HTTP/1.1")[0])
            self._clients.add(client)
            self.peak = max(self.peak, sum(map(_is_open, list(self._clients))))

    def _carry(self, client, head, body):
        is_socket, is_stream = b"Upgrade: websocket" in head, b"text/event-stream" in head
        treatment = self.sockets if is_socket else self.streams if is_stream else "open"
        if treatment == "blocked":
            client.sendall(_response(b"403 Forbidden", b"html", b"Blocked by policy."))
            return
        request = head.partition(b"\r\n")[0], body
        fault, allowance = self._draw(request, is_socket or head.startswith(b"POST /events "))
        if fault != "request lost":
            with socket.create_connection(("127.0.0.1", self._port)) as upstream:
                upstream.sendall(head.replace(b"keep-alive", b"close") + body)
                replies = self._replies(client, upstream)
                replies = [b"".join(replies)] if treatment == "buffered" else replies
                fault = self._forward(client, replies, fault, allowance, is_stream)
        self.faults[fault] += 1
        self._streaks[request] = 0 if fault == "none" else self._streaks[request] + 1

    def _draw(self, request, endless):
        """Give a fault, and how many bytes pass before it. No endless reply is spared."""
        if not self._random or (not endless and self._streaks[request] >= MOST_FAULTS_RUNNING):
            return "none", 0
        [fault] = self._random.choices(FAULTS, (1, 1, 4, 0, 0) if endless else (1, 1, 4, 1, 2))
        return fault, self._random.randrange(1, 30_000 if endless else 3000)

    def _replies(self, client, upstream):
        while True:
            source = select([client, upstream], [], [])[0][0]
            if not (data := source.recv(65536)):
                return
            if client in self._silent:
                continue
            if source is client:
                upstream.sendall(data)
            else:
                yield data

    def _forward(self, client, replies, fault, allowance, is_stream):
        """Give the fault that came about."""
        for data in replies:
            if fault == "before the first byte":
                return fault
            if fault == "cut" and allowance < len(data):
                client.sendall(data[:allowance])
                return fault
            client.sendall(data)
            allowance -= len(data)
            at_chunk_end = is_stream and data.endswith(b"\n\n\r\n")
            if fault == "ended cleanly" and allowance < 0 and at_chunk_end:
                client.sendall(b"0\r\n\r\n")
                return fault
        return "none"


def _read_request(client):
    with client.makefile("rb") as reader:
        head = b""
        while not head.endswith(b"\r\n\r\n"):
            if not (line := reader.readline()):
                raise ConnectionError
            head += line
        length = re.search(rb"content-length: (\d+)", head, re.IGNORECASE)
        return head, reader.read(int(length[1])) if length else b""


def _response(status, kind, body):
    head = b"HTTP/1.1 %b\r\nContent-Type: text/%b; charset=utf-8\r\nConnection: close\r\n\r\n"
    return head % (status, kind) + body


def _is_open(client):
    """The browser may have closed one that its thread has yet to notice."""
    try:
        return client.recv(1, socket.MSG_PEEK | socket.MSG_DONTWAIT) != b""
    except OSError as error:
        return isinstance(error, BlockingIOError)
