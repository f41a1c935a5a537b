"""Stops model calls that would leave the test."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

from .._internal.mode import Mode
from ..wire import Exchange, Request, Transport
from ..wire.transport import Interceptor, interceptors
from .lost_errors import ErrorWatch

_LOOPBACK_NAMES = ("127.0.0.1", "localhost", "::1")


class LiveCallError(BaseException):
    """A model was about to be called for real. It is not an `Exception`, so no retry or fallback can hide it."""


class _Refusal(Interceptor):
    def __init__(self, error: type[BaseException], message: str) -> None:
        self.error = error
        self.message = message
        self.raised = ErrorWatch()

    def exchange(self, request: Request, live: Callable[[], Exchange], transport: Transport, mode: Mode) -> Exchange:
        raise self.raised.follow(self.error(self.message))


class _Guard(Interceptor):
    def exchange(self, request: Request, live: Callable[[], Exchange], transport: Transport, mode: Mode) -> Exchange:
        if _goes_to_a_fake(transport):
            return live()
        raise LiveCallError(
            f"Live calls are forbidden here, and {request.provider}:{request.model} was about to be called. Replay it "
            "with @pytest.mark.toolcall or recording(path), or use ScriptedModel or FakeProvider(...).model()."
        )


def _goes_to_a_fake(transport: Transport) -> bool:
    """Return whether the model is set up as `FakeProvider.model()` does it. Loopback alone may be a paid proxy."""
    hostname = urlsplit(transport.base_url or "").hostname
    if hostname not in _LOOPBACK_NAMES or transport.has_own_client:
        return False
    return transport.given_key == "test"


@contextmanager
def forbid_live_calls() -> Iterator[None]:
    """Make any model call raise `LiveCallError`, unless it is replayed or goes to a `FakeProvider`'s `.model()`."""
    guard = _Guard()
    interceptors.insert(0, guard)  # Next to the transport, so that it sees only what no recording answers.
    try:
        yield
    finally:
        interceptors.remove(guard)


@contextmanager
def refusing(error: type[BaseException], message: str) -> Iterator[None]:
    """Make every model call raise `error(message)`, in place of a recording that could not be opened."""
    refusal = _Refusal(error, message)
    interceptors.append(refusal)
    try:
        yield
    finally:
        interceptors.remove(refusal)
    refusal.raised.raise_lost()
