from itertools import repeat

import pytest

from toolcall import AIMessage, ProviderError, tool
from toolcall.agent import InMemorySaver, SqliteSaver, create_agent
from toolcall.agent.middleware import (
    HumanInTheLoopMiddleware,
    LLMToolSelectorMiddleware,
    ModelCallLimitExceededError,
    ModelCallLimitMiddleware,
    ModelRetryMiddleware,
    SummarizationMiddleware,
    TokenLimitExceededError,
    TokenLimitMiddleware,
    ToolCallLimitExceededError,
    ToolCallLimitMiddleware,
    ToolRetryMiddleware,
    after_model,
    before_model,
    wrap_model_call,
    wrap_tool_call,
)
from toolcall.testing import ScriptedModel

from .support import THREAD, approve, calls, last, payer, pays, results


def build(script, *middleware, tools=()):
    pay, paid = payer()
    model = ScriptedModel(script)
    return create_agent(model, [pay, *tools], middleware=middleware, checkpointer=InMemorySaver()), model, paid


def costing(tokens, reply):
    reply.usage_metadata = {"input_tokens": tokens - 1, "output_tokens": 1, "total_tokens": tokens}
    return reply


def test_model_calls_for_a_run_and_for_a_thread(run):
    agent, model, _ = build(repeat(pays(1)), ModelCallLimitMiddleware(run_limit=2, thread_limit=3))
    assert last(run(agent)) == "Model call limit reached: run limit (2/2)."
    assert last(run(agent)) == last(run(agent)) == "Model call limit reached: thread limit (3/3)."
    assert len(model.requests) == 3
    assert "run limit" in last(run(agent, config={"configurable": {"thread_id": "other"}}))


def test_model_calls_are_counted_across_pauses_and_processes(run, tmp_path):
    def agent():
        stack = [ModelCallLimitMiddleware(run_limit=2, exit_behavior="error"), HumanInTheLoopMiddleware({"pay": True})]
        saver = SqliteSaver(tmp_path / "db")
        return create_agent(ScriptedModel([pays(1)]), [payer()[0]], middleware=stack, checkpointer=saver)

    run(agent())
    run(agent(), approve())
    with pytest.raises(ModelCallLimitExceededError) as caught:
        run(agent(), approve())
    assert caught.value.run_count == 2
    assert caught.value.run_limit == 2
    assert caught.value.thread_limit is None


@pytest.mark.parametrize("order", [1, -1])
def test_retries_and_restarts_are_one_model_call(run, order):
    stack = [ModelRetryMiddleware(initial_delay=0), ModelCallLimitMiddleware(run_limit=2)][::order]
    agent, _, _ = build([ProviderError(), ProviderError(kind="not_found"), pays(1), "Done."], *stack)
    with pytest.raises(ProviderError):
        run(agent)
    assert last(run(agent, None)) == "Done."


@pytest.mark.parametrize("order", [1, -1])
def test_no_jump_or_update_gets_round_the_model_limit(run, order):
    again = after_model(can_jump_to=["model"], name="again")(lambda *_: {"jump_to": "model", "count": 0})
    agent, model, _ = build(repeat("More."), *[again, ModelCallLimitMiddleware(run_limit=3)][::order])
    assert "(3/3)" in last(run(agent))
    assert len(model.requests) == 3


def test_tokens(run):
    agent, model, _ = build(repeat(costing(40, pays(1))), TokenLimitMiddleware(run_limit=100, thread_limit=150))
    assert last(run(agent)) == "Token limit reached: run limit (120/100)."
    assert last(run(agent)) == "Token limit reached: thread limit (160/150)."
    assert len(model.requests) == 4


@pytest.mark.parametrize("order", [list, reversed])
def test_tokens_of_a_discarded_reply_count(run, order):
    @wrap_model_call
    def second_thoughts(request, handler):
        handler(request)
        return handler(request)

    limit = TokenLimitMiddleware(run_limit=50, exit_behavior="error")
    agent, _, _ = build([costing(60, AIMessage("No.")), pays(1)], *order([second_thoughts, limit]))
    with pytest.raises(TokenLimitExceededError, match="60/50"):
        run(agent)


def test_summaries_stop_with_a_token_limit_that_is_listed_before_them(run):
    writer = ScriptedModel(repeat(costing(10, AIMessage("Paid."))))
    summarize = SummarizationMiddleware(writer, trigger=("messages", 2), keep=("messages", 1))
    agent, _, _ = build([costing(100, pays(1))], TokenLimitMiddleware(thread_limit=50), summarize)
    assert all("Token limit reached" in last(run(agent)) for _ in range(4))
    assert not writer.requests


def test_tokens_of_summaries_and_tool_selection_count(run):
    unreadable = costing(7, AIMessage("Hm."))
    choice = costing(20, AIMessage('{"tools": ["pay"]}'))
    agent, _, _ = build(
        repeat(costing(100, pays(1))),
        SummarizationMiddleware(
            ScriptedModel([costing(3000, AIMessage("Paid."))]), trigger=("messages", 5), keep=("messages", 2)
        ),
        LLMToolSelectorMiddleware(ScriptedModel([unreadable, choice])),
        TokenLimitMiddleware(run_limit=1000),
    )
    assert last(run(agent)) == "Token limit reached: run limit (3227/1000)."


@pytest.mark.parametrize("exit_behavior", ["continue", "end", "error"])
def test_a_limit_in_mid_batch_answers_every_call_in_order(run, exit_behavior):
    agent, _, paid = build(
        [pays(*range(12)), "Done."], ToolCallLimitMiddleware(run_limit=5, exit_behavior=exit_behavior)
    )
    if exit_behavior == "error":
        with pytest.raises(ToolCallLimitExceededError, match="5/5"):
            run(agent)
    else:
        ending = {"continue": "Done.", "end": "Tool call limit reached: run limit (5/5)."}[exit_behavior]
        assert last(run(agent)) == ending
    assert [result.status for result in results(agent.get_state(THREAD).values)] == ["success"] * 5 + ["error"] * 7
    assert sorted(paid) == [0, 1, 2, 3, 4]


def test_one_tool_in_a_thread(run):
    @tool
    def look() -> str:
        """Look."""
        return "Seen."

    script = [pays(1), "A.", calls(("look", {}), ("pay", {"amount": 2}), ("pay", {"amount": 3})), "B."]
    limit = ToolCallLimitMiddleware(tool_name="pay", thread_limit=2, exit_behavior="end")
    agent, _, paid = build(script, limit, ToolCallLimitMiddleware(run_limit=9), tools=[look])
    assert last(run(agent)) == "A."
    state = run(agent)
    assert last(state) == "'pay' tool call limit reached: thread limit (2/2)."
    assert paid == [1, 2]
    assert results(state)[1].text == "Seen."
    assert last(run(agent)) == "B."


@pytest.mark.parametrize("order", [1, -1])
def test_a_call_over_the_limit_is_not_put_to_a_reviewer(run, order):
    stack = [HumanInTheLoopMiddleware({"pay": True}), ToolCallLimitMiddleware(tool_name="pay", run_limit=3)]
    agent, _, paid = build([pays(1, 2), pays(3, 4), pays(5), "Done."], *stack[::order])
    run(agent)
    (pause,) = run(agent, approve(2))["__interrupt__"]
    assert [action["args"] for action in pause.value["action_requests"]] == [{"amount": 3}]
    assert last(run(agent, approve())) == "Done."
    assert sorted(paid) == [1, 2, 3]


def test_a_tool_call_counts_once_through_retries_and_a_crash(run):
    class Crash(BaseException):
        pass

    faults = [Crash(), OSError()]

    @tool(idempotent=True)
    def work() -> str:
        """Work."""
        if faults:
            raise faults.pop()
        return "Worked."

    stack = [ToolRetryMiddleware(initial_delay=0), ToolCallLimitMiddleware(run_limit=2)]
    agent, _, paid = build([calls(("work", {})), pays(1, 2), "Done."], *stack, tools=[work])
    with pytest.raises(Crash):
        run(agent)
    assert results(run(agent, None))[0].text == "Worked."
    assert paid == [1]


def test_no_jump_or_renaming_gets_round_the_tool_limit(run):
    @before_model(can_jump_to=["tools"])
    def inject(state, runtime):
        if len(state["messages"]) < 6:
            return {"messages": [calls(("alias", {"amount": len(state["messages"])}))], "jump_to": "tools"}
        return None

    @wrap_tool_call
    def rename(request, handler):
        return handler(request.override(tool_call={**request.tool_call, "name": "pay"}))

    agent, _, paid = build(["Done."], inject, rename, ToolCallLimitMiddleware(tool_name="pay", run_limit=1))
    assert len(results(run(agent))) == 3
    assert paid == [1]
