"""MCP tools against the reference time server from PyPI, and against the SDK's own server over HTTP."""

import asyncio
import base64
import json
import socket
import sys
import threading
from contextlib import contextmanager

import pytest
import uvicorn
from mcp.server.mcpserver import Image, MCPServer
from starlette.responses import Response

from toolcall import AIMessage
from toolcall.agent import InMemorySaver, create_agent
from toolcall.mcp import MCPTools
from toolcall.testing import PROVIDERS, FakeProvider

KEY = {"Authorization": "Bearer dummy"}


def calling(name, **args):
    return AIMessage(tool_calls=[{"name": name, "args": args}])


@pytest.fixture(scope="module")
def time_tools():
    command = [sys.executable, "-m", "mcp_server_time", "--local-timezone", "UTC"]
    with MCPTools(command, prefix="time", startup_timeout=120) as tools:
        yield tools


@pytest.mark.parametrize("mode", ["sync", "async"])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_an_agent_uses_the_reference_time_server(provider, mode, time_tools):
    assert {t.name: t.idempotent for t in time_tools} == {"time_get_current_time": True, "time_convert_time": True}
    replies = [
        calling("time_get_current_time", timezone="Mars/Olympus"),
        calling("time_convert_time", source_timezone="Asia/Tokyo", time="16:30", target_timezone="Asia/Kolkata"),
        "It is 13:00.",
    ]
    with FakeProvider(replies) as fake:
        agent = create_agent(fake.model(provider), time_tools)
        ask = {"messages": "16:30 in Tokyo, in Kolkata?"}
        state = agent.invoke(ask) if mode == "sync" else asyncio.run(agent.ainvoke(ask))
        messages = state["messages"]
    assert messages[2].status == "error"
    assert "Mars/Olympus" in messages[2].text
    assert json.loads(messages[4].text)["time_difference"] == "-3.5h"
    assert "source_timezone" in json.dumps(fake.requests[0].body)
    assert "T13:00:00+05:30" in json.dumps(fake.requests[2].body)
    assert [request.violations for request in fake.requests] == [[]] * 3


@contextmanager
def serving(faults):
    """The SDK's server behind a gateway, which checks a key and has the next of `faults` on each request."""
    server = MCPServer("test", log_level="CRITICAL")

    @server.tool()
    def add(a: int, b: int) -> dict[str, int]:
        return {"sum": a + b}

    @server.tool()
    def picture(size: int) -> Image:
        return Image(data=b"x" * size, format="png")

    app = server.streamable_http_app()

    def next_fault(scope):
        if scope["type"] == "http" and (b"authorization", b"Bearer dummy") not in scope["headers"]:
            return 401
        if faults:
            return faults.pop(0)
        return None

    async def gateway(scope, receive, send):
        match next_fault(scope):
            case None:
                await app(scope, receive, send)
            case "hang":
                while (await receive())["type"] != "http.disconnect":
                    pass
            case "drop":
                headers = [(b"content-type", b"application/json"), (b"content-length", b"99")]
                await send({"type": "http.response.start", "status": 200, "headers": headers})
            case status:
                await Response(status_code=status)(scope, receive, send)

    web = uvicorn.Server(uvicorn.Config(gateway, log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=web.run, args=([listener],), daemon=True)
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            web.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def web():
    faults = []
    with serving(faults) as url:
        yield url, faults


def add_up(tool):
    return tool.invoke({"type": "tool_call", "name": "add", "args": {"a": 1, "b": 2}, "id": "c1"})


@pytest.mark.parametrize("older", [False, True])
async def test_http_gives_structured_content_and_large_images(web, older):
    url, faults = web
    faults += [400] * older  # As a server that predates `server/discover` does, so a session is used.
    async with MCPTools(url, headers=KEY) as (add, picture):
        assert add_up(add).artifact == {"structured_content": {"sum": 3}}
        [image] = await picture.ainvoke({"size": 2**21})
    assert base64.b64decode(image["base64"]) == b"x" * 2**21


@pytest.mark.filterwarnings("ignore::toolcall.errors.AdjustmentWarning")
@pytest.mark.parametrize("provider", PROVIDERS)
def test_an_image_result_is_stored_and_accepted_on_every_wire(web, provider):
    config = {"configurable": {"thread_id": "1"}}
    with MCPTools(web[0], headers=KEY) as tools, FakeProvider([calling("picture", size=9), "Seen."]) as fake:
        agent = create_agent(fake.model(provider), tools, checkpointer=InMemorySaver())
        agent.invoke({"messages": "Look"}, config)
    messages = agent.get_state(config).values["messages"]
    assert messages[2].content == [{"type": "image", "base64": "eHh4eHh4eHh4", "mime_type": "image/png"}]
    assert messages[3].text == "Seen."
    assert fake.requests[1].violations == []


@pytest.mark.parametrize("fault", ["hang", "drop", 504])
def test_a_failed_request_is_in_doubt_and_the_next_one_works(web, fault):
    url, faults = web
    with MCPTools(url, headers=KEY, timeout=1 if fault == "hang" else 60) as (add, _):
        faults.append(fault)
        result = add_up(add)
        assert result.status == "error"
        assert "outcome is unknown" in result.text
        add.timeout = 60
        assert add_up(add).status == "success"


def test_a_refused_key_is_named_and_the_url_is_not(web):
    with pytest.raises(ConnectionError, match="HTTP 401; check") as raised, MCPTools(f"{web[0]}?key=secret"):
        pass
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize(("listens", "why"), [(True, "no answer in 0.5 seconds"), (False, "connection attempts")])
def test_a_server_that_is_down_or_silent_is_an_error(listens, why):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listens:
            port.listen()
        server = MCPTools(f"http://127.0.0.1:{port.getsockname()[1]}/mcp", startup_timeout=0.5 if listens else 30)
        with pytest.raises(ConnectionError, match=why), server:
            pass
