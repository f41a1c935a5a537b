"""What passes through a transport: a JSON request in; a status, safe headers and JSON or JSON events out."""

from collections.abc import AsyncGenerator, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from .._internal.json import JSON
from .deadline import Deadline


@dataclass(frozen=True)
class Request:
    """What goes to a provider, without credentials.

    Attributes:
        headers: Only those that the adapter or the caller set.
        max_tokens: The limit that `body` puts on the reply, if any.
        deadline: When the call that it belongs to must end, if it must.
    """

    provider: str
    wire: str
    model: str
    path: str
    body: JSON
    stream: bool
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    max_tokens: int | None = None
    deadline: Deadline | None = field(default=None, repr=False, compare=False)


@dataclass(frozen=True)
class Response:
    """The start of a provider's answer.

    Attributes:
        body: Its JSON or text, unless it is streamed.
        streamed: Lists of events follow.
        cause: The error that the SDK raised for it, if any.
        interrupt: Ends a read that is blocking another thread.
    """

    status: int
    headers: Mapping[str, str] = field(default_factory=dict)
    body: Any = None
    streamed: bool = False
    cause: BaseException | None = None
    interrupt: Callable[[], None] | None = field(default=None, repr=False, compare=False)


# A `Response`, then any lists of events. A broken connection is raised as a `ProviderError`.
Exchange = AsyncGenerator[Response | list[Any], None]
