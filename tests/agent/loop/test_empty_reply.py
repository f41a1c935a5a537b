"""A reply that hits the token limit before it says anything is no answer."""

import pytest

from toolcall import AIMessage, HumanMessage
from toolcall.agent import EmptyReplyError, InMemoryCache, InMemorySaver, create_agent
from toolcall.agent.middleware import after_model, wrap_model_call
from toolcall.testing import FakeProvider, ScriptedModel

from ..driving import THREAD, add, calls, every_way, run, texts

EMPTY = AIMessage("", finish_reason="length")
ONLY_REASONING = AIMessage([{"type": "reasoning", "reasoning": "First, consider"}], finish_reason="length")
BLANK = AIMessage("\n\n", finish_reason="length")


@after_model
def watch(state, runtime):
    return None


@every_way
@pytest.mark.parametrize("middleware", [[], [watch]])
@pytest.mark.parametrize("reply", [EMPTY, ONLY_REASONING, BLANK])
def test_it_ends_the_run_with_an_error(way, reply, middleware):
    agent = create_agent(ScriptedModel([calls("add", a=1, b=2), reply]), [add], middleware=middleware)
    with pytest.raises(EmptyReplyError, match="max_tokens") as raised:
        run(agent, way)
    assert texts(raised.value.agent_state)[-1] == "3"


@pytest.mark.parametrize("provider", ["openai", "openai-chat", "anthropic", "gemini"])
def test_it_is_recognized_on_the_wire(provider):
    with FakeProvider([EMPTY]) as fake, pytest.raises(EmptyReplyError):
        run(create_agent(fake.model(provider)), "invoke")


@pytest.mark.parametrize("cached", [False, True])
def test_the_thread_carries_on_by_asking_again(cached):
    cache = InMemoryCache() if cached else None
    agent = create_agent(ScriptedModel([EMPTY, "Hello."]), checkpointer=InMemorySaver(), cache=cache)
    with pytest.raises(EmptyReplyError):
        agent.invoke({"messages": "Hi"}, THREAD)
    assert texts(agent.invoke(None, THREAD)) == ["Hi", "Hello."]


def test_a_sub_agent_does_not_return_it_as_its_result():
    clerk = create_agent(ScriptedModel([EMPTY]), name="clerk")
    agent = create_agent(ScriptedModel([calls("clerk", task="Count."), "Done."]), [clerk.as_tool()])
    with pytest.raises(EmptyReplyError):
        run(agent, "invoke")


@pytest.mark.parametrize(
    "reply",
    [
        AIMessage("Half a", finish_reason="length"),
        AIMessage("", finish_reason="stop"),
        AIMessage([{"type": "image", "base64": "aGk=", "mime_type": "image/png"}], finish_reason="length"),
    ],
)
def test_other_replies_end_the_run(reply):
    state = run(create_agent(ScriptedModel([reply])), "invoke")
    assert state["messages"][-1].content == reply.content


@wrap_model_call
def ask_again(request, handler):
    response = handler(request)
    if response.result[0].finish_reason == "length":
        return handler(request)
    return response


@after_model(can_jump_to=["model"])
def ask_for_less(state, runtime):
    if state["messages"][-1].finish_reason == "length":
        return {"messages": [HumanMessage("Be brief.")], "jump_to": "model"}
    return None


@pytest.mark.parametrize("middleware", [ask_again, ask_for_less])
def test_middleware_may_deal_with_it_first(middleware):
    agent = create_agent(ScriptedModel([EMPTY, "Hello."]), middleware=[middleware])
    assert texts(run(agent, "invoke"))[-1] == "Hello."
