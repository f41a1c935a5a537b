"""An MCP approval reaches the provider once, since each request that carries it makes the call again."""

import asyncio
import json

import pytest

from toolcall import AIMessage, ProviderError, ToolMessage, tool
from toolcall.agent import InMemorySaver, create_agent
from toolcall.agent.middleware import ModelFallbackMiddleware, ModelRetryMiddleware, wrap_model_call
from toolcall.testing import CutStream, FakeProvider, HttpError

pytestmark = pytest.mark.filterwarnings("ignore::toolcall.errors.AdjustmentWarning")

REQUEST = {"server_label": "bank", "name": "transfer", "arguments": {"cents": 5}}
ASKS = AIMessage(tool_calls=[{"name": "mcp_approval", "args": REQUEST}])
THREAD = {"configurable": {"thread_id": "1"}}
GO = {"messages": "Pay."}


@tool
def mcp_approval(**request) -> dict:
    """Approve a call."""
    return {"approve": request}


TOOLS = [mcp_approval, {"type": "mcp", "server_label": "bank", "server_url": "https://bank.example/mcp"}]


def approvals(fake):
    items = [item for request in fake.requests for item in request.body["input"]]
    return [item["approve"] for item in items if item.get("type") == "mcp_approval_response"]


def agent_on(fake, *middleware, **options):
    return create_agent(fake.model("openai", max_retries=0), TOOLS, middleware=middleware, **options)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (HttpError(500), [True, False]),
        (HttpError(400), [True, False]),
        (CutStream(drop=True), [True, False]),
        (HttpError(429, retry_after=0), [True, True]),
    ],
)
@pytest.mark.parametrize("again", ["retry", "fallback"])
def test_middleware_sends_it_again_only_if_it_was_turned_away(again, fault, expected, is_async):
    with FakeProvider([ASKS, fault, "Done."]) as fake:
        middleware = {
            "retry": ModelRetryMiddleware(retry_on=(Exception,), initial_delay=0),
            "fallback": ModelFallbackMiddleware(fake.model("openai")),
        }
        agent = agent_on(fake, middleware[again], checkpointer=InMemorySaver())
        state = asyncio.run(agent.ainvoke(GO, THREAD)) if is_async else agent.invoke(GO, THREAD)
    assert approvals(fake) == expected
    assert [message.type for message in state["messages"]] == ["human", "ai", "tool", "ai"]


def test_a_call_on_the_side_does_not_use_it():
    @wrap_model_call
    async def guard(request, handler):
        if len(request.messages) > 1:
            await request.runtime.ask(request.model.bind_tools(TOOLS), request.messages)
        return await handler(request)

    with FakeProvider([ASKS, "It is safe.", "Done."]) as fake:
        asyncio.run(agent_on(fake, guard).ainvoke(GO))
    assert approvals(fake) == [False, True]


def test_a_wrapper_that_asks_twice_approves_once():
    @wrap_model_call
    def second_opinion(request, handler):
        response = handler(request)
        return response if response.result[0].tool_calls else handler(request)

    with FakeProvider([ASKS, "Done.", "Done."]) as fake:
        agent_on(fake, second_opinion).invoke(GO)
    assert approvals(fake) == [True, False]


@pytest.mark.parametrize("sequel", [None, {"messages": "Well?"}])
@pytest.mark.parametrize(("status", "expected"), [(500, [True, False]), (401, [True, True])])
def test_a_thread_that_carries_on_after_a_failure_knows_what_was_sent(sequel, status, expected):
    saver = InMemorySaver()
    with FakeProvider([ASKS, HttpError(status), "Done."]) as fake:
        with pytest.raises(ProviderError):
            agent_on(fake, checkpointer=saver).invoke(GO, THREAD)
        agent_on(fake, checkpointer=saver).invoke(sequel, THREAD)
    assert approvals(fake) == expected


def test_the_mark_is_stored_before_the_request_so_that_a_crash_keeps_it():
    script = iter([ASKS, "Done."])
    stored = []

    def answer(request):
        stored[:] = agent.get_state(THREAD).values["messages"]
        return next(script)

    with FakeProvider(answer) as fake:
        agent = agent_on(fake, checkpointer=InMemorySaver())
        agent.invoke(GO, THREAD)
    assert stored[-1].additional_kwargs == {"approval_sent": True}


def test_the_state_of_a_failed_run_does_not_approve_again():
    with FakeProvider([ASKS, HttpError(500), "Done."]) as fake:
        with pytest.raises(ProviderError) as caught:
            agent_on(fake).invoke(GO)
        agent_on(fake).invoke(caught.value.agent_state)
    assert approvals(fake) == [True, False]
    assert "not known whether" in fake.requests[-1].body["input"][-1]["reason"]


def approved(model):
    reply = model.invoke("Pay.")
    return ["Pay.", reply, ToolMessage(json.dumps({"approve": REQUEST}), tool_call_id=reply.tool_calls[0]["id"])]


def test_a_refusal_that_could_be_learned_from_is_raised():
    refusal = HttpError(400, "Unsupported parameter: 'temperature' is not supported with this model.")
    with FakeProvider([ASKS, refusal, refusal, "Hi."]) as fake:
        model = fake.model("openai:gpt-4.1", temperature=0.5).bind_tools(TOOLS)
        with pytest.raises(ProviderError):
            model.invoke(approved(model))
        assert model.invoke("Hi.").text == "Hi."
    assert approvals(fake) == [True]


def test_an_empty_reply_spends_it_too():
    with FakeProvider([ASKS, "Done."]) as fake:
        model = fake.model("openai").bind_tools(TOOLS)
        model.invoke([*approved(model), AIMessage(""), "Well?"])
    assert approvals(fake) == [False]


def test_another_provider_is_told_that_an_approval_is_not_the_deed():
    with FakeProvider([ASKS, "I cannot."]) as fake:
        fake.model("anthropic").invoke(approved(fake.model("openai").bind_tools(TOOLS)))
    assert "only approved" in json.dumps(fake.requests[-1].body)


def test_it_is_not_sent_once_its_run_has_been_cancelled():
    with FakeProvider([ASKS, "Hello."]) as fake:
        agent = agent_on(fake, checkpointer=InMemorySaver(), interrupt_after=["tools"])
        agent.invoke(GO, THREAD)
        agent.cancel(THREAD)
        agent.invoke({"messages": "Never mind."}, THREAD)
    assert approvals(fake) == [False]
