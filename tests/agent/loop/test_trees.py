"""A sub-agent is part of its parent's run: for middleware, limits, usage and streams."""

import pytest

from toolcall import ToolMessage, tool
from toolcall.agent import ToolRuntime, create_agent
from toolcall.agent.middleware import (
    AgentMiddleware,
    ModelCallLimitMiddleware,
    TokenLimitMiddleware,
    ToolCallLimitMiddleware,
    wrap_tool_call,
)

from ..driving import both_streams, streamed
from ..kit import CONFIG, GO, Bank, Plan, approve, build, call, delegate, gate, subagent

OTHER_THREAD = {"configurable": {"thread_id": "other"}}


class Metered(Plan):
    """Reports the same number of tokens for each reply."""

    def __init__(self, tokens, *replies):
        super().__init__(*replies)
        self.tokens = tokens

    def _generate(self, messages, **options):
        reply = super()._generate(messages, **options)
        reply.usage_metadata = {"input_tokens": self.tokens, "output_tokens": 0, "total_tokens": self.tokens}
        return reply


class Meter(AgentMiddleware):
    def __init__(self, covers_subagents=False):
        self.covers_subagents = covers_subagents
        self.totals = []

    def on_usage(self, usage, runtime):
        self.totals.append(usage["total_tokens"])


@pytest.mark.parametrize(("covers", "expected"), [(False, ["inner"]), (True, ["inner", "pay"])])
def test_a_middleware_runs_in_a_subagent_only_if_it_covers_them(invoke, covers, expected):
    seen = []

    @wrap_tool_call
    def watch(request, handler):
        seen.append(request.tool_call["name"])
        return handler(request)

    watch.covers_subagents = covers
    invoke(build([subagent(Bank().tools, [call("a")]).as_tool()], [delegate()], middleware=[watch]), GO)
    assert seen == expected


# Usage and limits


@pytest.mark.parametrize("covers", [False, True])
@pytest.mark.parametrize("is_shared", [False, True], ids=["parent's", "shared"])
def test_a_usage_hook_hears_once_of_each_reply_in_the_tree(invoke, covers, is_shared):
    meter = Meter(covers)
    inner = create_agent(Metered(300), name="inner", middleware=[meter] if is_shared else [])
    middle = create_agent(Metered(20, [delegate()]), [inner.as_tool()], name="middle")
    invoke(create_agent(Metered(1, [delegate("middle")]), [middle.as_tool()], middleware=[meter]), GO)
    assert meter.totals == [1, 20, 300, 20, 1]


def test_a_resume_does_not_count_a_subagents_reply_again(invoke):
    meter = Meter()
    inner = create_agent(Metered(20, [call("a")]), Bank().tools, name="inner")
    agent = build([inner.as_tool()], [delegate()], middleware=[meter, gate()])
    invoke(agent, approve(invoke(agent, GO)))
    assert meter.totals == [20, 20]


def test_a_token_limit_stops_a_subagent_and_then_its_parent(invoke):
    bank = Bank()
    inner = create_agent(Metered(60, [call("a", 1)], [call("b", 2)], [call("c", 3)]), bank.tools, name="inner")
    state = invoke(build([inner.as_tool()], [delegate()], middleware=[TokenLimitMiddleware(run_limit=100)]), GO)
    assert bank.paid == [1, 2]
    assert state["messages"][-1].text == "Token limit reached: run limit (120/100)."


def test_a_model_call_limit_counts_the_whole_tree(invoke):
    bank = Bank()
    inner = subagent(bank.tools, [call("a", 1)], [call("b", 2)], [call("c", 3)])
    invoke(build([inner.as_tool()], [delegate()], middleware=[ModelCallLimitMiddleware(run_limit=3)]), GO)
    assert bank.paid == [1, 2]


def test_a_tool_call_limit_is_shared_by_agents_whose_calls_have_the_same_ids(invoke):
    bank = Bank()
    inner = subagent(bank.tools, [call("a")])
    limit = ToolCallLimitMiddleware(tool_name="pay", run_limit=2)
    invoke(build([inner.as_tool()], [delegate(id=id) for id in "wxyz"], middleware=[limit]), GO)
    assert bank.paid == [1, 1]


@pytest.mark.parametrize(("outer_limit", "inner_limit"), [(1, 2), (2, 1)])
def test_a_parents_limit_and_a_subagents_of_the_same_name_both_hold(invoke, outer_limit, inner_limit):
    bank = Bank()
    outer, own = (ToolCallLimitMiddleware(tool_name="pay", run_limit=limit) for limit in (outer_limit, inner_limit))
    inner = subagent(bank.tools, [call("a", 1), call("b", 2)], middleware=[own])
    invoke(build([inner.as_tool()], [delegate()], middleware=[outer]), GO)
    assert bank.paid == [1]


def test_a_subagents_thread_limit_lasts_for_the_thread(invoke):
    bank = Bank()
    inner = subagent(bank.tools, [call("a")], middleware=[ToolCallLimitMiddleware(thread_limit=1)])
    agent = build([inner.as_tool()], [delegate()], [], [delegate(id="p")])
    invoke(agent, GO)
    state = invoke(agent, GO)
    assert sum(isinstance(message, ToolMessage) for message in state["messages"]) == 2
    assert bank.paid == [1]
    invoke(agent, GO, OTHER_THREAD)
    assert bank.paid == [1, 1]


def test_its_run_limit_starts_afresh_with_each_task(invoke):
    bank = Bank()
    inner = subagent(bank.tools, [call("a")], middleware=[ToolCallLimitMiddleware(run_limit=1)])
    invoke(build([inner.as_tool()], [delegate()], [delegate(id="p")]), GO)
    assert bank.paid == [1, 1]


def test_each_subagent_has_its_own_thread_limit(invoke):
    bank = Bank()
    limit = [ToolCallLimitMiddleware(thread_limit=1)]
    tools = [subagent(bank.tools, [call("a")], name=name, middleware=limit).as_tool() for name in ("east", "west")]
    invoke(build(tools, [delegate("east", "e")], [delegate("west", "w")]), GO)
    assert bank.paid == [1, 1]


# Streams


@tool
def report(amount: int, runtime: ToolRuntime) -> str:
    """Write to the stream."""
    runtime.stream_writer(amount)
    return "reported"


def reporting_tree():
    inner = subagent([report], [call("c", 3, "report")])
    middle = subagent([report, inner.as_tool()], [call("b", 2, "report")], [delegate(id="i")], name="middle")
    return build([report, middle.as_tool()], [call("a", 1, "report")], [delegate("middle", "m")])


@both_streams
def test_subgraphs_labels_each_item_with_the_calls_that_it_is_inside(way):
    items = streamed(reporting_tree(), way, "custom", GO, CONFIG, subgraphs=True)
    assert items == [((), 1), (("middle:m",), 2), (("middle:m", "inner:i"), 3)]


@both_streams
def test_the_mode_comes_after_the_namespace(way):
    items = streamed(reporting_tree(), way, ["custom"], GO, CONFIG, subgraphs=True)
    assert items[1] == (("middle:m",), "custom", 2)


@both_streams
def test_without_subgraphs_only_the_outermost_run_is_streamed(way):
    assert streamed(reporting_tree(), way, "custom", GO, CONFIG) == [1]


@both_streams
@pytest.mark.parametrize("mode", ["updates", "values", "messages", "tools"])
def test_every_mode_has_the_whole_tree(way, mode):
    items = streamed(reporting_tree(), way, mode, GO, CONFIG, subgraphs=True)
    assert {len(namespace) for namespace, _ in items} == {0, 1, 2}


@both_streams
def test_a_subagents_question_is_streamed_once_as_the_outermost_runs(way):
    agent = build([subagent(Bank().tools, [call("a")]).as_tool()], [delegate()], middleware=[gate()])
    items = streamed(agent, way, "updates", GO, CONFIG, subgraphs=True)
    assert [namespace for namespace, update in items if "__interrupt__" in update] == [()]
