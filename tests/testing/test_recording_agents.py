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
    calls = [{"name": "ask", "args": {"word": word}} for word in ("one", "two", "three")]
    return "Done." if last["role"] == "tool" else AIMessage(tool_calls=calls)


def or_else(request, handler):
    try:
        return handler(request)
    except Exception:
        pytest.fail("Middleware caught the mismatch.")


@pytest.mark.parametrize("blocking", [True, False], ids=["sync", "async"])
def test_parallel_tools_replay_and_a_mismatch_comes_out_of_the_agent(tmp_path, blocking):
    def run(question="Go", prefix="Say"):
        @tool
        def ask(word: str) -> str:
            """Ask another model."""
            return model.invoke(f"{prefix} {word}").text

        agent = create_agent(model, [ask], middleware=[wrap_model_call(or_else), wrap_tool_call(name="tools")(or_else)])
        input = {"messages": [("user", question)]}
        state = agent.invoke(input) if blocking else asyncio.run(agent.ainvoke(input))
        return [message.text for message in state["messages"][2:]]

    path = tmp_path / "agent.json"
    with FakeProvider(answer) as fake:
        model = fake.model("openai-chat")
        for mode in ("record", "replay"):
            with recording(path, mode):
                assert run() == ["SAY ONE", "SAY TWO", "SAY THREE", "Done."]
        for change in ({"question": "Changed"}, {"prefix": "Changed"}):
            with pytest.raises(FixtureMismatchError, match='[+] "Changed'), recording(path):
                run(**change)
        assert len(fake.requests) == 5
