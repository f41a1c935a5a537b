"""The one seam to the network: a JSON request in; a status, safe headers and JSON or JSON events out."""

import asyncio
import ipaddress
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, AsyncIterable, Callable, Iterable, Mapping
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any, ClassVar
from urllib.parse import urlsplit

from .._concurrency import iterate, iterate_blocking, resolve, sleep
from .._json import JSON, MAX_REPLY_BYTES, loads
from ..errors import ProviderError
from .profile import Provider
from .registry import providers
from .sse import EventSplitter, looks_like_events

SAFE_HEADERS = ("content-type", "retry-after", "retry-after-ms", "request-id", "x-request-id", "x-amzn-requestid")


@dataclass(frozen=True)
class Request:
    """What goes to a provider, without credentials. `headers` holds only those that the adapter or the caller set."""

    provider: str
    wire: str
    model: str
    path: str
    body: JSON
    stream: bool
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Response:
    """The start of an answer. If `streamed`, lists of events follow; otherwise `body` is its JSON or text."""

    status: int
    headers: Mapping[str, str] = field(default_factory=dict)
    body: Any = None
    streamed: bool = False
    cause: BaseException | None = None


# A `Response`, then any lists of events. A broken connection is raised as a `ProviderError`.
Exchange = AsyncGenerator[Response | list[Any], None]


class Interceptor:
    """Stands between every model and its transport while it is in `interceptors`. The last one added is outermost."""

    def exchange(
        self, request: Request, live: Callable[[], Exchange], transport: "Transport", blocking: bool
    ) -> Exchange:
        """Answer `request`, by `live()` or otherwise."""
        return live()

    async def pause(self, seconds: float, blocking: bool) -> None:
        """Wait before a retry."""
        await sleep(seconds, blocking)


interceptors: list[Interceptor] = []


class Transport(ABC):
    """Sends requests through a vendor's SDK, whose clients it makes at first use.

    Attributes:
        extra: The package extra that installs the SDK.
        sync_only: The SDK has no async client, so async calls use a thread.
    """

    extra: ClassVar[str] = ""
    sync_only: ClassVar[bool] = False

    def __init__(
        self,
        provider: Provider,
        *,
        api_key: Any = None,
        base_url: str | None = None,
        timeout: float | None = None,
        client: Any = None,
        client_options: Mapping[str, Any] | None = None,
    ) -> None:
        self.provider, self.timeout, self.client_options = provider, timeout, dict(client_options or ())
        self.base_url = base_url or os.environ.get(provider.base_url_env or "") or None
        if self.base_url and urlsplit(self.base_url).scheme not in ("http", "https"):
            raise ValueError("base_url must start with http:// or https://.")
        self._given_key = api_key.get_secret_value() if hasattr(api_key, "get_secret_value") else api_key
        self._given_client = client
        self._clients: dict[asyncio.AbstractEventLoop | None, tuple[Any, AsyncGenerator[None, None] | None]] = {}
        self._lock = threading.Lock()

    def __deepcopy__(self, memo: Any) -> "Transport":
        return self

    @abstractmethod
    def connect(self, blocking: bool) -> Any:
        """Import the SDK and make a sync or an async client, with its own retries off."""

    @abstractmethod
    def send(self, client: Any, request: Request, blocking: bool) -> Exchange:
        """Send `request` through `client`, which is sync if `blocking`."""

    def disconnect(self, client: Any, blocking: bool) -> Any:
        """Close a client that `connect` made. May return an awaitable."""
        return client.close()

    def is_async(self, client: Any) -> bool | None:
        """Whether a user's own client is async, or `None` if it can be either."""
        return any(cls.__name__.startswith("Async") for cls in type(client).__mro__)

    @property
    def host(self) -> str:
        """The host that replaces the provider's own, if any. Loopback is where fakes and local proxies stand in."""
        name = urlsplit(self.base_url or "").hostname or ""
        try:
            local = ipaddress.ip_address(name).is_loopback
        except ValueError:
            local = name == "localhost"
        return "" if local or name == urlsplit(self.provider.base_url or "").hostname else name

    def key(self) -> str | None:
        """The API key. Raises an `authentication` error if one is needed and there is none."""
        key = self._given_key or next(filter(None, map(os.environ.get, self.provider.key_env)), "")
        owners = [p.name for p in providers().values() if self.host == urlsplit(p.base_url or "").hostname]
        if key and not self._given_key and owners:
            problem = f"base_url is {owners[0]}'s, which must not get {self.provider.key_env[0]}. Pass its api_key="
        elif not key and self.provider.needs_key:
            problem = f"No API key. Set {' or '.join(self.provider.key_env) or 'one'}, or pass api_key="
        elif not (key.strip().isascii() and key.strip().isprintable()):
            problem = "The API key holds a line break or a character that is not ASCII. Copy it again"
        else:
            return key.strip() or None
        raise ProviderError(f"{problem}.", "authentication")

    def secrets(self) -> list[str]:
        """The credentials that must never be shown or stored."""
        found = [self._given_key, getattr(self._given_client, "api_key", None), urlsplit(self.base_url or "").password]
        found += map(os.environ.get, self.provider.key_env)
        return [secret.strip() for secret in found if isinstance(secret, str) and len(secret.strip()) >= 8]

    def exchange(self, request: Request, blocking: bool) -> Exchange:
        """Send `request` through any interceptors, and then live."""

        def through(layers: list[Interceptor]) -> Exchange:
            if not layers:
                return self._live(request, blocking)
            return layers[-1].exchange(request, lambda: through(layers[:-1]), self, blocking)

        return through(interceptors.copy())

    async def close(self, blocking: bool) -> None:
        """Close the sync client and, from async code, this loop's. A later call makes new ones."""
        if sync := self._clients.pop(None, None):
            self.disconnect(sync[0], True)
        if not blocking and (held := self._clients.get(asyncio.get_running_loop())) and held[1]:
            await held[1].aclose()

    async def _live(self, request: Request, blocking: bool) -> Exchange:
        sync = blocking or self.sync_only
        if (client := self._given_client) is None:
            client = await self._client(sync)
        elif (is_async := self.is_async(client)) is not None:
            sync = not is_async
        exchange = self.send(client, request, sync)
        if sync != blocking:
            exchange = iterate(iterate_blocking(exchange) if sync else exchange, blocking)
        try:
            async with aclosing(exchange):
                async for item in exchange:
                    yield item
        except Exception as error:
            if not _is_network_error(error):
                raise
            raise ProviderError(f"The connection failed: {type(error).__name__}: {error}", "connection") from error

    async def _client(self, blocking: bool) -> Any:
        loop = None if blocking else asyncio.get_running_loop()
        with self._lock:
            if loop in self._clients:
                return self._clients[loop][0]
            for ended in [other for other in self._clients if other and other.is_closed()]:
                del self._clients[ended]
            try:
                client = self.connect(blocking)
            except ImportError as error:
                raise ImportError(
                    f"The provider {self.provider.name!r} needs the {self.extra!r} extra ({error}). "
                    f"In a checkout of toolcall, run: pip install '.[{self.extra}]'"
                ) from error
            closer = None if loop is None else self._close_with(loop, client)
            self._clients[loop] = client, closer
        if closer is not None:
            await anext(closer)
        return client

    async def _close_with(self, loop: asyncio.AbstractEventLoop, client: Any) -> AsyncGenerator[None, None]:
        """An async client belongs to one loop. A loop closes its unfinished generators as it ends, and so this."""
        try:
            yield
        finally:
            self._clients.pop(loop, None)
            await resolve(self.disconnect(client, False))


def _is_network_error(error: Exception) -> bool:
    """Told by name, since each SDK has classes of its own and importing them all would be slow."""
    names = {"OSError", "APIConnectionError", "RequestError", "HTTPClientError", "ConnectionError", "HTTPError"}
    names |= {"TransportError", "ParserError"}
    return any(cls.__name__ in names for cls in type(error).__mro__)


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
                raise ProviderError(f"The reply is larger than {MAX_REPLY_BYTES >> 20} MiB.", "server", retryable=False)
            if splitter is None:
                start += data
                # The body decides, not its label: hosts mislabel, and answer a request for a stream with JSON.
                if response.status_code >= 300 or not looks_like_events(bytes(start[:64])):
                    continue
                splitter, data = EventSplitter(), bytes(start)
                yield Response(response.status_code, headers, streamed=True)
            if events := splitter.feed(data):
                yield events
        if splitter is not None:
            yield splitter.finish()
        elif "event-stream" in headers.get("content-type", "") and not start.lstrip().startswith((b"{", b"<")):
            yield Response(response.status_code, headers, streamed=True)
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
