"""The one seam to the network: a JSON request in; a status, safe headers and JSON or JSON events out."""

import asyncio
import ipaddress
import os
import threading
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing, suppress
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from typing import Any, ClassVar
from urllib.parse import urlsplit

from .._internal.concurrency import call, iterate, iterate_blocking, resolve, sleep
from .._internal.json import JSON
from ..errors import ProviderError
from .profile import Provider
from .registry import providers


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
    """The start of an answer. If `streamed`, lists of events follow; otherwise `body` is its JSON or text.

    `interrupt` ends a read that is blocking another thread.
    """

    status: int
    headers: Mapping[str, str] = field(default_factory=dict)
    body: Any = None
    streamed: bool = False
    cause: BaseException | None = None
    interrupt: Callable[[], None] | None = field(default=None, repr=False, compare=False)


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
        key_attributes: Where a user's own client keeps its credentials, as dotted paths.
    """

    extra: ClassVar[str] = ""
    sync_only: ClassVar[bool] = False
    key_attributes: ClassVar[tuple[str, ...]] = ("api_key", "auth_token", "access_token")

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
        self._clients: dict[asyncio.AbstractEventLoop | None, tuple[Any, AsyncGenerator[None, None] | None]] = {}
        self.provider, self.timeout, self.client_options = provider, timeout, dict(client_options or ())
        self.base_url = base_url or os.environ.get(provider.base_url_env or "") or None
        if self.base_url and urlsplit(self.base_url).scheme not in ("http", "https"):
            raise ValueError("base_url must start with http:// or https://.")
        self._given_key = api_key.get_secret_value() if hasattr(api_key, "get_secret_value") else api_key
        if not isinstance(self._given_key, str | None):
            raise TypeError("api_key must be a string. For a token that changes, pass your own client=.")
        self._given_client = client
        self._lock = threading.Lock()

    def __del__(self) -> None:
        with suppress(Exception):  # Not every SDK closes the sockets of a client that is dropped.
            self.disconnect(self._clients[None][0], True)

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
    def has_own_client(self) -> bool:
        """Whether the user passed a client of their own as `client=`."""
        return self._given_client is not None

    @property
    def host(self) -> str:
        """The host that replaces the provider's own, if any. Loopback is where fakes and local proxies stand in."""
        name = urlsplit(self.base_url or "").hostname or ""
        try:
            local = ipaddress.ip_address(name).is_loopback
        except ValueError:
            local = name == "localhost"
        return "" if local or name == urlsplit(self.provider.base_url or "").hostname else name

    @property
    def elsewhere(self) -> bool:
        """Whether the caller's `base_url` leads away from the host that the provider's variables are meant for."""
        own = urlsplit(self.provider.base_url or "").hostname
        if own in (None, "localhost") or self.base_url in (None, os.environ.get(self.provider.base_url_env or "")):
            return False
        return not f".{urlsplit(self.base_url or '').hostname}".endswith(f".{own}")

    def key(self) -> str | None:
        """The API key. Raises an `authentication` error if one is needed and there is none."""
        key = self._given_key or next(filter(None, map(os.environ.get, self.provider.key_env)), "")
        owners = [p.name for p in providers().values() if self.host == urlsplit(p.base_url or "").hostname]
        if key and not self._given_key and self.host and (owners or self.elsewhere):
            problem = f"{self.provider.key_env[0]} is not sent to {self.host}. Pass that host's key as api_key="
        elif not key and self.provider.needs_key:
            problem = f"No API key. Set {' or '.join(self.provider.key_env) or 'one'}, or pass api_key="
        elif not (key.strip().isascii() and key.strip().isprintable()):
            problem = "The API key holds a line break or a character that is not ASCII. Copy it again"
        else:
            return key.strip() or None
        raise ProviderError(f"{problem}.", "authentication")

    def secrets(self) -> list[str]:
        """The credentials that must never be shown or stored."""
        found = [self._given_key, urlsplit(self.base_url or "").password]
        for path in self.key_attributes:
            with suppress(AttributeError):
                found.append(attrgetter(path)(self._given_client))
        found += map(os.environ.get, self.provider.key_env)
        return [secret.strip() for secret in found if isinstance(secret, str) and len(secret.strip()) >= 8]

    def exchange(self, request: Request, blocking: bool) -> Exchange:
        """Send `request` through any interceptors, and then live."""
        send: Callable[[], Exchange] = partial(self._live, request, blocking)
        for layer in interceptors.copy():
            send = partial(layer.exchange, request, send, self, blocking)
        return send()

    async def close(self, blocking: bool) -> None:
        """Close the sync client and, from async code, this loop's. A later call makes new ones."""
        if sync := self._clients.pop(None, None):
            self.disconnect(sync[0], True)
        if not blocking and (held := self._clients.get(asyncio.get_running_loop())) and held[1]:
            await held[1].aclose()

    async def _live(self, request: Request, blocking: bool) -> Exchange:
        sync = blocking or self.sync_only
        if (client := self._given_client) is None:
            client = await self._client(sync, blocking)
        elif (is_async := self.is_async(client)) is not None:
            sync = not is_async
        exchange = self.send(client, request, sync)
        if sync != blocking:
            exchange = iterate(iterate_blocking(exchange) if sync else exchange, blocking)
        interrupt = None
        try:
            async with aclosing(exchange):
                async for item in exchange:
                    if type(item) is Response:
                        interrupt = item.interrupt
                    yield item
        except asyncio.CancelledError:
            if interrupt is not None:
                with suppress(Exception):  # The read may have ended by itself.
                    interrupt()
            raise
        except Exception as error:
            if not _is_network_error(error):
                raise
            raise ProviderError(f"The connection failed: {type(error).__name__}: {error}", "connection") from error

    async def _client(self, sync: bool, blocking: bool) -> Any:
        loop = None if sync else asyncio.get_running_loop()
        if held := self._clients.get(loop):
            return held[0]
        if loop is None:  # boto3 looks for credentials here, even over the network, so async callers use a thread.
            return (await call(self._connect_once, None, blocking=blocking))[0]
        client, closer = self._connect_once(loop)
        await asyncio.shield(_start(closer))  # In a task of its own, where `next_inner` does not hide it from the loop.
        return client

    def _connect_once(self, loop: asyncio.AbstractEventLoop | None) -> tuple[Any, Any]:
        with self._lock:
            if loop in self._clients:
                return self._clients[loop]
            for ended in [other for other in list(self._clients) if other and other.is_closed()]:
                del self._clients[ended]
            try:
                client = self.connect(loop is None)
            except ImportError as error:
                raise ImportError(
                    f"The provider {self.provider.name!r} needs the {self.extra!r} extra ({error}). "
                    f"In a checkout of toolcall, run: pip install '.[{self.extra}]'"
                ) from error
            held = self._clients[loop] = client, None if loop is None else self._close_with(loop, client)
            return held

    async def _close_with(self, loop: asyncio.AbstractEventLoop, client: Any) -> AsyncGenerator[None, None]:
        """An async client belongs to one loop. A loop closes its unfinished generators as it ends, and so this."""
        try:
            yield
        finally:
            self._clients.pop(loop, None)
            await resolve(self.disconnect(client, False))
            for _ in range(32):  # httpx drops an open stream's nested generators, and the loop closes them in turns.
                await asyncio.sleep(0)


async def _start(generator: AsyncGenerator[None, None]) -> None:
    await anext(generator)


def _is_network_error(error: Exception) -> bool:
    """Told by name, since each SDK has classes of its own and importing them all would be slow."""
    names = {"OSError", "APIConnectionError", "RequestError", "HTTPClientError", "ConnectionError", "HTTPError"}
    names |= {"TransportError", "ParserError"}
    return any(cls.__name__ in names for cls in type(error).__mro__)
