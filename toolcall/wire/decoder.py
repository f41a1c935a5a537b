"""The base class of what reads a wire's replies."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from .._internal.json import JSON
from ..errors import ProviderError
from ..messages import AIMessage
from .failures import failure
from .reply import Reply
from .sse import DONE


class Decoder(ABC):
    """Reads one reply of a wire into `self.reply`. It raises `failure(...)` for a failure in the wire's own form."""

    def __init__(self, reply: Reply) -> None:
        self.reply = reply

    @abstractmethod
    def whole(self, body: JSON) -> None:
        """Read a reply that was not streamed."""

    @abstractmethod
    def event(self, event: JSON) -> None:
        """Read one event of a stream, and set `self.reply.ended` at the wire's end marker."""

    def done(self) -> None:  # noqa: B027
        """Handle `data: [DONE]`."""

    def close(self) -> None:  # noqa: B027
        """Finish anything left open, before the reply is validated."""

    def read_whole(self, body: Any) -> None:
        """Call `whole`, with the checks that every wire needs."""
        if not isinstance(body, dict):
            raise ProviderError(f"The reply is not the provider's JSON. Is base_url right? It began: {body!r:.200}")
        if body.get("error"):
            raise failure(body)
        with _reporting_bad_format(body):
            self.whole(body)
        self.reply.ended = True

    def read_events(self, events: Iterable[Any]) -> None:
        """Call `event` for each event, with the checks that every wire needs."""
        with _reporting_bad_format("an event"):
            for event in events:
                if type(event) is dict:
                    if event.get("error"):
                        raise failure(event)
                    self.event(event)
                elif event == DONE:
                    self.done()

    def message(self) -> AIMessage:
        """Return the validated message. Raises `incomplete_stream` if the end marker never came."""
        if not self.reply.ended:
            raise ProviderError("The stream ended before the reply was finished.", "incomplete_stream")
        with _reporting_bad_format("its end"):
            self.close()
        return self.reply.settle()


@contextmanager
def _reporting_bad_format(where: object) -> Iterator[None]:
    """Raise a `ProviderError` in place of the errors that JSON of an unexpected shape causes in a decoder."""
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError, RecursionError) as error:
        raise ProviderError(f"The reply is not in this provider's format ({error!r} in {where!r:.300}).") from error
