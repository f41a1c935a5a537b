"""What a server may add to a stream: sub-agents' activity, and usage."""

import asyncio

from toolcall import AIMessage, ProviderError, track_usage
from toolcall.agent import InMemorySaver, create_agent
from toolcall.agent.middleware import PIIMiddleware, ToolErrorMiddleware
from toolcall.testing import FakeProvider, ScriptedModel

from .own_client import play, said
from .support import body, connect, events, payer, pays, user

USAGE = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100, "input_token_details": {"cache_read": 400}}


def delegating(inner, *middleware, name="clerk", call_ids=("c5",), usage=None, **settings):
    """An agent that hands a task to `inner`. Its call has the id that one of `pays(5)` has."""
    calls = [{"name": name, "args": {"task": "Pay"}, "id": call_id} for call_id in call_ids]
    model = ScriptedModel([AIMessage(tool_calls=calls, usage_metadata=usage), AIMessage("Done.", usage_metadata=usage)])
    settings.setdefault("checkpointer", InMemorySaver())
    return create_agent(model, [inner.as_tool(name=name)], middleware=middleware, **settings)


def clerk(replies, **settings):
    return payer(replies, checkpointer=None, **settings)[0]


def of_type(run, kind):
    return [event for event in run if event["type"] == kind]


def attributed(run):
    return [event["type"] for event in run if "subagentRunId" in event]


async def run_of(agent, **settings):
    return events(await connect(agent, **settings).post("", json=body(user())))


async def test_neither_is_sent_by_default():
    run = await run_of(delegating(clerk([pays(5), "Paid."]), usage=USAGE))
    assert attributed(run) == []
    assert not {"usage", "metadata"} & run[-1].keys()


def test_own_client_follows_a_subagent():
    (report,) = play(delegating(clerk([pays(5), "Paid."])), {"say": "Pay"}, stream_subagents=True, report_usage=True)
    assert attributed(report["events"]) == [
        "SUBAGENT_STARTED",
        *("TOOL_CALL_START", "TOOL_CALL_ARGS", "TOOL_CALL_END", "TOOL_CALL_RESULT"),
        *("TEXT_MESSAGE_START", "TEXT_MESSAGE_CONTENT", "TEXT_MESSAGE_END"),
        "SUBAGENT_FINISHED",
    ]
    (started,) = of_type(report["events"], "SUBAGENT_STARTED")
    assert (started["name"], started["parentToolCallId"]) == ("clerk", "c5")
    assert said(report)[2:] == [("tool", "Paid."), ("assistant", "Done.")]


def test_own_client_follows_two_levels_through_an_approval():
    middle = delegating(clerk([pays(5), "Paid."], review=True), checkpointer=None)
    turns = [{"say": "Pay"}, {"answers": [{"approved": True}]}]
    asked, approved = play(delegating(middle, name="office"), *turns, stream_subagents=True)
    outer, inner = of_type(asked["events"], "SUBAGENT_STARTED")
    assert inner["parentSubagentRunId"] == outer["subagentRunId"]
    assert inner["parentToolCallId"] == of_type(asked["events"], "TOOL_CALL_START")[1]["toolCallId"]
    assert [event["outcome"]["type"] for event in of_type(asked["events"], "SUBAGENT_FINISHED")] == ["suspended"] * 2
    assert [event.get("outcome") for event in of_type(approved["events"], "SUBAGENT_FINISHED")] == [None] * 2
    assert of_type(approved["events"], "TOOL_CALL_RESULT")[0]["content"] == "paid 5"


def test_own_client_tells_parallel_subagents_apart():
    agent = delegating(clerk(["Paid.", "Paid."]), call_ids=["a", "b"])
    (report,) = play(agent, {"say": "Pay"}, stream_subagents=True)
    assert sorted(event["parentToolCallId"] for event in of_type(report["events"], "SUBAGENT_STARTED")) == ["a", "b"]


def test_own_client_sees_a_subagent_fail_with_or_without_the_run():
    for middleware, last in ([ToolErrorMiddleware(lambda *_: "It failed.")], "RUN_FINISHED"), ([], "RUN_ERROR"):
        agent = delegating(clerk([pays(5), ValueError("A secret.")]), *middleware)
        (report,) = play(agent, {"say": "Pay"}, stream_subagents=True)
        assert (attributed(report["events"])[-1], report["events"][-1]["type"]) == ("SUBAGENT_ERROR", last)
        assert "secret" not in repr(report)


async def test_a_subagents_words_pass_its_parents_filters():
    redact = PIIMiddleware("email", apply_to_output=True, apply_to_tool_results=True)
    run = await run_of(delegating(clerk(["Ask ann@example.com"]), redact), stream_subagents=True)
    assert "TEXT_MESSAGE_CONTENT" in attributed(run)
    assert "ann@example.com" not in repr(run)


async def test_usage_has_an_entry_for_each_model_and_no_cost_if_one_is_unknown():
    with FakeProvider([AIMessage("Paid.", usage_metadata=USAGE)]) as fake:
        run = await run_of(delegating(clerk(fake.model("openai")), usage=USAGE), report_usage=True)
    outer, inner = run[-1]["usage"]
    assert (outer["inputTokens"], outer["outputTokens"], outer["cachedInputTokens"]) == (2000, 200, 800)
    assert (inner["provider"], inner["totalTokens"]) == ("openai", 1100)
    assert "metadata" not in run[-1]


async def test_a_failed_run_reports_what_it_cost_and_no_other_runs():
    charged = pays(5, usage_metadata=USAGE, response_metadata={"reported_cost": "0.0000005"})
    agents = [payer([charged, ProviderError("Down.", kind="server")])[0] for _ in range(3)]
    with track_usage() as overall:
        runs = await asyncio.gather(*[run_of(agent, report_usage=True) for agent in agents])
    for *_, last in runs:
        assert (last["type"], last["usage"][0]["totalTokens"]) == ("RUN_ERROR", 1100)
        assert last["metadata"] == {"cost": {"amount": "0.0000005", "currency": "USD"}}
    assert overall.total_tokens == 3300
