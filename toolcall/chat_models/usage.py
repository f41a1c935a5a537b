"""What one model call used, and which model it was."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

from ..messages import AIMessage

# The key in `response_metadata` of the US dollars that a host says it charged. It holds text, which JSON keeps exact.
REPORTED_COST = "reported_cost"


class Tokens(NamedTuple):
    """The counts that have a price. `input` includes the tokens read from and written to a cache."""

    input: int = 0
    output: int = 0
    total: int = 0
    cache_read: int = 0
    cache_write: int = 0

    @property
    def billed_output(self) -> int:
        """The output, with the thinking that some hosts count only in the total."""
        return max(self.output, self.total - self.input)


@dataclass(frozen=True, slots=True)
class Source:
    """Where a call was sent.

    Attributes:
        name: The model that was asked for.
        provider: The prefix of its model string. A custom model has none.
        other_url: The `base_url`, if it leads to a host other than the provider's own.
    """

    name: str
    provider: str | None = None
    other_url: str | None = field(default=None, repr=False)  # It may hold a password.

    def model_string(self, name: str) -> str:
        """Return `name` with this source's prefix."""
        if self.provider is None:
            return name
        return f"{self.provider}:{name}"


@dataclass(frozen=True, slots=True)
class ModelCall:
    """One finished call, with all that is needed to price it later. `tokens` is `None` if none were reported."""

    source: Source
    answered_by: str
    tokens: Tokens | None
    reported_cost: Decimal | None
    caches_for_an_hour: bool
    time: datetime

    @classmethod
    def of(cls, reply: AIMessage, source: Source, options: Mapping[str, Any]) -> "ModelCall":
        """Describe the call that has just returned `reply`."""
        return cls(
            source=source,
            answered_by=str(reply.response_metadata.get("model_name") or source.name),
            tokens=read_tokens(reply.usage_metadata),
            reported_cost=read_dollars(reply.response_metadata.get(REPORTED_COST)),
            caches_for_an_hour=options.get("prompt_cache") == "1h",
            time=datetime.now(UTC),
        )

    @property
    def model(self) -> str:
        """The model string of the model that answered."""
        return self.source.model_string(self.answered_by)


def total_tokens_of(calls: Sequence[ModelCall]) -> Tokens:
    """Add up the tokens that `calls` reported."""
    reported = [call.tokens for call in calls if call.tokens is not None]
    return Tokens(*map(sum, zip(*reported, strict=True)))


def read_dollars(value: object) -> Decimal | None:
    """Return `value` as an amount of money, or `None` if it is not a finite number, 0 or more."""
    if not isinstance(value, Decimal | int | float | str):
        return None
    try:
        amount = Decimal(str(value))  # Through text, so that 0.1 is a tenth.
    except InvalidOperation:
        return None
    if not amount.is_finite() or amount < 0:
        return None
    return amount


def read_tokens(usage: object) -> Tokens | None:
    """Return the counts in a reply's `usage_metadata`, or `None` if it has none."""
    if not usage or not isinstance(usage, Mapping):
        return None
    cached = usage.get("input_token_details") or {}
    input_tokens = usage.get("input_tokens") or 0
    output_tokens = usage.get("output_tokens") or 0
    return Tokens(
        input=input_tokens,
        output=output_tokens,
        total=usage.get("total_tokens") or input_tokens + output_tokens,
        cache_read=cached.get("cache_read") or 0,
        cache_write=cached.get("cache_creation") or 0,
    )
