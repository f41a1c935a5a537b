"""Turns an SDK's raw HTTP response into an exchange.

The `blocking` flags here are those of `Transport.connect` and `Transport.send`: they say which kind of client is in
use, which may differ from the caller's mode.
"""

from codecs import BOM_UTF8
from collections.abc import AsyncIterable, Iterable, Iterator, Mapping
from typing import Any

from .._internal.concurrency import resolve
from .._internal.json import loads
from .body_limits import ErrorBody, ReplyLimits
from .deadline import Deadline
from .exchange import Exchange, Response
from .sse import EventSplitter, looks_like_events, split_events
from .timeouts import CONNECT_TIMEOUT, GAVE_UP_HEADER

SAFE_HEADERS = (
    "content-type",
    "retry-after",
    "retry-after-ms",
    "x-should-retry",
    GAVE_UP_HEADER,
    "request-id",
    "x-request-id",
    "x-amzn-requestid",
)
# With hundreds of events alive at once, the garbage collector costs nearly as much as all the parsing.
_BYTES_PER_BATCH = 4096


def roomy_client(httpx: Any, blocking: bool, *mixins: type, **options: Any) -> Any:
    """Return a client of `httpx` or `httpx2` that follows no redirect, and holds more than their usual 100 streams."""
    base_class = httpx.Client if blocking else httpx.AsyncClient
    client_class = type("Client", (*mixins, base_class), {})
    limits = httpx.Limits(max_connections=1000, max_keepalive_connections=100)
    defaults = {"limits": limits, "timeout": httpx.Timeout(None, connect=CONNECT_TIMEOUT)}
    return client_class(**(defaults | options))


def safe_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """Return the response headers that are of use and hold no secret."""
    return {name: headers[name] for name in SAFE_HEADERS if name in headers}


def read_body(data: bytes) -> Any:
    """Return a body as JSON, or else as text."""
    try:
        return loads(data.removeprefix(BOM_UTF8))
    except ValueError:
        return data.decode(errors="replace")


def refused(response: Any, cause: BaseException) -> Response:
    """Return the `Response` for an HTTP error that an SDK has read and raised as `cause`."""
    headers = safe_headers(response.headers)
    return Response(response.status_code, headers, read_body(response.content), cause=cause)


async def read_response(response: Any, blocking: bool, deadline: Deadline | None = None) -> Exchange:
    """Yield the exchange in an unread `httpx` or `httpx2` response, and close the response afterwards."""
    if blocking:
        source = response.iter_bytes()
        reads = _as_async(source)
    else:
        source = response.aiter_bytes()
        reads = source
    status = response.status_code
    headers = safe_headers(response.headers)
    body = _BodyReader(status, headers, deadline)
    try:
        if status >= 300:
            yield Response(status, headers, await _read_error(reads, deadline))
            return
        async for data in reads:
            for item in body.feed(data):
                yield item
        for item in body.finish():
            yield item
    finally:
        await resolve(source.close() if blocking else source.aclose())
        await resolve(response.close() if blocking else response.aclose())


async def _read_error(reads: AsyncIterable[bytes], deadline: Deadline | None) -> Any:
    body = ErrorBody(deadline)
    async for data in reads:
        body.add(data)
        if body.has_enough():
            break
    return read_body(bytes(body))


class _BodyReader:
    """Turns the bytes of a body into the items of an exchange.

    The body decides whether it is a stream, not its label: hosts mislabel, and answer a request for a stream with JSON.
    """

    def __init__(self, status: int, headers: dict[str, str], deadline: Deadline | None) -> None:
        self._status = status
        self._headers = headers
        self._limits = ReplyLimits(deadline)
        self._buffer = bytearray()  # All that has come before the body is known to be a stream.
        self._splitter: EventSplitter | None = None

    def feed(self, data: bytes) -> Iterator[Response | list[Any]]:
        if self._splitter is not None:
            self._limits.count_size(data)
        else:
            self._limits.count(data)
            self._buffer += data
            if not looks_like_events(self._buffer):
                return
            self._splitter = EventSplitter(self._limits.count_events)
            data = bytes(self._buffer)
            yield Response(self._status, self._headers, streamed=True)

        for start in range(0, len(data), _BYTES_PER_BATCH):
            events = self._splitter.feed(data[start : start + _BYTES_PER_BATCH])
            if events:
                yield events

    def finish(self) -> Iterator[Response | list[Any]]:
        if self._splitter is not None:
            yield self._splitter.finish()
        elif self._is_stream_with_odd_start():
            yield Response(self._status, self._headers, streamed=True)
            yield split_events(bytes(self._buffer))
        else:
            yield Response(self._status, self._headers, read_body(bytes(self._buffer)))

    def _is_stream_with_odd_start(self) -> bool:
        """Return whether a body that did not begin like events is labelled as events, and is neither JSON nor HTML."""
        if "event-stream" not in self._headers.get("content-type", ""):
            return False
        return not self._buffer.lstrip().startswith((b"{", b"<"))


async def _as_async(items: Iterable[bytes]) -> AsyncIterable[bytes]:
    for item in items:
        yield item
