"""One loopback server that answers on every vendor's path."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.engine.messages.vendors import anthropic_wire, gemini_wire, openai_wire
from tests.engine.messages.vendors.replies import Error

EVERY = ("completions", "responses", "anthropic", "gemini")
# Through chat completions, LangChain gets neither reasoning nor citations.
RICH = EVERY[1:]

ROUTES = {
    "/v1/chat/completions": openai_wire.chat_completions,
    "/v1/responses": openai_wire.responses,
    "/v1/messages": anthropic_wire.messages,
    f"/v1beta/models/{gemini_wire.MODEL}:streamGenerateContent": gemini_wire.generate_content,
}


class Vendors(ThreadingHTTPServer):
    """Each request is kept in `requests`, and answered with the next of `replies`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.expect()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def expect(self, *replies):
        self.replies, self.requests = list(replies), []


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        reply = self.server.replies.pop(0)
        if isinstance(reply, Error):
            self._refuse(reply)
            return
        events = ROUTES[self.path.partition("?")[0]](reply, request)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            self.wfile.write(_frame(event).encode())

    def _refuse(self, error):
        self.send_response(error.status)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps({"error": error.fields}).encode())

    def log_message(self, *_):
        pass


def _frame(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
