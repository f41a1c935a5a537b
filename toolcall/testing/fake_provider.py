"""A loopback server that answers any client from a script, on every wire."""

import contextlib
import importlib
import json
import socket
import socketserver
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from typing import Any, Self

from .._internal.json import JSON, encode
from ..messages import AIMessage

_MODELS = {
    "openai": "gpt-4.1",
    "openai-chat": "gpt-4.1",
    "anthropic": "claude-sonnet-4-5",
    "mistral": "mistral-large-latest",
    "cohere": "command-a-03-2025",
    "gemini": "gemini-3-flash-preview",
    "bedrock": "us.anthropic.claude-sonnet-4-5-20250929-v1:0",
}
PROVIDERS = tuple(_MODELS)
"""One prefix for each wire, for `@pytest.mark.parametrize("provider", PROVIDERS)`."""
_SAME_MODELS = {
    "vertex": "gemini",
    "google_genai": "gemini",
    "google_vertexai": "gemini",
    "mistralai": "mistral",
    "bedrock_converse": "bedrock",
}
_SOME_TEXT = "This reply is interrupted before it reaches its end."


@dataclass(frozen=True, slots=True)
class HttpError:
    """Answer with this status, in the wire's error shape. `retry_after` is in seconds."""

    status: int = 500
    message: str = ""
    retry_after: float | None = None


@dataclass(frozen=True, slots=True)
class ContextOverflow:
    """Say that the prompt is too long, in the provider's own words."""


@dataclass(frozen=True, slots=True)
class Stall:
    """Go silent for `seconds` and then give `reply`; without `seconds`, stay silent until the server closes.

    The silence comes before the headers, or in a stream after `after` events.
    """

    reply: AIMessage | str = _SOME_TEXT
    after: int | None = None
    seconds: float | None = None


@dataclass(frozen=True, slots=True)
class CutStream:
    """Stop after `after` events (by default half), and always short of the wire's end marker.

    The response ends cleanly, or with `drop` the connection breaks. A whole reply stops halfway through its JSON.
    """

    reply: AIMessage | str = _SOME_TEXT
    after: int | None = None
    drop: bool = False


@dataclass(frozen=True, slots=True)
class StreamError:
    """Send the wire's error event after `after` events (by default half). A whole request gets an HTTP error."""

    reply: AIMessage | str = _SOME_TEXT
    after: int | None = None
    status: int = 500
    message: str = ""


Entry = AIMessage | str | HttpError | ContextOverflow | Stall | CutStream | StreamError


@dataclass(frozen=True, slots=True)
class ReceivedRequest:
    """One request to a `FakeProvider`. Header names are in lower case. It was refused if it has `violations`."""

    wire: str
    model: str
    path: str
    headers: dict[str, str] = field(repr=False)
    body: JSON
    stream: bool
    violations: list[str]
    host: str = ""


class FakeProvider:
    """A context manager: a server at `.url` that speaks every wire and refuses what the real provider refuses.

    Args:
        replies: Messages, texts and faults to give in order, or a function from a `ReceivedRequest` to one of them.
            A refused request uses none up. What the function raises is raised again when the block ends.

    Attributes:
        requests: What the server was sent, refused requests included.
    """

    def __init__(self, replies: Iterable[Entry] | Callable[[ReceivedRequest], Entry] = ()) -> None:
        if isinstance(replies, Entry):
            replies = [replies]
        self._script = replies if callable(replies) else deque(map(_checked, replies))
        self._server: _Server | None = None
        self._failures: list[BaseException] = []
        self.requests: list[ReceivedRequest] = []

    @property
    def url(self) -> str:
        """The base URL, for any prefix or vendor SDK."""
        if self._server is None:
            raise RuntimeError("This FakeProvider is not running. Use it as `with FakeProvider(replies) as fake:`.")
        return f"http://127.0.0.1:{self._server.server_address[1]}"

    def model(self, model: str = "openai", **settings: Any) -> Any:
        """`init_chat_model` aimed at this server with a dummy key. `model` is a model string, or only its prefix."""
        prefix, _, name = model.partition(":")
        hosts = _fakes().HOSTS
        if not name and (prefix in (*_MODELS, *_SAME_MODELS, *hosts) or prefix.startswith("azure")):
            model = f"{prefix}:{_MODELS.get(_SAME_MODELS.get(prefix, prefix), 'test-model')}"
        url = f"{self.url}/{prefix}" if prefix in hosts else self.url
        init_chat_model = importlib.import_module("toolcall").init_chat_model
        return init_chat_model(model, **{"api_key": "test", "base_url": url, **settings})

    def __enter__(self) -> Self:
        if self._server is not None:
            raise RuntimeError("This FakeProvider is already running.")
        self._server = _Server(self)
        return self

    def __exit__(self, *exc_info: object) -> None:
        server, self._server = self._server, None
        if server is not None:
            server.stop()
        if self._failures:
            raise self._failures[0]

    def _next(self, request: ReceivedRequest) -> Entry:
        if callable(self._script):
            return _checked(self._script(request))
        try:
            return self._script.popleft()
        except IndexError:
            return HttpError(400, "FakeProvider's script has run out: add a reply for this request.")


def _checked(entry: Any) -> Entry:
    if not isinstance(entry, Entry):
        raise TypeError(f"A FakeProvider reply is an AIMessage, a string or a fault such as HttpError, not {entry!r}.")
    return entry


def _fakes() -> Any:
    return importlib.import_module("toolcall.adapters.fakes")  # The core does not import adapters.


class _Server(socketserver.ThreadingTCPServer):
    """A thread for each connection, so that a script's function may block."""

    daemon_threads = True
    request_queue_size = 4096

    def __init__(self, provider: FakeProvider) -> None:
        self.provider, self.fakes = provider, _fakes()
        self.closing = threading.Event()
        self.connections: set[socket.socket] = set()
        super().__init__(("127.0.0.1", 0), _Handler)
        self.thread = threading.Thread(target=self._accept, name="FakeProvider", daemon=True)
        self.thread.start()

    def _accept(self) -> None:
        while not self.closing.is_set():
            self.handle_request()

    def stop(self) -> None:
        self.closing.set()
        with socket.socket() as wake:  # Ends the wait for a connection, with no polling.
            wake.connect_ex(self.socket.getsockname())
            self.thread.join()
        self.server_close()
        for connection in self.connections.copy():
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def process_request(self, request: Any, client_address: Any) -> None:
        self.connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self.connections.discard(request)
        super().close_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        error = sys.exception()
        if error and not isinstance(error, OSError):  # A client may hang up whenever it likes.
            self.provider._failures.append(error)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_POST(self) -> None:
        provider, fakes = self.server.provider, self.server.fakes
        headers = {name.lower(): value for name, value in self.headers.items()}
        try:
            body, found = {**json.loads(self._read())}, []
        except (ValueError, TypeError, RecursionError):
            body, found = {}, ["the body must be a JSON object"]
        route = fakes.route(self.path, headers, body)
        if route is None:
            return self._error("openai-chat", HttpError(404, f"FakeProvider has no chat endpoint at {self.path}"))
        found = found or fakes.violations(route.wire, body, route.model, host=route.host, headers=headers)
        request = ReceivedRequest(route.wire, route.model, self.path, headers, body, route.stream, found, route.host)
        provider.requests.append(request)
        if found:
            return self._error(route.wire, HttpError(fakes.refusal_status(route.wire, found), "; ".join(found)))
        try:
            entry = provider._next(request)
        except BaseException as error:  # pytest's failures are not Exceptions.
            provider._failures.append(error)
            entry = HttpError(400, f"FakeProvider's reply function raised {error!r}")
        return self._answer(request, entry)

    def _read(self) -> bytes:
        if self.headers.get("transfer-encoding", "").lower() != "chunked":
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        chunks = []
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def _answer(self, request: ReceivedRequest, entry: Entry) -> None:
        fakes, wire = self.server.fakes, request.wire
        if isinstance(entry, ContextOverflow):
            entry = HttpError(400, fakes.overflow_message(wire))
        if isinstance(entry, StreamError) and not request.stream:
            entry = HttpError(entry.status, entry.message)
        if isinstance(entry, HttpError):
            return self._error(wire, entry)
        if isinstance(entry, Stall) and (entry.after is None or not request.stream):
            self._stall(entry)
            entry = entry.reply
        message = entry if isinstance(entry, AIMessage | str) else entry.reply
        asked = {"stream": request.stream, "model": request.model, "request": request.body, "host": request.host}
        rendered = fakes.render(wire, message, **asked)
        if request.stream:
            return self._stream(wire, rendered, entry)
        data = encode(rendered)
        if isinstance(entry, CutStream):
            self.close_connection |= entry.drop
            return self._send(200, data[: len(data) // 2], {"Content-Length": str(len(data))} if entry.drop else {})
        return self._send(200, data, {})

    def _stream(self, wire: str, events: list[JSON], entry: Entry) -> None:
        fakes = self.server.fakes
        self._start(200, {"Content-Type": fakes.content_type(wire), "Transfer-Encoding": "chunked"})
        if isinstance(entry, Stall | CutStream | StreamError):
            sent = fakes.before_end(wire, events)[: len(events) // 2 if entry.after is None else entry.after]
            self._chunks(fakes.frames(wire, sent, done=False))
            events = events[len(sent) :]
        if isinstance(entry, Stall):
            self._stall(entry)
        elif isinstance(entry, StreamError):
            events = [fakes.render_error(wire, entry.status, entry.message, stream=True)]
        elif isinstance(entry, CutStream):
            if entry.drop:
                raise ConnectionAbortedError
            events = []
        self._chunks([*fakes.frames(wire, events, done=not isinstance(entry, CutStream | StreamError)), b""])

    def _stall(self, stall: Stall) -> None:
        if self.server.closing.wait(stall.seconds):
            raise ConnectionAbortedError

    def _error(self, wire: str, error: HttpError) -> None:
        headers = self.server.fakes.error_headers(wire, error.status)
        if error.retry_after is not None:
            headers["Retry-After"] = f"{error.retry_after:g}"
        self._send(error.status, encode(self.server.fakes.render_error(wire, error.status, error.message)), headers)

    def _send(self, status: int, data: bytes, headers: dict[str, str]) -> None:
        self._start(status, {"Content-Type": "application/json", "Content-Length": str(len(data)), **headers})
        self.wfile.write(data)

    def _start(self, status: int, headers: dict[str, str]) -> None:
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def _chunks(self, chunks: list[bytes]) -> None:
        self.wfile.write(b"".join(b"%x\r\n%b\r\n" % (len(chunk), chunk) for chunk in chunks))
