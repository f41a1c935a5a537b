"""Stops model calls that would leave the test."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from ..wire import Exchange, Request, Transport
from ..wire.transport import Interceptor, interceptors


class LiveCallError(BaseException):
    """A model was about to be called for real. It is not an `Exception`, so no retry or fallback can hide it."""


class _Refusal(Interceptor):
    def __init__(self, error: type[BaseException], message: str) -> None:
        self.error, self.message = error, message

    def exchange(
        self, request: Request, live: Callable[[], Exchange], transport: Transport, blocking: bool
    ) -> Exchange:
        raise self.error(self.message)


class _Guard(Interceptor):
    def exchange(
        self, request: Request, live: Callable[[], Exchange], transport: Transport, blocking: bool
    ) -> Exchange:
        # Loopback alone proves nothing: a local proxy spends money too.
        on_loopback = urlsplit(transport.base_url or "").hostname in ("127.0.0.1", "localhost", "::1")
        if on_loopback and transport._given_key == "test" and transport._given_client is None:
            return live()
        raise LiveCallError(
            f"Live calls are forbidden here, and {request.provider}:{request.model} was about to be called. Replay it "
            "with @pytest.mark.toolcall or recording(path), or use ScriptedModel or FakeProvider(...).model()."
        )


@contextmanager
def forbid_live_calls() -> Iterator[None]:
    """Make any model call raise `LiveCallError`, unless it is replayed or goes to a `FakeProvider`'s `.model()`."""
    interceptors.insert(0, guard := _Guard())
    try:
        yield
    finally:
        interceptors.remove(guard)


@contextmanager
def refusing(error: type[BaseException], message: str) -> Iterator[None]:
    """Make every model call raise `error(message)`, in place of a recording that could not be opened."""
    interceptors.append(refusal := _Refusal(error, message))
    try:
        yield
    finally:
        interceptors.remove(refusal)
