"""A stream that is made in a replay sends nothing once the replay has ended."""

import threading

import pytest

from toolcall import AIMessage, tool
from toolcall.agent import create_agent, get_stream_writer
from toolcall.testing import FakeProvider, recording

pytestmark = pytest.mark.filterwarnings("ignore::toolcall.testing.UnusedExchangeWarning")


async def test_an_agents_stream_that_is_first_read_afterwards(path, recorded_model):
    agent = create_agent(recorded_model)
    with recording(path):
        sync_stream = agent.stream({"messages": "Hi"})
        async_stream = agent.astream({"messages": "Hi"})
    with pytest.raises(RuntimeError, match="inside the block"):
        next(sync_stream)
    with pytest.raises(RuntimeError, match="inside the block"):
        await anext(async_stream)


def test_a_tool_that_is_still_running_when_the_block_ends(path):
    may_go_on = threading.Event()

    @tool
    def research() -> str:
        """Ask a model."""
        get_stream_writer()("started")
        may_go_on.wait(30)
        return fake.model().invoke("More").text

    with FakeProvider([AIMessage(tool_calls=[{"name": "research"}]), "Found.", "Done.", "Live."]) as fake:
        agent = create_agent(fake.model(), [research])
        may_go_on.set()
        with recording(path, "record"):
            list(agent.stream({"messages": "Hi"}, stream_mode="custom"))
        may_go_on.clear()
        with recording(path):
            stream = agent.stream({"messages": "Hi"}, stream_mode="custom")
            assert next(stream) == "started"
        may_go_on.set()
        with pytest.raises(RuntimeError, match="inside the block"):
            list(stream)
        assert len(fake.requests) == 3
