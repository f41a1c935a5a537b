"""Adds up the model calls that are made inside a block."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from decimal import Decimal
from typing import Any, NamedTuple

from ..messages import AIMessage
from .prices import Price, checked_prices, cost_of
from .receipts import issue_receipt
from .usage import ModelCall, Source, total_tokens_of


class _Collector(NamedTuple):
    """The calls of one open block. Each change is a single operation, so threads need no lock."""

    finished: list[ModelCall]
    unfinished: set[object]


_collectors: ContextVar[tuple[_Collector, ...]] = ContextVar("toolcall_usage_collectors", default=())
_block_prices: ContextVar[Mapping[str, Price] | None] = ContextVar("toolcall_usage_prices", default=None)


class TrackedUsage:
    """The totals of a `track_usage` block. They can be read while it is open, and afterwards."""

    def __init__(
        self, calls: list[ModelCall], prices: Mapping[str, Price], unfinished: Collection[object] = ()
    ) -> None:
        self._unfinished = unfinished
        self._calls = calls
        self._prices = prices

    def __repr__(self) -> str:
        return f"<usage of {self.calls} model call(s): {self.total_tokens} tokens>"

    @property
    def calls(self) -> int:
        """How many model calls have finished."""
        return len(self._calls)

    @property
    def unfinished_calls(self) -> int:
        """How many replies a provider began that were left, failed or are still arriving. No total includes them."""
        return len(self._unfinished)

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
        with collecting(calls) as unfinished:
            yield TrackedUsage(calls, all_prices, unfinished)
    finally:
        _block_prices.reset(token)


@contextmanager
def collecting(calls: list[ModelCall]) -> Iterator[Collection[object]]:
    """Append to `calls` each model call that finishes inside the block. Yields those that have only begun."""
    collector = _Collector(calls, set())
    token = _collectors.set((*_collectors.get(), collector))
    try:
        yield collector.unfinished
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
        self._mark = object()  # Stands for this call in a block, which should not keep its options alive.

    def start(self) -> None:
        """Note that the provider has accepted the request, and so may bill it."""
        for collector in self._collectors:
            collector.unfinished.add(self._mark)

    def record(self, reply: AIMessage) -> None:
        """Count the finished reply, unless it only passes on usage that has been counted."""
        call = ModelCall.of(reply, self._source, self._options)
        calls_made = list(self.inner_calls)
        if not self._repeats_inner_calls(call):
            calls_made.append(call)
            for collector in self._collectors:
                collector.finished.append(call)
                collector.unfinished.discard(self._mark)
        issue_receipt(reply, calls_made)

    def _repeats_inner_calls(self, call: ModelCall) -> bool:
        if not self.inner_calls:
            return False
        if call.tokens is None:
            return True
        candidates: list[Sequence[ModelCall]] = [[inner] for inner in self.inner_calls]
        candidates.append(self.inner_calls)
        # A custom model may copy or add up its inner calls' usage, so only the counts can show that.
        sums = map(total_tokens_of, candidates)
        return (call.tokens.input, call.tokens.output) in [(tokens.input, tokens.output) for tokens in sums]
