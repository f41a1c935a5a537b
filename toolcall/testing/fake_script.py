"""What a `FakeProvider` is asked, and the replies and faults that it can answer with."""

from dataclasses import dataclass, field

from .._internal.json import JSON
from ..messages import AIMessage

_SOME_TEXT = "This reply is interrupted before it reaches its end."


@dataclass(frozen=True, slots=True)
class HttpError:
    """Answer with this status, in the wire's error shape. `retry_after` is in seconds."""

    status: int = 500
    message: str = ""
    retry_after: float | None = None


@dataclass(frozen=True, slots=True)
class ContextOverflow:
    """Say that the prompt is too long, in the provider's own words."""


@dataclass(frozen=True, slots=True)
class Stall:
    """Go silent for `seconds` and then send `reply`; without `seconds`, stay silent until the server closes.

    The silence comes before the headers, or in a stream after `after` events.
    """

    reply: AIMessage | str = _SOME_TEXT
    after: int | None = None
    seconds: float | None = None


@dataclass(frozen=True, slots=True)
class CutStream:
    """Stop after `after` events (by default half), and always short of the wire's end marker.

    The response ends cleanly, or with `drop` the connection breaks. A whole reply stops halfway through its JSON.
    """

    reply: AIMessage | str = _SOME_TEXT
    after: int | None = None
    drop: bool = False


@dataclass(frozen=True, slots=True)
class StreamError:
    """Send the wire's error event after `after` events (by default half). A whole request gets an HTTP error."""

    reply: AIMessage | str = _SOME_TEXT
    after: int | None = None
    status: int = 500
    message: str = ""


Entry = AIMessage | str | HttpError | ContextOverflow | Stall | CutStream | StreamError


@dataclass(frozen=True, slots=True)
class ReceivedRequest:
    """One request to a `FakeProvider`. Header names are in lower case. It was refused if it has `violations`."""

    wire: str
    model: str
    path: str
    headers: dict[str, str] = field(repr=False)
    body: JSON
    stream: bool
    violations: list[str]
    host: str = ""
