"""Keeps an SDK from reading the whole body of an HTTP error, as each does before it raises one."""

from collections.abc import Iterator
from contextlib import aclosing, closing, contextmanager
from contextvars import ContextVar
from typing import Any

from toolcall.wire import Request
from toolcall.wire.body_limits import ErrorBody

# The hooks stay on a client that may be the user's own, so they act only while this is set.
_current_request: ContextVar[Request] = ContextVar("toolcall_request_with_short_errors")


@contextmanager
def short_errors(http_client: Any, request: Request, blocking: bool) -> Iterator[None]:
    """Within the block, have a client of `httpx` or `httpx2` keep only the start of an error's body."""
    hooks = http_client.event_hooks["response"]
    hook = _sync_hook if blocking else _async_hook
    if hook not in hooks:
        hooks.insert(0, hook)  # First, since a hook of the user's may read the body.
    token = _current_request.set(request)
    try:
        yield
    finally:
        _current_request.reset(token)


def read_error(response: Any, request: Request) -> None:
    """Do what `response.read()` does, but stop after the start of the body."""
    body = ErrorBody(request.deadline)
    with closing(response), closing(response.iter_bytes()) as reads:
        for data in reads:
            body.add(data)
            if body.has_enough():
                break
    response._content = bytes(body)


async def aread_error(response: Any, request: Request) -> None:
    """The async twin of `read_error`."""
    body = ErrorBody(request.deadline)
    async with aclosing(response), aclosing(response.aiter_bytes()) as reads:
        async for data in reads:
            body.add(data)
            if body.has_enough():
                break
    response._content = bytes(body)


def _sync_hook(response: Any) -> None:
    request = _current_request.get(None)
    if request is not None and not response.is_success:
        read_error(response, request)


async def _async_hook(response: Any) -> None:
    request = _current_request.get(None)
    if request is not None and not response.is_success:
        await aread_error(response, request)
