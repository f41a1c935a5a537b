"""What a model call costs: as its host reported, at the user's price, or at the price that `genai-prices` lists."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import Decimal

from ..wire.registry import registered
from .usage import ModelCall, Tokens, read_dollars

Dollars = Decimal | int | float | str
_MILLION = 1_000_000

# The prefixes that `genai-prices` knows by another name.
_LISTED_AS = {
    "azure-chat": "azure",
    "azure-responses": "azure",
    "bedrock": "aws",
    "gemini": "google",
    "moonshot": "moonshotai",
    "openai-chat": "openai",
    "vertex": "google",
    "xai": "x-ai",
}


@dataclass(frozen=True, init=False)
class Price:
    """US dollars for a million tokens. Cached tokens cost as much as other input, unless they are given a price."""

    input: Decimal
    output: Decimal
    cache_read: Decimal
    cache_write: Decimal

    def __init__(
        self, *, input: Dollars, output: Dollars, cache_read: Dollars | None = None, cache_write: Dollars | None = None
    ) -> None:
        if cache_read is None:
            cache_read = input
        if cache_write is None:
            cache_write = input
        rates = {"input": input, "output": output, "cache_read": cache_read, "cache_write": cache_write}
        for name, rate in rates.items():
            object.__setattr__(self, name, dollars(name, rate))


def dollars(setting: str, value: object) -> Decimal:
    """Return `value` as a `Decimal` if it is an amount of money, and otherwise raise."""
    amount = read_dollars(value)
    if amount is None:
        raise ValueError(f"{setting} must be a number of US dollars, 0 or more, such as '0.50'; not {value!r:.80}.")
    return amount


def checked_prices(prices: Mapping[str, Price] | None) -> dict[str, Price]:
    """Return a copy of a user's `prices=`, or raise if it has another form."""
    if prices is None:
        return {}
    if isinstance(prices, Mapping):
        has_names = all(isinstance(name, str) for name in prices)
        if has_names and all(isinstance(price, Price) for price in prices.values()):
            return {_without_alias(name): price for name, price in prices.items()}
    raise TypeError(f"prices has the form {{'prefix:name': Price(input=..., output=...)}}, not {prices!r:.80}.")


def _without_alias(model: str) -> str:
    """Return a model string under its provider's own prefix, as calls have it. A bare name may hold a colon too."""
    prefix, _, name = model.partition(":")
    provider = registered(prefix)
    if provider is None or not name:
        return model
    return f"{provider.name}:{name}"


def cost_of(calls: Iterable[ModelCall], prices: Mapping[str, Price]) -> Decimal | None:
    """Return what `calls` cost, or `None` if that is unknown for any. Each is priced alone, as rates vary by size."""
    total = Decimal(0)
    for call in calls:
        cost = _cost_of_call(call, prices)
        if cost is None:
            return None
        total += cost
    return total


def _cost_of_call(call: ModelCall, prices: Mapping[str, Price]) -> Decimal | None:
    if call.reported_cost is not None:
        return call.reported_cost
    if call.tokens is None:
        return None
    for name in (call.model, call.answered_by, call.source.model_string(call.source.name), call.source.name):
        if name in prices:
            return _cost_at(prices[name], call.tokens)
    return _listed_cost(call, call.tokens)


def _cost_at(price: Price, tokens: Tokens) -> Decimal:
    uncached = max(0, tokens.input - tokens.cache_read - tokens.cache_write)
    cost = uncached * price.input
    cost += tokens.cache_read * price.cache_read
    cost += tokens.cache_write * price.cache_write
    cost += tokens.billed_output * price.output
    return cost / _MILLION


def _listed_cost(call: ModelCall, tokens: Tokens) -> Decimal | None:
    """Price a call from the list inside `genai-prices`, which fetches nothing unless its own updater is started."""
    try:
        from genai_prices import Usage, calc_price
    except ImportError as error:
        raise ImportError(
            f"The price of {call.model} needs the 'cost' extra. In a checkout of toolcall, run: pip install '.[cost]'"
        ) from error

    usage = Usage(
        input_tokens=max(tokens.input, tokens.cache_read + tokens.cache_write),
        output_tokens=tokens.billed_output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
        cache_write_1h_tokens=tokens.cache_write if call.caches_for_an_hour else 0,
    )
    source = call.source
    provider_id = source.provider and _LISTED_AS.get(source.provider, source.provider)
    for name in (call.answered_by, source.name):
        try:
            if source.other_url:  # Another host has its own prices, even for a model of the same name.
                price = calc_price(usage, name, provider_api_url=source.other_url, genai_request_timestamp=call.time)
            else:
                price = calc_price(usage, name, provider_id=provider_id, genai_request_timestamp=call.time)
        except LookupError:
            continue
        return price.total_price
    return None
