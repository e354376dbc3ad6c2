"""A bound on a request's headers, which uvicorn would collect without end, before any sign-in."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

MAX_HEAD_BYTES = 2**20


class BoundedHeads(HttpToolsProtocol):
    _head_bytes = 0
    """What has come since the parser last gave up a head or a piece of body. Trailers count."""

    def data_received(self, data: bytes) -> None:
        if self._head_bytes > MAX_HEAD_BYTES:
            self.send_400_response(f"The limit is {MAX_HEAD_BYTES} bytes of headers.")
            return
        self._head_bytes += len(data)
        super().data_received(data)

    def on_headers_complete(self) -> None:
        self._head_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._head_bytes = 0
        super().on_body(body)
