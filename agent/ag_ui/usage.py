"""What a run has used, as the fields of its last event."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal

from ag_ui import core

from toolcall._internal.json import JSON
from toolcall.chat_models.tracking import TrackedUsage, collecting, track_usage
from toolcall.chat_models.usage import ModelCall, total_tokens_of

logger = logging.getLogger("toolcall.agent.ag_ui")


class RunUsage:
    """The model calls of one run, its sub-agents' and its middleware's included."""

    def __init__(self) -> None:
        self._calls: list[ModelCall] = []
        self._tracked = TrackedUsage(self._calls, {})

    @contextmanager
    def counting(self) -> Iterator[None]:
        """Count the calls of a run that starts inside the block. An enclosing `track_usage` may give it prices."""
        with track_usage() as self._tracked, collecting(self._calls):
            yield

    def fields(self) -> JSON:
        """Return the tokens of each model, and the cost if it is known. The first price takes a while to load."""
        by_model: dict[tuple[str | None, str], list[ModelCall]] = {}
        for call in self._calls:
            by_model.setdefault((call.source.provider, call.answered_by), []).append(call)
        fields: JSON = {"usage": [_entry(provider, model, calls) for (provider, model), calls in by_model.items()]}

        cost = self._cost()
        if cost is not None:
            # The protocol has no field for it. It is text, which JSON keeps exact.
            fields["metadata"] = {"cost": {"amount": f"{cost:f}", "currency": "USD"}}
        return fields

    def _cost(self) -> Decimal | None:
        try:
            return self._tracked.cost
        except ImportError as error:
            logger.debug("A run is not priced: %s", error)
            return None


def _entry(provider: str | None, model: str, calls: Sequence[ModelCall]) -> core.TokenUsage:
    if all(call.tokens is None for call in calls):
        return core.TokenUsage(provider=provider, model=model)
    tokens = total_tokens_of(calls)
    return core.TokenUsage(
        provider=provider,
        model=model,
        input_tokens=tokens.input,
        output_tokens=tokens.billed_output,
        total_tokens=tokens.input + tokens.billed_output,
        cached_input_tokens=tokens.cache_read,
        cache_write_input_tokens=tokens.cache_write,
    )
