"""Adds up the model calls that are made inside a block."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from decimal import Decimal
from typing import Any

from ..messages import AIMessage
from .prices import Price, checked_prices, cost_of
from .receipts import issue_receipt
from .usage import ModelCall, Source, total_tokens_of

# A list for each open block. Calls are only ever appended, so threads need no lock.
_collectors: ContextVar[tuple[list[ModelCall], ...]] = ContextVar("toolcall_usage_collectors", default=())
_block_prices: ContextVar[Mapping[str, Price] | None] = ContextVar("toolcall_usage_prices", default=None)


class TrackedUsage:
    """The totals of a `track_usage` block. They can be read while it is open, and afterwards."""

    def __init__(self, calls: list[ModelCall], prices: Mapping[str, Price]) -> None:
        self._calls = calls
        self._prices = prices

    def __repr__(self) -> str:
        return f"<usage of {self.calls} model call(s): {self.total_tokens} tokens>"

    @property
    def calls(self) -> int:
        """How many model calls have finished."""
        return len(self._calls)

    @property
    def input_tokens(self) -> int:
        """The tokens sent, cached ones included."""
        return total_tokens_of(self._calls).input

    @property
    def output_tokens(self) -> int:
        """The tokens received, reasoning included."""
        return total_tokens_of(self._calls).output

    @property
    def total_tokens(self) -> int:
        """The sum of each reply's `total_tokens`."""
        return total_tokens_of(self._calls).total

    @property
    def cost(self) -> Decimal | None:
        """The cost in US dollars, or `None` if any call has no known price or reported no usage."""
        return cost_of(self._calls, self._prices)

    @property
    def by_model(self) -> dict[str, "TrackedUsage"]:
        """The totals so far of each model that answered, under its model string."""
        grouped: dict[str, list[ModelCall]] = {}
        for call in self._calls:
            grouped.setdefault(call.model, []).append(call)
        return {model: TrackedUsage(calls, self._prices) for model, calls in grouped.items()}


@contextmanager
def track_usage(*, prices: Mapping[str, Price] | None = None) -> Iterator[TrackedUsage]:
    """Count every model call inside the block, and in the tasks and threads that inherit its context.

    Args:
        prices: Your own prices, by model string or bare name. They add to those of an enclosing block.
    """
    outer_prices = _block_prices.get() or {}
    all_prices = {**outer_prices, **checked_prices(prices)}
    calls: list[ModelCall] = []
    token = _block_prices.set(all_prices)
    try:
        with collecting(calls):
            yield TrackedUsage(calls, all_prices)
    finally:
        _block_prices.reset(token)


@contextmanager
def collecting(calls: list[ModelCall]) -> Iterator[None]:
    """Append to `calls` each model call that finishes inside the block."""
    token = _collectors.set((*_collectors.get(), calls))
    try:
        yield
    finally:
        _collectors.reset(token)


class Meter:
    """Counts one call, in the blocks that were open when it started.

    Attributes:
        inner_calls: The calls of other models that a custom model has made in order to answer.
    """

    def __init__(self, source: Source, options: Mapping[str, Any]) -> None:
        self.inner_calls: list[ModelCall] = []
        self._source = source
        self._options = options
        self._collectors = _collectors.get()

    def record(self, reply: AIMessage) -> None:
        """Count the finished reply, unless it only passes on usage that has been counted."""
        call = ModelCall.of(reply, self._source, self._options)
        calls_made = list(self.inner_calls)
        if not self._repeats_inner_calls(call):
            calls_made.append(call)
            for calls in self._collectors:
                calls.append(call)
        issue_receipt(reply, calls_made)

    def _repeats_inner_calls(self, call: ModelCall) -> bool:
        if not self.inner_calls:
            return False
        if call.tokens is None:
            return True
        candidates: list[Sequence[ModelCall]] = [[inner] for inner in self.inner_calls]
        candidates.append(self.inner_calls)
        return any(total_tokens_of(calls).total == call.tokens.total for calls in candidates)
