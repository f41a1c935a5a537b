"""An agent whose parallel tools call a model themselves, recorded from FakeProvider."""

import asyncio

import pytest

from toolcall import AIMessage, tool
from toolcall.agent import create_agent
from toolcall.agent.middleware import wrap_model_call, wrap_tool_call
from toolcall.testing import FakeProvider, FixtureMismatchError, recording


def answer(request):
    last = request.body["messages"][-1]
    if "tools" not in request.body:
        return last["content"].upper()
    if last["role"] == "tool":
        return "Done."
    calls = [{"name": "ask", "args": {"word": word}} for word in ("one", "two", "three")]
    return AIMessage(tool_calls=calls)


def fail_on_any_exception(request, handler):
    try:
        return handler(request)
    except Exception:
        pytest.fail("Middleware caught the mismatch.")


@pytest.mark.parametrize("blocking", [True, False], ids=["sync", "async"])
def test_parallel_tools_replay_and_a_mismatch_comes_out_of_the_agent(path, blocking):
    def run(question="Go", prefix="Say"):
        @tool
        def ask(word: str) -> str:
            """Ask another model."""
            return model.invoke(f"{prefix} {word}").text

        middleware = [wrap_model_call(fail_on_any_exception), wrap_tool_call(name="tools")(fail_on_any_exception)]
        agent = create_agent(model, [ask], middleware=middleware)
        input = {"messages": [("user", question)]}
        state = agent.invoke(input) if blocking else asyncio.run(agent.ainvoke(input))
        return [message.text for message in state["messages"][2:]]

    with FakeProvider(answer) as fake:
        model = fake.model("openai-chat")
        for mode in ("record", "replay"):
            with recording(path, mode):
                assert run() == ["SAY ONE", "SAY TWO", "SAY THREE", "Done."]
        for change in ({"question": "Changed"}, {"prefix": "Changed"}):
            with pytest.raises(FixtureMismatchError, match='[+] "Changed'), recording(path):
                run(**change)
        assert len(fake.requests) == 5
