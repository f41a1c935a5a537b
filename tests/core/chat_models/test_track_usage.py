import asyncio
import itertools
import subprocess
import sys
from decimal import Decimal

import pytest

from toolcall import AIMessage, BaseChatModel, Price, ProviderError, get_adapter, track_usage
from toolcall.chat_models.prices import cost_of
from toolcall.chat_models.usage import ModelCall, Source
from toolcall.messages import dumps, loads
from toolcall.testing import PROVIDERS, CutStream, FakeProvider, HttpError, ScriptedModel

TOKENS = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100}
CACHED = {**TOKENS, "input_token_details": {"cache_read": 600, "cache_creation": 200}}
PRICES = {"ScriptedModel": Price(input=1, output=10)}


def scripted(usage=TOKENS, **metadata):
    return ScriptedModel(itertools.repeat(AIMessage("Hi", usage_metadata=usage, response_metadata=metadata)))


def listed(source, usage=TOKENS, **options):
    return cost_of([ModelCall.of(AIMessage(usage_metadata=usage), source, options)], {})


@pytest.mark.parametrize("name", ["openai:gpt-4o", "openai-chat:gpt-4o"])
async def test_every_way_of_calling_counts(name):
    with FakeProvider([AIMessage("Hi", usage_metadata=TOKENS)] * 7) as fake:
        model = fake.model(name)
        with track_usage() as usage:
            model.invoke("a")
            list(model.stream("a"))
            model.batch(["a", "b"])
            await model.ainvoke("a")
            assert [chunk async for chunk in model.astream("a")]
        model.invoke("outside")
    assert (usage.calls, usage.input_tokens, usage.output_tokens, usage.total_tokens) == (6, 6000, 600, 6600)
    assert usage.cost == usage.by_model[name].cost == Decimal("0.021")


async def test_concurrent_blocks_are_apart_and_add_up_in_the_outer_one():
    async def tenant(count):
        with track_usage() as usage:
            await asyncio.gather(*(asyncio.to_thread(scripted().invoke, "a") for _ in range(count)))
        return usage.cost

    with track_usage(prices=PRICES) as outer:
        costs = await asyncio.gather(tenant(0), tenant(2), tenant(3))
    assert costs == [0, Decimal("0.004"), Decimal("0.006")]
    assert outer.cost == Decimal("0.01")


class Router(BaseChatModel):
    def _generate(self, messages, **options):
        return scripted().invoke(messages)

    def _stream(self, messages, **options):
        yield from scripted().stream(messages)


async def test_a_model_that_passes_on_a_reply_counts_once():
    with track_usage(prices=PRICES) as usage:
        Router().invoke("a")
        list(Router().stream("a"))
        await Router().ainvoke("a")
        assert [chunk async for chunk in Router().astream("a")]
    assert usage.by_model["ScriptedModel"].cost == usage.cost == Decimal("0.008")


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_reply_that_is_left_or_cut_is_unfinished_and_a_refused_request_is_nothing(provider):
    long_reply = AIMessage("word " * 50, usage_metadata=TOKENS)
    replies = [HttpError(400), long_reply, long_reply, CutStream(long_reply)]
    with FakeProvider(replies) as fake, track_usage() as usage:
        model = fake.model(provider, max_retries=0)
        with pytest.raises(ProviderError):
            model.invoke("refused")
        list(model.stream("read"))
        left = model.stream("left")
        next(left)
        left.close()
        with pytest.raises(ProviderError):
            list(model.stream("cut"))
    assert (usage.calls, usage.unfinished_calls, usage.total_tokens) == (1, 2, 1100)


@pytest.mark.parametrize(
    "name", ["google_genai:gemini-2.5-flash", "azure_openai:gpt-5-pro", "azure:gpt-5-pro", "bedrock_converse:a.b-v1:0"]
)
def test_a_price_is_found_under_the_string_that_made_the_model(name):
    prices = {name: Price(input=1, output=10)}
    with FakeProvider([AIMessage("Hi", usage_metadata=TOKENS)]) as fake, track_usage(prices=prices) as usage:
        fake.model(name).invoke("a")
    assert usage.cost == Decimal("0.002")


def test_a_call_made_while_reading_a_stream_is_no_part_of_it():
    with track_usage() as usage:
        stream = scripted().stream("a")
        next(stream)
        scripted().invoke("a")
        list(stream)
    assert usage.calls == 2


@pytest.mark.parametrize("model", [scripted(model_name="home-made"), scripted(None, model_name="gpt-4o")])
def test_one_unknown_cost_makes_the_total_unknown(model):
    with track_usage() as usage:
        scripted(model_name="gpt-4o-mini").invoke("a")
        model.invoke("a")
    assert usage.cost is None
    assert usage.by_model["gpt-4o-mini"].cost == Decimal("0.00021")


@pytest.mark.parametrize(("ttl", "cost"), [("5m", "0.00303"), ("1h", "0.00348")])
def test_cached_tokens_have_their_listed_prices(ttl, cost):
    assert listed(Source("claude-sonnet-4-5", "anthropic"), CACHED, prompt_cache=ttl) == Decimal(cost)


@pytest.mark.parametrize(
    "model",
    [
        "azure-chat:gpt-4o",
        "azure-responses:gpt-4o",
        "bedrock:us.amazon.nova-pro-v1:0",
        "cohere:command-r-plus",
        "gemini:gemini-2.5-flash",
        "vertex:gemini-2.5-flash",
        "mistral:mistral-large-latest",
        "moonshot:kimi-k2-0905-preview",
        "xai:grok-3",
    ],
)
def test_each_prefix_finds_its_list(model):
    provider, _, name = model.partition(":")
    assert listed(Source(name, provider), CACHED) > 0


def test_another_host_does_not_get_the_vendors_price():
    assert listed(Source("gpt-4o", "openai-chat", "https://gateway.example/v1")) is None
    assert listed(Source("gpt-4o", "ollama")) is None


def test_own_prices_cover_caches_and_thinking_and_yield_to_a_reported_cost():
    prices = {"gpt-4o": Price(input=1, output=10, cache_read=0.1, cache_write="2")}
    with track_usage(prices=prices) as usage:
        scripted({**CACHED, "total_tokens": 1200}, model_name="gpt-4o").invoke("a")
        assert usage.cost == Decimal("0.00266")
        scripted(model_name="gpt-4o", reported_cost="1").invoke("a")
    assert usage.cost == Decimal("1.00266")


@pytest.mark.parametrize(
    ("fields", "cost"),
    [
        ({"cost": 1.5e-07}, "0.00000015"),
        ({"cost": 0}, "0"),
        ({"cost": 0.1, "is_byok": True, "cost_details": {"upstream_inference_cost": 2}}, "2.1"),
        ({"cost_in_usd_ticks": 1399000}, "0.0001399"),
        ({"cost": -1}, None),
        ({"cost": "free"}, None),
    ],
)
def test_a_reported_cost_is_kept(fields, cost):
    choice = {"message": {"role": "assistant", "content": "Hi"}, "finish_reason": "stop"}
    chat = get_adapter("openrouter").parse({"choices": [choice], "usage": {"prompt_tokens": 1, **fields}})
    response = get_adapter("openai").parse({"output": [], "status": "completed", "usage": fields})
    assert chat.response_metadata.get("reported_cost") == cost
    assert response.response_metadata.get("reported_cost") == cost


def test_only_the_counts_are_stored():
    reply = scripted().invoke("a")
    assert loads(dumps(reply)).usage_metadata == reply.usage_metadata == TOKENS


@pytest.mark.parametrize("rate", [-1, True, "NaN", float("inf"), "$1", None])
def test_a_price_is_an_amount(rate):
    with pytest.raises(ValueError, match="input must be a number of US dollars"):
        Price(input=rate, output=1)


def test_prices_of_another_form_are_refused():
    with pytest.raises(TypeError, match="Price"), track_usage(prices={"gpt-4o": 3}):
        pass


def test_the_list_is_loaded_on_first_use_and_opens_no_socket():
    script = """
import sys, toolcall, toolcall.testing
reply = toolcall.AIMessage("", usage_metadata={"input_tokens": 1}, response_metadata={"model_name": "gpt-4o"})
with toolcall.track_usage() as usage:
    toolcall.testing.ScriptedModel([reply]).invoke("a")
assert usage.total_tokens == 1 and "genai_prices" not in sys.modules
events = []
sys.addaudithook(lambda event, args: events.append(event))
assert usage.cost > 0 and not {"socket.connect", "socket.getaddrinfo"} & set(events)
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=120)
