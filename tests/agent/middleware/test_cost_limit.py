import pickle
import sys
from decimal import Decimal

import pytest

from toolcall import AIMessage, BaseChatModel, Price, answered_by, tool, track_usage
from toolcall.agent import InMemorySaver, SqliteSaver, create_agent
from toolcall.agent.middleware import (
    AgentMiddleware,
    CostLimitExceededError,
    CostLimitMiddleware,
    ModelFallbackMiddleware,
    ModelRetryMiddleware,
    SummarizationMiddleware,
    UnknownPriceError,
)
from toolcall.testing import PROVIDERS, FakeProvider, ScriptedModel

TOKENS = {"input_tokens": 100_000, "output_tokens": 0, "total_tokens": 100_000}
PRICES = {"ScriptedModel": Price(input=1, output=1)}  # Ten cents a reply.
QUESTION = {"messages": ["Pay"]}
CONFIG = {"configurable": {"thread_id": "1"}}


def reply(calls=None, usage=TOKENS):
    tool_calls = [{"name": calls, "args": {}, "id": "call"}] if calls else []
    return AIMessage("Done", tool_calls=tool_calls, usage_metadata=usage)


@tool
def look() -> str:
    """Look something up."""
    return "found"


@pytest.mark.parametrize("how", ["invoke", "ainvoke", "stream", "astream"])
async def test_a_run_stops_at_exactly_its_limit(how):
    limit = CostLimitMiddleware(run_limit=0.8, prices=PRICES, exit_behavior="error")
    agent = create_agent(ScriptedModel([reply("look")] * 9), [look], middleware=[limit])
    with track_usage(prices=PRICES) as usage, pytest.raises(CostLimitExceededError) as raised:
        if how == "ainvoke":
            await agent.ainvoke(QUESTION)
        elif how == "astream":
            assert [item async for item in agent.astream(QUESTION, stream_mode="messages")]
        elif how == "stream":
            list(agent.stream(QUESTION, stream_mode="messages"))
        else:
            agent.invoke(QUESTION)
    assert raised.value.run_count == usage.cost == Decimal("0.8")


def test_a_threads_spending_outlasts_its_agent(tmp_path):
    texts = []
    for _ in range(3):
        limit = CostLimitMiddleware(thread_limit="0.15", run_limit="0.1", prices=PRICES)
        saver = SqliteSaver(tmp_path / "threads.db")
        agent = create_agent(ScriptedModel([reply()]), middleware=[limit], checkpointer=saver)
        texts.append(agent.invoke(QUESTION, CONFIG)["messages"][-1].text)
        saver.close()
    assert texts == ["Done", "Done", "Cost limit reached: thread limit ($0.2/$0.15)."]


@pytest.mark.parametrize("streams", [False, True])
async def test_a_hook_and_the_limit_know_that_a_fallback_answered(streams):
    seen = []

    class Log(AgentMiddleware):
        def on_usage(self, usage, runtime):
            seen.append(answered_by(usage))

    fallback = ScriptedModel([AIMessage("Done", usage_metadata=TOKENS, response_metadata={"model_name": "spare"})])
    limit = CostLimitMiddleware(run_limit=1, prices={"spare": Price(input=1, output=1)})
    agent = create_agent(ScriptedModel([RuntimeError]), middleware=[limit, Log(), ModelFallbackMiddleware(fallback)])
    if streams:
        assert [item async for item in agent.astream(QUESTION, stream_mode="messages")]
    else:
        agent.invoke(QUESTION)
    assert seen == ["spare"]


def named(name, usage=TOKENS, **metadata):
    answer = AIMessage("Done", usage_metadata=usage, response_metadata={"model_name": name, **metadata})
    return ScriptedModel([answer])


class Keep(AgentMiddleware):
    def __init__(self):
        self.seen = []

    def on_usage(self, usage, runtime):
        self.seen.append(usage)


def spent(model, *middleware, prices=PRICES, mode="updates"):
    """What the limit has counted after one input."""
    limit = CostLimitMiddleware(thread_limit="0.000001", prices=prices, exit_behavior="error")
    agent = create_agent(model, middleware=[*middleware, limit], checkpointer=InMemorySaver())
    list(agent.stream(QUESTION, CONFIG, stream_mode=mode))
    with pytest.raises(CostLimitExceededError) as raised:
        agent.invoke(QUESTION, CONFIG)
    return raised.value.thread_count


@pytest.mark.parametrize("mode", ["updates", "messages"])
def test_calls_with_equal_counts_are_not_confused(mode):
    class Moderate(AgentMiddleware):
        def on_usage(self, usage, runtime):
            named("free").invoke("Is this polite?")

        def filter_stream(self, chunk, held, runtime):
            named("free").invoke("Is this polite?")

    keep = Keep()
    prices = {"dear": Price(input=100, output=100), "free": Price(input=0, output=0)}
    assert spent(named("dear"), Moderate(), keep, prices=prices, mode=mode) == 10
    assert [answered_by(usage) for usage in keep.seen] == ["dear"]


def test_a_hooks_usage_is_stored_as_plain_counts(tmp_path):
    class Note(Keep):
        def on_usage(self, usage, runtime):
            self.seen.append(runtime.notes(self).get("last"))
            runtime.notes(self)["last"] = usage
            assert type(pickle.loads(pickle.dumps(usage))) is dict

    note = Note()
    for _ in range(2):
        saver = SqliteSaver(tmp_path / "threads.db")
        create_agent(named("any"), middleware=[note], checkpointer=saver).invoke(QUESTION, CONFIG)
        saver.close()
    assert note.seen == [None, TOKENS]


def test_a_model_that_only_asks_others_costs_what_they_do():
    class Panel(BaseChatModel):
        def _generate(self, messages, **options):
            return AIMessage(" ".join(named("ScriptedModel").invoke(messages).text for _ in range(3)))

    keep = Keep()
    assert spent(Panel(), keep) == Decimal("0.3")
    assert keep.seen == []


def test_a_model_that_rebuilds_its_reply_is_priced():
    class Rebuilding(ScriptedModel):
        def invoke(self, *args, **options):
            return super().invoke(*args, **options).model_copy()

    assert spent(Rebuilding([reply()]), prices={"Rebuilding": PRICES["ScriptedModel"]}) == Decimal("0.1")


def test_a_reported_cost_needs_no_counts():
    assert spent(named("any", None, reported_cost="0.25")) == Decimal("0.25")


def test_a_summary_with_no_usage_is_not_free():
    summaries = SummarizationMiddleware(named("writer", None), trigger=("messages", 2), keep=("messages", 1))
    agent = create_agent(ScriptedModel(), middleware=[CostLimitMiddleware(run_limit=1), summaries])
    with pytest.raises(UnknownPriceError, match="writer, which reported no usage"):
        agent.invoke({"messages": ["One", "Two"]})


@pytest.mark.parametrize("mode", ["updates", "messages"])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_limit_and_a_block_agree_on_every_wire(provider, mode):
    keep = Keep()
    cached = {**TOKENS, "input_token_details": {"cache_read": 60_000}}
    with FakeProvider([reply(usage=cached)]) as fake, track_usage() as usage:
        assert spent(fake.model(provider), keep, mode=mode) == usage.cost > 0
    assert [answered_by(each) for each in keep.seen] == list(usage.by_model)


@pytest.mark.parametrize("tool_is_async", [False, True])
@pytest.mark.parametrize("run_is_async", [False, True])
async def test_a_sub_agent_counts(run_is_async, tool_is_async):
    helper = create_agent(ScriptedModel([reply()]))

    def ask() -> str:
        """Ask another agent."""
        return helper.invoke(QUESTION)["messages"][-1].text

    async def ask_async() -> str:
        """Ask another agent."""
        return (await helper.ainvoke(QUESTION))["messages"][-1].text

    delegate = tool("delegate")(ask_async if tool_is_async else ask)
    limit = CostLimitMiddleware(run_limit="0.2", prices=PRICES)
    agent = create_agent(ScriptedModel([reply("delegate")]), [delegate], middleware=[limit])
    with track_usage(prices=PRICES) as usage:
        result = await agent.ainvoke(QUESTION) if run_is_async else agent.invoke(QUESTION)
    assert result["messages"][-1].text == "Cost limit reached: run limit ($0.2/$0.2)."
    assert usage.cost == Decimal("0.2")


def test_a_summary_counts():
    summaries = SummarizationMiddleware(ScriptedModel([reply()]), trigger=("messages", 3), keep=("messages", 1))
    limit = CostLimitMiddleware(thread_limit="0.2", prices=PRICES)
    agent = create_agent(ScriptedModel([reply()] * 2), middleware=[limit, summaries], checkpointer=InMemorySaver())
    with track_usage(prices=PRICES) as usage:
        results = [agent.invoke(QUESTION, CONFIG) for _ in range(2)]
    assert results[-1]["messages"][-1].text == "Done"
    assert usage.cost == Decimal("0.3")
    summaries_off = create_agent(ScriptedModel(), middleware=[limit], checkpointer=agent.checkpointer)
    assert "($0.3/$0.2)" in summaries_off.invoke(QUESTION, CONFIG)["messages"][-1].text


@pytest.mark.parametrize(
    ("usage", "has_extra", "message"),
    [(TOKENS, True, "no price for ScriptedModel"), (None, True, "no usage"), (TOKENS, False, "'cost' extra")],
)
def test_an_unknown_price_stops_the_run_with_no_retry_and_no_tool(usage, has_extra, message, monkeypatch):
    paid = []

    @tool
    def pay() -> None:
        """Pay."""
        paid.append(True)

    if not has_extra:
        monkeypatch.setitem(sys.modules, "genai_prices", None)
    model = ScriptedModel([reply("pay", usage)] * 3)
    agent = create_agent(model, [pay], middleware=[ModelRetryMiddleware(), CostLimitMiddleware(run_limit=1)])
    with pytest.raises(UnknownPriceError, match=message):
        agent.invoke(QUESTION)
    assert len(model.requests) == 1
    assert paid == []


@pytest.mark.parametrize("settings", [{}, {"run_limit": -1}, {"thread_limit": float("nan")}, {"run_limit": True}])
def test_a_limit_is_an_amount(settings):
    with pytest.raises(ValueError, match="_limit"):
        CostLimitMiddleware(**settings)
