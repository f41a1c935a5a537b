"""Limits the money that an agent spends on models."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any, Literal

from toolcall._internal.json import JSON
from toolcall.chat_models.prices import Dollars, Price, checked_prices, cost_of, dollars
from toolcall.chat_models.receipts import calls_behind
from toolcall.chat_models.usage import ModelCall

from ..hooks.guards import require_at_work
from ..hooks.middleware import inline
from ..hooks.runtime import Runtime
from ._limits import Limit
from .errors import LimitExceededError, RunStoppedError


class CostLimitExceededError(LimitExceededError):
    """The run needed a model call after its money was spent. Its counts and limits are `Decimal`s of US dollars."""

    thread_count: Decimal  # type: ignore[assignment]
    run_count: Decimal  # type: ignore[assignment]
    thread_limit: Decimal | None  # type: ignore[assignment]
    run_limit: Decimal | None  # type: ignore[assignment]


class UnknownPriceError(RunStoppedError):
    """A reply could not be priced, so a cost limit could not be kept."""


class CostLimitMiddleware(Limit[Decimal]):
    """Makes no further model call once the replies' costs add up to a limit. The last call may exceed it.

    It counts what `TokenLimitMiddleware` counts. A reply that cannot be priced raises `UnknownPriceError`.

    Args:
        thread_limit: The US dollars for a thread.
        run_limit: The US dollars for one input, across its pauses.
        exit_behavior: `"end"` finishes with a reply that names the limit; `"error"` raises `CostLimitExceededError`.
        prices: Your own prices, by model string or bare name.
    """

    sees_empty_usage = True  # Such a reply would otherwise be free.

    _subject = "Cost"
    _error_type = CostLimitExceededError

    def __init__(
        self,
        *,
        thread_limit: Dollars | None = None,
        run_limit: Dollars | None = None,
        exit_behavior: Literal["end", "error"] = "end",
        prices: Mapping[str, Price] | None = None,
    ) -> None:
        super().__init__(
            thread_limit=self._read_limit("thread_limit", thread_limit),
            run_limit=self._read_limit("run_limit", run_limit),
            exit_behavior=exit_behavior,
        )
        self.prices = checked_prices(prices)

    @inline
    async def on_usage(self, usage: JSON, runtime: Runtime[Any]) -> None:
        """Count what a model call cost."""
        calls = calls_behind(usage)
        if not calls:
            raise UnknownPriceError(f"{self.name} cannot price a reply that no BaseChatModel of toolcall made.")
        for call in calls:
            cost = await runtime.call(self._price, call)  # Off the event loop, since the first use loads the list.
            self._add_to_counts(runtime, cost)

    def _price(self, call: ModelCall) -> Decimal:
        try:
            cost = cost_of([call], self.prices)
        except ImportError as error:
            # As any other error, it would have a retry or a fallback pay for another call.
            raise UnknownPriceError(str(error)) from error
        if cost is None and call.tokens is None:
            raise UnknownPriceError(f"{self.name} cannot price a reply of {call.model}, which reported no usage.")
        if cost is None:
            raise UnknownPriceError(
                f"{self.name} knows no price for {call.model}. "
                f"Give it prices={{{call.model!r}: Price(input=..., output=...)}}, in US dollars for a million tokens."
            )
        return cost

    def _reason_to_stop(self, runtime: Runtime[Any]) -> LimitExceededError | None:
        require_at_work(self, "before_model", "on_usage")
        return self._limit_error(runtime)

    def _read_limit(self, setting: str, value: object) -> Decimal | None:
        if value is None:
            return None
        return dollars(setting, value)

    def _from_note(self, stored: Any) -> Decimal:
        return Decimal(stored)

    def _to_note(self, amount: Decimal) -> str:
        return str(amount)

    def _show(self, amount: Decimal) -> str:
        return f"${amount.normalize():f}"
