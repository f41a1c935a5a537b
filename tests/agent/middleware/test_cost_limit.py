import sys
from decimal import Decimal

import pytest

from toolcall import AIMessage, Price, answered_by, tool, track_usage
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
from toolcall.testing import ScriptedModel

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


def test_a_sub_agent_counts():
    @tool
    def delegate() -> str:
        """Ask another agent."""
        return create_agent(ScriptedModel([reply()])).invoke(QUESTION)["messages"][-1].text

    limit = CostLimitMiddleware(run_limit="0.2", prices=PRICES)
    agent = create_agent(ScriptedModel([reply("delegate")]), [delegate], middleware=[limit])
    with track_usage(prices=PRICES) as usage:
        result = agent.invoke(QUESTION)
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
