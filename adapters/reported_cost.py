"""Keeps the cost that a host reports beside its token counts."""

from decimal import Decimal

from toolcall._internal.json import JSON
from toolcall.chat_models.usage import REPORTED_COST, read_dollars
from toolcall.wire import Reply

_TICKS_IN_A_DOLLAR = 10**10


def keep_reported_cost(reply: Reply, usage: JSON) -> None:
    """Put the cost in `usage`, if it has one, in the reply's metadata."""
    cost = _cost_in(usage)
    if cost is not None:
        reply.metadata[REPORTED_COST] = f"{cost:f}"


def _cost_in(usage: JSON) -> Decimal | None:
    ticks = read_dollars(usage.get("cost_in_usd_ticks"))  # xAI's. Its zero comes with tokens that have a price.
    if ticks:
        return ticks / _TICKS_IN_A_DOLLAR

    cost = read_dollars(usage.get("cost"))  # OpenRouter's.
    if cost is None or not usage.get("is_byok"):
        return cost
    # With the user's own key, `cost` is only OpenRouter's fee, and the vendor bills the rest.
    details = usage.get("cost_details") or {}
    vendor_cost = read_dollars(details.get("upstream_inference_cost"))
    if vendor_cost is None:
        return None
    return cost + vendor_cost
