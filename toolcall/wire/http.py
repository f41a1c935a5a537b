"""From an SDK's raw HTTP response to an exchange."""

from collections.abc import AsyncIterable, Iterable, Mapping
from typing import Any

from .._internal.concurrency import resolve
from .._internal.json import MAX_REPLY_BYTES, loads
from ..errors import ProviderError
from .sse import EventSplitter, looks_like_events, split_events
from .transport import Exchange, Response

SAFE_HEADERS = ("content-type", "retry-after", "retry-after-ms", "request-id", "x-request-id", "x-amzn-requestid")
# With hundreds of events alive at once, the garbage collector costs nearly as much as all the parsing.
_SLICE = 4096


def roomy_client(httpx: Any, blocking: bool, *mixins: type) -> Any:
    """A client of `httpx` or `httpx2` that follows no redirect, and holds more than their default of 100 streams."""
    make = type("Client", (*mixins, httpx.Client if blocking else httpx.AsyncClient), {})
    return make(limits=httpx.Limits(max_connections=1000, max_keepalive_connections=100), timeout=None)


def too_large() -> ProviderError:
    """The error for a reply past the limit."""
    return ProviderError(f"The reply is larger than {MAX_REPLY_BYTES >> 20} MiB.", "server", retryable=False)


def safe_headers(headers: Mapping[str, str]) -> dict[str, str]:
    """The response headers that are of use and hold no secret."""
    return {name: headers[name] for name in SAFE_HEADERS if name in headers}


def read_body(data: bytes) -> Any:
    """A body as JSON, or else as text."""
    try:
        return loads(data.removeprefix(b"\xef\xbb\xbf"))
    except ValueError:
        return data.decode(errors="replace")


async def read_response(response: Any, blocking: bool) -> Exchange:
    """The exchange in an unread `httpx` or `httpx2` response, which is closed afterwards."""
    source = response.iter_bytes() if blocking else response.aiter_bytes()
    headers = safe_headers(response.headers)
    splitter, start, size = None, bytearray(), 0
    try:
        async for data in _each(source) if blocking else source:
            if (size := size + len(data)) > MAX_REPLY_BYTES:
                raise too_large()
            if splitter is None:
                start += data
                # The body decides, not its label: hosts mislabel, and answer a request for a stream with JSON.
                if response.status_code >= 300 or not looks_like_events(start):
                    continue
                splitter, data = EventSplitter(), bytes(start)
                yield Response(response.status_code, headers, streamed=True)
            for at in range(0, len(data), _SLICE):
                if events := splitter.feed(data[at : at + _SLICE]):
                    yield events
        if splitter is not None:
            yield splitter.finish()
        elif "event-stream" in headers.get("content-type", "") and not start.lstrip().startswith((b"{", b"<")):
            yield Response(response.status_code, headers, streamed=True)
            yield split_events(bytes(start))
        else:
            yield Response(response.status_code, headers, read_body(bytes(start)))
    finally:
        await resolve(source.close() if blocking else source.aclose())
        await resolve(response.close() if blocking else response.aclose())


async def _each(items: Iterable[bytes]) -> AsyncIterable[bytes]:
    for item in items:
        yield item


def refused(response: Any, cause: BaseException) -> Response:
    """The `Response` for an HTTP error that an SDK has read and raised as `cause`."""
    return Response(response.status_code, safe_headers(response.headers), read_body(response.content), cause=cause)
