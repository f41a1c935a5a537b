"""Turns a request into the start of a fixture's exchange, which says which retry it is.

A model tells its interceptor when it waits before a retry. The next request of that thread or task is that retry.
"""

from contextvars import ContextVar
from typing import NamedTuple

from .._internal.json import encode, loads
from ..wire import Request
from .fixture import Exchange


class _Attempt(NamedTuple):
    retry: int
    will_be_retried: bool = False


_NO_ATTEMPT = _Attempt(retry=0)
_last_attempt = ContextVar("toolcall_last_attempt", default=_NO_ATTEMPT)


def start_exchange(request: Request) -> Exchange:
    """Return an exchange that has only its request. It counts as closed early until a reply is complete."""
    last = _last_attempt.get()
    retry = last.retry + 1 if last.will_be_retried else 0
    _last_attempt.set(_Attempt(retry))
    return exchange_for(request, retry)


def exchange_for(request: Request, retry: int = 0) -> Exchange:
    """Return what `start_exchange` does, without counting it as an attempt."""
    body_as_sent = loads(encode(request.body))
    return Exchange(
        provider=request.provider,
        wire=request.wire,
        model=request.model,
        stream=request.stream,
        retry=retry,
        request=body_as_sent,
        closed_early=True,
    )


def expect_retry() -> None:
    """Count the next request of this thread or task as a retry of its last."""
    last = _last_attempt.get()
    _last_attempt.set(_Attempt(last.retry, will_be_retried=True))
