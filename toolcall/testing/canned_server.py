"""A loopback server that sends prepared bytes, for a wire that `FakeProvider` does not speak."""

import json
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from .._internal.json import JSON

_POLL_SECONDS = 0.01


class CannedResponse(NamedTuple):
    """An HTTP status, and a body of JSON or server-sent events."""

    status: int
    data: bytes


@contextmanager
def canned_server(responses: list[CannedResponse], bodies: list[JSON]) -> Iterator[str]:
    """Yield the URL of a server that adds each POST's body to `bodies`, and sends the next response or the last."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            length = int(self.headers["Content-Length"])
            bodies.append(json.loads(self.rfile.read(length)))
            number = min(len(bodies), len(responses))
            response = responses[number - 1]
            content_type = "application/json" if response.data.startswith(b"{") else "text/event-stream"
            self.send_response_only(response.status)
            self.send_header("Content-Type", content_type)
            self.end_headers()
            self.wfile.write(response.data)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(_POLL_SECONDS,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
