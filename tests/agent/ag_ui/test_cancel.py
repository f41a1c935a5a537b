"""Cancelling a turn."""

import asyncio
import threading
from functools import partial

import pytest

from toolcall.agent import PostgresSaver, SqliteSaver
from toolcall.agent.middleware import filter_message

from .own_client import play
from .support import PATIENCE, Gate, answer, body, connect, events, paused, payer, pays, statuses, stored, texts, user


async def cancelled(http, **fields):
    return (await http.post("cancel", json={"threadId": "t", **fields})).json()["cancelled"]


async def test_it_is_off_by_default_and_guarded():
    agent, _ = payer([pays(5)], review=True)
    await paused(connect(agent))
    sent = {"threadId": "t"}
    assert (await connect(agent).post("cancel", json=sent)).status_code == 404
    assert (await connect(agent, lambda *_: False, allow_cancel=True).post("cancel", json=sent)).status_code == 403
    assert (await connect(agent, allow_cancel=True).post("cancel", data=sent)).status_code == 415
    assert await statuses(connect(agent)) == {"c5": "needs_approval"}


@pytest.fixture(params=["sqlite", "postgres"])
def open_saver(request, tmp_path):
    if request.param == "postgres":
        return partial(PostgresSaver, request.getfixturevalue("postgres_url"))
    return partial(SqliteSaver, tmp_path / "db")


async def test_another_worker_cancels_and_the_stream_says_what_ran(open_saver):
    gate = Gate()
    with open_saver() as saver, open_saver() as other_saver:
        agent, paid = payer([pays(1, 2), "Hello."], during=gate, checkpointer=saver)
        http = connect(agent, config={"max_concurrency": 1}, stream_calls=True)
        other = connect(payer([], checkpointer=other_saver)[0], allow_cancel=True)
        run = asyncio.create_task(http.post("", json=body(user())))
        await gate.reached()
        assert await cancelled(other)
        during = await stored(other)
        gate.open()
        streamed = events(await run)

        assert (during["running"], during["calls"]["c1"]["status"]) == (True, "running")
        assert streamed[-1]["outcome"] == {"type": "cancelled"}
        updates = [event["value"] for event in streamed if event["type"] == "CUSTOM"]
        told = {call_id: call["status"] for update in updates for call_id, call in update.items()}
        assert told == await statuses(other) == {"c1": "done", "c2": "not_run"}
        thread = await stored(other)
        assert (thread["cancelled"], thread["running"], thread["unfinished"]) == (True, False, False)

        assert events(await http.post("", json=body(user())))[-1]["outcome"] == {"type": "cancelled"}
        assert events(await http.post("", json=body(user("Hi", "u2"))))[-1]["outcome"] == {"type": "success"}
        assert ((await stored(other))["cancelled"], texts(agent)[-1], paid) == (False, "Hello.", [1])


async def test_an_approval_lapses_and_the_filters_get_their_context():
    contexts = []

    @filter_message
    def watch(message, runtime):
        contexts.append(runtime.context)

    agent, paid = payer([pays(5)], watch, review=True)
    http = connect(agent, allow_cancel=True, context=lambda request, run_input: run_input.forwarded_props)
    assert not await cancelled(http)
    (asked,) = await paused(http)
    assert await cancelled(http, forwardedProps="tenant")
    assert contexts[-1] == "tenant"
    assert not await cancelled(http)
    late = await http.post("", json=body(resume=[answer(asked, approved=True)]))
    assert (late.status_code, late.json()["metadata"], paid) == (409, {"stale": True}, [])
    assert await statuses(http) == {"c5": "not_run"}


def test_own_client_sees_a_cancelled_run(monkeypatch):
    asked = threading.Event()
    agent, _ = payer([pays(5), "Hello."], during=lambda: asked.wait(PATIENCE))
    acancel = agent.acancel

    async def cancel_and_tell(*args, **options):
        was_unfinished = await acancel(*args, **options)
        asked.set()
        return was_unfinished

    monkeypatch.setattr(agent, "acancel", cancel_and_tell)
    stopped, later = play(agent, {"say": "Pay", "cancelAt": "TOOL_CALL_END"}, {"say": "Hi"}, allow_cancel=True)
    assert (stopped["cancel"]["cancelled"], stopped["outcome"], later["outcome"]) == (True, "cancelled", "success")
