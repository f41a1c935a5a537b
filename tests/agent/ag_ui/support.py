"""What the front-end tests share: a real server on loopback, and a small agent that pays."""

import asyncio
import json
import os
import socket
import threading
from contextlib import contextmanager

import httpx
import pytest
import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount

from toolcall import AIMessage, tool
from toolcall.agent import InMemorySaver, create_agent
from toolcall.agent.ag_ui import create_app
from toolcall.agent.middleware import HumanInTheLoopMiddleware
from toolcall.testing import ScriptedModel

PATIENCE = 60
THREAD = {"configurable": {"thread_id": "t"}}


def need(found, what):
    if not found:
        stop = pytest.fail if os.environ.get("TOOLCALL_REQUIRE_BROWSER") else pytest.skip
        stop(f"{what} is missing. Install it with: . .ci/browser")
    return found


@contextmanager
def serving(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=5))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join(PATIENCE)


def anyone(request, thread_id):
    return True


def pays(*amounts, text="", **fields):
    calls = [{"name": "pay", "args": {"amount": amount}, "id": f"c{amount}"} for amount in amounts]
    return AIMessage(text, tool_calls=calls, **fields)


def payer(replies, *middleware, review=None, during=lambda: None, **settings):
    """An agent, and the list of what it has paid."""
    paid = []

    @tool
    def pay(amount: int) -> str:
        """Pay."""
        paid.append(amount)
        during()
        return f"paid {amount}"

    model = ScriptedModel(replies) if isinstance(replies, list) else replies
    gate = [HumanInTheLoopMiddleware({"pay": review})] if review else []
    settings.setdefault("checkpointer", InMemorySaver())
    return create_agent(model, [pay], middleware=[*middleware, *gate], **settings), paid


def strict_payer(replies, saver, default_currency):
    """A strict agent whose gated tool has a default that a deploy can change, and the list of what it has paid."""
    paid = []

    @tool
    def pay(amount: int, currency: str = default_currency) -> str:
        """Pay."""
        paid.append((amount, currency))
        return f"paid {amount}"

    gate = HumanInTheLoopMiddleware({"pay": True})
    agent = create_agent(ScriptedModel(replies), [pay], middleware=[gate], checkpointer=saver, strict_approval=True)
    return agent, paid


def user(text="Pay", id="u1"):
    return {"id": id, "role": "user", "content": text}


def body(*messages, **fields):
    return {"threadId": "t", "runId": "r", "messages": list(messages), **fields}


def answer(interrupt, **payload):
    return {"interruptId": interrupt["id"], "status": "resolved", "payload": payload}


def cancel(interrupt):
    return {"interruptId": interrupt["id"], "status": "cancelled"}


def events(response):
    assert response.status_code == 200, response.text
    return [json.loads(frame.removeprefix("data: ")) for frame in response.text.split("\n\n") if frame]


def connect(agent, authorize=anyone, **settings):
    app = Starlette(routes=[Mount("/agent", create_app(agent, authorize=authorize, **settings))])
    transport = httpx.ASGITransport(app, raise_app_exceptions=False)
    return httpx.AsyncClient(transport=transport, base_url="http://localhost/agent/")


async def paused(http):
    return events(await http.post("", json=body(user())))[-1]["outcome"]["interrupts"]


def texts(agent):
    return [message.text for message in agent.get_state(THREAD).values.get("messages", ())]


async def stored(http, thread_id="t"):
    response = await http.get(f"threads/{thread_id}")
    assert response.status_code == 200, response.text
    return response.json()


async def statuses(http, thread_id="t"):
    return {call_id: call["status"] for call_id, call in (await stored(http, thread_id))["calls"].items()}


class Gate:
    """Holds a tool until the test lets it go."""

    def __init__(self):
        self._entered = threading.Event()
        self._opened = threading.Event()

    def __call__(self):
        self._entered.set()
        assert self._opened.wait(PATIENCE)

    async def reached(self):
        assert await asyncio.to_thread(self._entered.wait, PATIENCE)

    def open(self):
        self._opened.set()
