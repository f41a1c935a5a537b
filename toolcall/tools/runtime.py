"""What a run hands to its hooks and tools."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic

from typing_extensions import TypeVar

from .._internal.json import JSON

ContextT = TypeVar("ContextT", default=Any)
StateT = TypeVar("StateT", default=JSON)


class ToolOutput:
    """A value that a tool returns for the agent to act on, rather than for the model to read."""

    @classmethod
    def combine(cls, parts: Sequence[Any]) -> "ToolOutput":
        """Return one output for a list of outputs and `ToolMessage`s, or raise `ValueError`."""
        raise NotImplementedError


@dataclass(kw_only=True)
class ToolRuntime(Generic[ContextT, StateT]):
    """The run that a tool is called in. A parameter of this type is filled in, and is hidden from the model.

    Attributes:
        state: The agent's state when the call was made.
        context: What the caller passed as `context=`.
        config: The run's config.
        store: The agent's store, which outlives threads.
        stream_writer: Sends a value to the `"custom"` stream.
        tool_call_id: The id of this call.
        tools: The agent's tools.
        idempotency_key: The same on every attempt at this call, in any process, and on no other call.
    """

    state: StateT = field(default_factory=dict)  # type: ignore[assignment]
    context: ContextT = None  # type: ignore[assignment]
    config: JSON = field(default_factory=dict)
    store: Any = None
    stream_writer: Callable[[Any], None] = field(default=lambda _: None)
    tool_call_id: str = ""
    tools: Sequence[Any] = ()
    idempotency_key: str = ""
