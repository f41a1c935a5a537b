"""The one seam to the network, and the interceptors that recordings and guards put in front of it."""

import asyncio
import ipaddress
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import aclosing, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any, ClassVar
from urllib.parse import urlsplit

from .._internal.concurrency import iterate_blocking
from .._internal.mode import ASYNC, SYNC, Mode
from ..errors import ProviderError
from .clients import Clients
from .connecting import AsyncConnector
from .exchange import Exchange, Request, Response
from .given_clients import claim_given_clients
from .profile import Provider
from .registry import providers
from .timeouts import GAVE_UP_HEADER, NOT_ASKED_AGAIN, abandoned_a_long_reply, gave_up_on_a_long_reply

# A shorter key is a placeholder, and hiding it would garble ordinary text.
_SHORTEST_SECRET = 8

# These are known by name, since each SDK has classes of its own and importing them all would be slow.
_NETWORK_ERRORS = frozenset(
    {
        "APIConnectionError",
        "ConnectionError",
        "HTTPClientError",
        "HTTPError",
        "OSError",
        "ParserError",
        "RequestError",
        "TransportError",
    }
)


class Interceptor:
    """Stands between every model and its transport while it is in `interceptors`. The last one added is outermost."""

    def exchange(self, request: Request, live: Callable[[], Exchange], transport: "Transport", mode: Mode) -> Exchange:
        """Answer `request`, by `live()` or otherwise."""
        return live()

    async def pause(self, seconds: float, mode: Mode) -> None:
        """Wait before a retry."""
        await mode.sleep(seconds)


class Recording(Interceptor):
    """An interceptor that writes or replays a fixture."""

    def can_answer(self, request: Request, transport: "Transport") -> bool:
        """Return whether `request` could get an answer. In a replay, it must be in the fixture."""
        return True

    def refusals(self, provider: str, model: str) -> list[ProviderError]:
        """Return the refusals by this model that a replay holds, if they can be learned from."""
        return []


interceptors: list[Interceptor] = []
# What `belonging_to` was given. It is in a list so that it can be withdrawn from every copy of the context.
_owner: ContextVar[list[Interceptor | None]] = ContextVar("toolcall_owning_interceptor")


def innermost_interceptor() -> Interceptor | None:
    """Return the recording or guard that a stream made now belongs to."""
    innermost = interceptors[-1:]  # A slice, since another thread may empty the list at any moment.
    return innermost[0] if innermost else None


def active_recording() -> Recording | None:
    """Return the recording that a call made now belongs to."""
    for interceptor in reversed(interceptors.copy()):
        if isinstance(interceptor, Recording):
            return interceptor
    return None


def check_still_active(interceptor: Interceptor | None) -> None:
    """A stream sends nothing until it is read. If its recording has ended by then, the request would go out live."""
    if interceptor is not None and interceptor not in interceptors:
        raise RuntimeError("This stream was made in a recording or guard that has ended. Read it inside the block.")


@contextmanager
def belonging_to(interceptor: Interceptor | None) -> Iterator[None]:
    """Refuse this block's requests, and those of the tasks and threads that it starts, once `interceptor` has ended."""
    check_still_active(interceptor)
    owner = [*_owner.get([]), interceptor]
    token = _owner.set(owner)
    try:
        yield
    finally:
        owner.clear()
        _owner.reset(token)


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
        self._clients = Clients()
        self._connector = AsyncConnector(self._clients)
        self.provider = provider
        self.timeout = timeout
        self.client_options = dict(client_options or ())
        self.base_url = base_url or _base_url_in_environment(provider) or None
        if self.base_url and urlsplit(self.base_url).scheme not in ("http", "https"):
            raise ValueError("base_url must start with http:// or https://.")
        self._given_key = _plain_key(api_key)
        self._given_client = client

    def __del__(self) -> None:
        with suppress(Exception):  # Not every SDK closes the sockets of a client that is dropped.
            self._clients.close_sync(self.disconnect)

    def __deepcopy__(self, memo: Any) -> "Transport":
        return self

    # What a transport overrides.

    @abstractmethod
    def connect(self, blocking: bool) -> Any:
        """Import the SDK and make a sync or an async client, with its own retries off. Never runs on a loop."""

    @abstractmethod
    def send(self, client: Any, request: Request, blocking: bool) -> Exchange:
        """Send `request` through `client`, which is sync if `blocking`."""

    def disconnect(self, client: Any, blocking: bool) -> Any:
        """Close a client that `connect` made. May return an awaitable."""
        return client.close()

    def is_async(self, client: Any) -> bool | None:
        """Return whether a user's own client is async, or `None` if it can be either."""
        return any(cls.__name__.startswith("Async") for cls in type(client).__mro__)

    # Where requests go, and with which credentials.

    @property
    def has_own_client(self) -> bool:
        """Whether the user passed a client of their own as `client=`."""
        return self._given_client is not None

    def existing_client(self) -> Any:
        """Return the user's own client, or else the sync one if it has been made, or else `None`."""
        if self.has_own_client:
            return self._given_client
        return self._clients.existing_sync()

    @property
    def given_key(self) -> str | None:
        """What the user passed as `api_key=`. To sign a request, use `key()`."""
        return self._given_key

    @property
    def hostname(self) -> str | None:
        """The host in the caller's `base_url` or client, if either names one."""
        return _hostname(self.base_url or str(getattr(self._given_client, "base_url", "")))

    @property
    def host(self) -> str:
        """The host that replaces the provider's own, if any. Loopback is where fakes and local proxies stand in."""
        name = _hostname(self.base_url) or ""
        if _is_loopback(name) or name == _hostname(self.provider.base_url):
            return ""
        return name

    @property
    def elsewhere(self) -> bool:
        """Whether the caller's `base_url` leads away from the host that the provider's variables are meant for."""
        own_host = _hostname(self.provider.base_url)
        if own_host in (None, "localhost"):
            return False
        if self.base_url in (None, _base_url_in_environment(self.provider)):
            return False
        # With the leading dots, a subdomain counts as the provider's own, and a name that only ends alike does not.
        return not f".{_hostname(self.base_url)}".endswith(f".{own_host}")

    def key(self) -> str | None:
        """Return the API key. Raises an `authentication` error if one is needed and there is none."""
        key = self._given_key or self._key_in_environment()
        if not key and self.provider.needs_key:
            variables = " or ".join(self.provider.key_env) or "one"
            raise ProviderError(f"No API key. Set {variables}, or pass api_key=.", "authentication")
        key = key.strip()
        if not key.isascii() or not key.isprintable():
            problem = "The API key holds a line break or a character that is not ASCII. Copy it again."
            raise ProviderError(problem, "authentication")
        return key or None

    def secrets(self) -> list[str]:
        """Return the credentials that must never be shown or stored."""
        candidates = [self._given_key, urlsplit(self.base_url or "").password]
        for path in self.key_attributes:
            with suppress(AttributeError):
                candidates.append(attrgetter(path)(self._given_client))
        candidates += [os.environ.get(variable) for variable in self.provider.key_env]
        texts = [candidate.strip() for candidate in candidates if isinstance(candidate, str)]
        return [text for text in texts if len(text) >= _SHORTEST_SECRET]

    def _key_in_environment(self) -> str:
        """Return the key in the provider's variables, or `""`. Raises an error rather than give it to another host."""
        for variable in self.provider.key_env:
            key = os.environ.get(variable)
            if key:
                self._check_key_is_for_host()
                return key
        return ""

    def _check_key_is_for_host(self) -> None:
        host = self.host
        if not host:
            return
        is_another_providers = any(host == _hostname(provider.base_url) for provider in providers().values())
        if is_another_providers or self.elsewhere:
            problem = f"{self.provider.key_env[0]} is not sent to {host}. Pass that host's key as api_key=."
            raise ProviderError(problem, "authentication")

    # Sending.

    def exchange(self, request: Request, blocking: bool) -> Exchange:
        """Send `request` through any interceptors, and then live."""
        for owner in _owner.get([]).copy():
            check_still_active(owner)
        mode = SYNC if blocking else ASYNC
        send: Callable[[], Exchange] = partial(self._send_in_time, request, mode)
        for interceptor in interceptors.copy():
            send = partial(interceptor.exchange, request, send, self, mode)
        return send()

    async def close(self, blocking: bool) -> None:
        """Close the sync client and, from async code, this loop's. A later call makes new ones."""
        self._clients.close_sync(self.disconnect)
        if not blocking:
            await self._clients.close_async()

    def _send_in_time(self, request: Request, mode: Mode) -> Exchange:
        exchange = self._send_live(request, mode)
        if request.deadline is None:
            return exchange
        return request.deadline.enforce(exchange, mode)

    async def _send_live(self, request: Request, mode: Mode) -> Exchange:
        exchange = await self._open_exchange(request, mode)
        owner_pid = os.getpid()
        interrupt = None
        sent_at = time.monotonic()
        try:
            async with aclosing(exchange):
                async for item in exchange:
                    if type(item) is Response:
                        interrupt = item.interrupt
                        item = _final_if_given_up(request, item, time.monotonic() - sent_at)
                    yield item
                    if os.getpid() != owner_pid:
                        raise RuntimeError("This stream began before the process forked. Only the parent can read it.")
        except asyncio.CancelledError:
            if interrupt is not None:
                with suppress(Exception):  # The read may have ended by itself.
                    interrupt()
            raise
        except Exception as error:
            if not _is_network_error(error):
                raise
            raise _connection_error(request, error, time.monotonic() - sent_at) from error

    async def _open_exchange(self, request: Request, mode: Mode) -> Exchange:
        """Return an exchange that the caller can read in its own mode, whichever kind the client is."""
        claim_given_clients(self._given_client, self.client_options)
        client_is_sync = self._uses_sync_client(mode)
        if self.has_own_client:
            client = self._given_client
        elif client_is_sync:
            client = await self._clients.get_sync(self._connect_or_name_extra, mode)
        else:
            client = await self._connector.client(self._connect_or_name_extra, self.disconnect)

        if request.deadline is not None:
            request.deadline.check()  # Connecting takes time, and nothing may be sent for a caller that has gone.
        exchange = self.send(client, request, client_is_sync)
        if client_is_sync == mode.blocking:
            return exchange
        if client_is_sync:
            return mode.iterate(iterate_blocking(exchange))
        return mode.iterate(exchange)

    def _uses_sync_client(self, mode: Mode) -> bool:
        if self.has_own_client:
            is_async = self.is_async(self._given_client)
            if is_async is not None:
                return not is_async
        return mode.blocking or self.sync_only

    def _connect_or_name_extra(self, blocking: bool) -> Any:
        try:
            return self.connect(blocking)
        except ImportError as error:
            raise ImportError(
                f"The provider {self.provider.name!r} needs the {self.extra!r} extra ({error}). "
                f"In a checkout of toolcall, run: pip install '.[{self.extra}]'"
            ) from error


def _plain_key(api_key: Any) -> str | None:
    """Return `api_key=` as a string. It may be given as Pydantic's `SecretStr`."""
    if hasattr(api_key, "get_secret_value"):
        api_key = api_key.get_secret_value()
    if not isinstance(api_key, str | None):
        raise TypeError("api_key must be a string. For a token that changes, pass your own client=.")
    return api_key


def _base_url_in_environment(provider: Provider) -> str | None:
    if not provider.base_url_env:
        return None
    return os.environ.get(provider.base_url_env)


def _hostname(url: str | None) -> str | None:
    return urlsplit(url or "").hostname


def _is_loopback(hostname: str) -> bool:
    try:
        return ipaddress.ip_address(hostname).is_loopback
    except ValueError:
        return hostname == "localhost"


def _connection_error(request: Request, error: Exception, waited: float) -> ProviderError:
    message = f"The connection failed: {type(error).__name__}: {error}"
    if not abandoned_a_long_reply(request, error, waited):
        return ProviderError(message, "connection")
    advice = f"{NOT_ASKED_AGAIN} Stream it, or raise timeout."
    return ProviderError(f"{message.rstrip('.')}. {advice}", "connection", retryable=False)


def _final_if_given_up(request: Request, response: Response, waited: float) -> Response:
    """Mark a response that must not be retried. A recording keeps the mark, so its replay does not retry either."""
    if not gave_up_on_a_long_reply(request, response.status, waited):
        return response
    return replace(response, headers={**response.headers, GAVE_UP_HEADER: "true"})


def _is_network_error(error: Exception) -> bool:
    return any(cls.__name__ in _NETWORK_ERRORS for cls in type(error).__mro__)
