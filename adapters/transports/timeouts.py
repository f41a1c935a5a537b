"""Timeouts in the forms that the SDKs take."""

from typing import Any

from toolcall.wire.timeouts import CONNECT_TIMEOUT


def in_milliseconds(seconds: float | None) -> int | None:
    """Return a timeout in whole milliseconds. It is at least 1, so that a tiny timeout does not become none."""
    if seconds is None:
        return None
    return max(1, int(seconds * 1000))


def connect_timeout(seconds: float | None, client: Any = None) -> float:
    """Return how long connecting may take: what `client` allows, or else a few seconds, but at most `seconds`."""
    own_timeout = getattr(client, "timeout", None)
    own_limit = getattr(own_timeout, "connect", own_timeout)
    limit = own_limit if isinstance(own_limit, int | float) else CONNECT_TIMEOUT
    if seconds is None:
        return limit
    return min(limit, seconds)


def httpx_timeout(httpx: Any, seconds: float | None, client: Any) -> Any:
    """Return a `Timeout` of `httpx` or `httpx2` that allows `seconds` for all but connecting."""
    return httpx.Timeout(seconds, connect=connect_timeout(seconds, client))
