"""A loopback TCP proxy that breaks connections as a bad network does."""

import socket
import socketserver
import threading
from contextlib import suppress
from select import select


class CuttingProxy(socketserver.ThreadingTCPServer):
    """Forwards to `port`. Set `reply_limit` to cut each reply after that many bytes."""

    daemon_threads = True

    def __init__(self, port):
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.reply_limit = None
        self._port = port
        self._clients = set()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.cut()
        self.server_close()

    def cut(self):
        """Drop every open connection. New ones still go through."""
        for client in list(self._clients):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)

    def finish_request(self, request, client_address):
        self._clients.add(request)
        with suppress(OSError), socket.create_connection(("127.0.0.1", self._port)) as upstream:
            self._forward(request, upstream)
        self._clients.discard(request)

    def _forward(self, client, upstream):
        allowance = None
        while True:
            source = select([client, upstream], [], [])[0][0]
            if not (data := source.recv(65536)):
                return
            if source is client:
                # A kept-alive connection carries many requests, and each reply counts afresh.
                allowance = self.reply_limit
                upstream.sendall(data)
                continue
            client.sendall(data[:allowance])
            if allowance is not None and (allowance := allowance - len(data)) <= 0:
                return
