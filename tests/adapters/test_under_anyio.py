"""`anyio.run` names its loop in a context variable, which toolcall's threads must not take for their own."""

import anyio
import pytest
import sniffio

from toolcall import AIMessage, tool
from toolcall.agent import create_agent
from toolcall.agent.middleware import wrap_tool_call
from toolcall.testing import PROVIDERS, FakeProvider, ScriptedModel
from toolcall.wire import connecting


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_first_calls_of_a_process(provider):
    connecting._load_async_networking.cache_clear()

    async def ask(model):
        whole = await model.ainvoke("Hi")
        return whole.text, "".join([chunk.text async for chunk in model.astream("Hi")])

    with FakeProvider(["One.", "Two."]) as fake:
        assert anyio.run(ask, fake.model(provider)) == ("One.", "Two.")


def agent_with(function, *middleware):
    model = ScriptedModel([AIMessage(tool_calls=[{"name": function.name, "args": {}}]), "Done."])
    return create_agent(model, [function], middleware=middleware)


def test_sync_tools_and_wrappers_may_start_loops_of_their_own():
    @tool
    def wait() -> str:
        """Wait."""
        anyio.run(anyio.sleep, 0)
        return "waited"

    @wrap_tool_call
    def wait_first(request, handler):
        anyio.run(anyio.sleep, 0)
        return handler(request)

    async def main():
        result = await agent_with(wait, wait_first).ainvoke({"messages": "Wait"})
        return result["messages"][2].text, sniffio.current_async_library_cvar.get()

    assert anyio.run(main) == ("waited", "asyncio")


def test_an_async_tool_of_a_sync_run_knows_which_loop_it_is_on():
    @tool
    async def library() -> str:
        """Name the library."""
        return sniffio.current_async_library()

    token = sniffio.current_async_library_cvar.set("trio")
    try:
        assert agent_with(library).invoke({"messages": "Which?"})["messages"][2].text == "asyncio"
    finally:
        sniffio.current_async_library_cvar.reset(token)
