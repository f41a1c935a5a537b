"""The HTTP side of `FakeProvider`: it reads requests, and writes replies and faults on each wire."""

import contextlib
import importlib
import json
import os
import socket
import socketserver
import sys
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from types import ModuleType
from typing import Any

from .._internal.json import JSON, encode
from ..messages import AIMessage
from .fake_script import ContextOverflow, CutStream, Entry, HttpError, ReceivedRequest, Stall, StreamError

# Stands in a list of HTTP chunks for the end of the body.
_LAST_CHUNK = b""


def import_fakes() -> ModuleType:
    """Return the package that has each wire's rules and reply formats. The core finds adapters only by name."""
    return importlib.import_module("toolcall.adapters.fakes")


class FakeServer(socketserver.ThreadingTCPServer):
    """Serves from its creation until `stop`. Each connection has a thread, so that `answer` may block.

    Args:
        answer: Returns what to send for a request.
        report_failure: Takes an exception that was raised while a request was handled.
    """

    daemon_threads = True
    request_queue_size = 4096

    def __init__(
        self, answer: Callable[[ReceivedRequest], Entry], report_failure: Callable[[BaseException], None]
    ) -> None:
        self.answer = answer
        self.fakes = import_fakes()
        self.stopping = threading.Event()
        self._report_failure = report_failure
        self._owner_pid = os.getpid()
        self._connections: set[socket.socket] = set()
        super().__init__(("127.0.0.1", 0), _Handler)
        self._thread = threading.Thread(target=self._accept, name="FakeProvider", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        """Stop listening, and break the connections that are still open."""
        if os.getpid() != self._owner_pid:
            return  # The sockets that a forked child has are its parent's, which is still serving.
        self.stopping.set()
        with socket.socket() as wake:  # Ends the wait for a connection, with no polling.
            wake.connect_ex(self.socket.getsockname())
            self._thread.join()
        self.server_close()
        for connection in self._connections.copy():
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def process_request(self, request: Any, client_address: Any) -> None:
        """Remember a new connection, and start its thread."""
        self._connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        """Forget a connection, and close it."""
        self._connections.discard(request)
        super().close_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Report what a handler raised, unless the connection broke: a client may hang up whenever it likes."""
        error = sys.exception()
        if error and not isinstance(error, OSError):
            self._report_failure(error)

    def _accept(self) -> None:
        while not self.stopping.is_set():
            self.handle_request()


class _Handler(BaseHTTPRequestHandler):
    """Handles one connection. Raising `ConnectionAbortedError` breaks it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: FakeServer

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        request = self._read_request()
        if request is None:
            self._send_error("openai-chat", HttpError(404, f"FakeProvider has no chat endpoint at {self.path}"))
            return
        self._respond(request, self.server.answer(request))

    def _read_request(self) -> ReceivedRequest | None:
        """Return the request with the rules that it breaks, or `None` if no wire has its path."""
        fakes = self.server.fakes
        headers = {name.lower(): value for name, value in self.headers.items()}
        violations = []
        try:
            body = {**json.loads(self._read_body())}
        except (ValueError, TypeError, RecursionError):
            body = {}
            violations = ["the body must be a JSON object"]

        route = fakes.route(self.path, headers, body)
        if route is None:
            return None
        if not violations:
            violations = fakes.violations(route.wire, body, route.model, host=route.host, headers=headers)
        return ReceivedRequest(route.wire, route.model, self.path, headers, body, route.stream, violations, route.host)

    def _read_body(self) -> bytes:
        if self.headers.get("transfer-encoding", "").lower() != "chunked":
            length = int(self.headers.get("content-length", 0))
            return self.rfile.read(length)
        chunks = []
        while size := self._read_chunk_size():
            chunks.append(self.rfile.read(size))
            self.rfile.read(len(b"\r\n"))
        self.rfile.readline()
        return b"".join(chunks)

    def _read_chunk_size(self) -> int:
        digits, _, _extensions = self.rfile.readline().partition(b";")
        return int(digits, 16)

    def _respond(self, request: ReceivedRequest, entry: Entry) -> None:
        wire = request.wire
        match entry:
            case HttpError():
                self._send_error(wire, entry)
            case ContextOverflow():
                self._send_error(wire, HttpError(400, self.server.fakes.overflow_message(wire)))
            case StreamError() if request.stream:
                self._send_failing_stream(request, entry)
            case StreamError():
                self._send_error(wire, HttpError(entry.status, entry.message))
            case CutStream() if request.stream:
                self._send_cut_stream(request, entry)
            case CutStream():
                self._send_half_a_reply(request, entry)
            case Stall() if request.stream and entry.after is not None:
                self._send_stalling_stream(request, entry)
            case Stall():
                self._stall(entry.seconds)
                self._send_reply(request, entry.reply)
            case _:
                self._send_reply(request, entry)

    def _send_reply(self, request: ReceivedRequest, message: AIMessage | str) -> None:
        rendered = self._render(request, message)
        if request.stream:
            self._start_stream(request.wire)
            self._end_stream(request.wire, rendered, done=True)
        else:
            self._send_json(200, encode(rendered), {})

    def _send_half_a_reply(self, request: ReceivedRequest, cut: CutStream) -> None:
        data = encode(self._render(request, cut.reply))
        headers = {}
        if cut.drop:
            headers["Content-Length"] = str(len(data))  # More than is sent, so the client sees a broken connection.
            self.close_connection = True
        self._send_json(200, data[: len(data) // 2], headers)

    def _send_cut_stream(self, request: ReceivedRequest, cut: CutStream) -> None:
        self._send_first_events(request, cut)
        if cut.drop:
            raise ConnectionAbortedError
        self._end_stream(request.wire, [], done=False)

    def _send_failing_stream(self, request: ReceivedRequest, error: StreamError) -> None:
        self._send_first_events(request, error)
        event = self.server.fakes.render_error(request.wire, error.status, error.message, stream=True)
        self._end_stream(request.wire, [event], done=False)

    def _send_stalling_stream(self, request: ReceivedRequest, stall: Stall) -> None:
        rest = self._send_first_events(request, stall)
        self._stall(stall.seconds)
        self._end_stream(request.wire, rest, done=True)

    def _send_first_events(self, request: ReceivedRequest, fault: Stall | CutStream | StreamError) -> list[JSON]:
        """Start a stream, send the events that come before the fault, and return the others."""
        fakes = self.server.fakes
        events: list[JSON] = self._render(request, fault.reply)
        count = fault.after
        if count is None:
            count = len(events) // 2
        first = fakes.before_end(request.wire, events)[:count]
        self._start_stream(request.wire)
        self._write_chunks(fakes.frames(request.wire, first, done=False))
        return events[len(first) :]

    def _send_error(self, wire: str, error: HttpError) -> None:
        fakes = self.server.fakes
        headers = fakes.error_headers(wire, error.status)
        if error.retry_after is not None:
            headers["Retry-After"] = f"{error.retry_after:g}"
        body = fakes.render_error(wire, error.status, error.message)
        self._send_json(error.status, encode(body), headers)

    def _render(self, request: ReceivedRequest, message: AIMessage | str) -> Any:
        """Return a whole reply's JSON, or a stream's list of events."""
        return self.server.fakes.render(
            request.wire, message, stream=request.stream, model=request.model, request=request.body, host=request.host
        )

    def _stall(self, seconds: float | None) -> None:
        has_stopped = self.server.stopping.wait(seconds)
        if has_stopped:
            raise ConnectionAbortedError

    def _send_json(self, status: int, data: bytes, headers: dict[str, str]) -> None:
        self._write_head(status, {"Content-Type": "application/json", "Content-Length": str(len(data)), **headers})
        self.wfile.write(data)

    def _start_stream(self, wire: str) -> None:
        content_type = self.server.fakes.content_type(wire)
        self._write_head(200, {"Content-Type": content_type, "Transfer-Encoding": "chunked"})

    def _end_stream(self, wire: str, events: list[JSON], *, done: bool) -> None:
        """Send the last events, and end the response. With `done`, a wire that has a `[DONE]` line gets it."""
        frames = self.server.fakes.frames(wire, events, done=done)
        self._write_chunks([*frames, _LAST_CHUNK])

    def _write_head(self, status: int, headers: dict[str, str]) -> None:
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _write_chunks(self, chunks: list[bytes]) -> None:
        encoded = [b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in chunks]
        self.wfile.write(b"".join(encoded))
