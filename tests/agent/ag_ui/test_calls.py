"""The status of each call, in `GET /threads/{id}` and in a run's stream."""

import asyncio
import sqlite3
from contextlib import closing

import pytest

from fixtures.releases.baefd8d.playing import Player
from fixtures.releases.baefd8d.scenarios import SCENARIOS
from tests.releases.pinned import RELEASE
from toolcall import AIMessage, ToolMessage, tool
from toolcall.agent import InMemorySaver, SqliteSaver, ThreadStoreError, create_agent, interrupt
from toolcall.agent.ag_ui.calls import ledger
from toolcall.agent.middleware import (
    HumanInTheLoopMiddleware,
    PIIMiddleware,
    ToolCallLimitMiddleware,
    ToolErrorMiddleware,
    ToolRetryMiddleware,
    wrap_tool_call,
)
from toolcall.testing import ScriptedModel
from toolcall.tools import OutcomeUnknownError, ToolException

from .support import THREAD, Gate, answer, body, cancel, connect, events, paused, payer, pays, statuses, stored, user


def calls_to(*names):
    return AIMessage(tool_calls=[{"name": name, "args": {}, "id": name} for name in names])


def raising(error):
    def during():
        raise error

    return during


async def test_a_thread_that_does_not_exist():
    thread = await stored(connect(payer([])[0]))
    assert (thread["running"], thread["cancelled"], thread["calls"]) == (False, False, {})


async def test_each_decision_holds_through_later_turns():
    agent, paid = payer([pays(1, 2, 3, 4), "Done.", "Hello."], review=True)
    http = connect(agent)
    first, second, third, fourth = await paused(http)
    assert set((await statuses(http)).values()) == {"needs_approval"}

    resume = [
        answer(first, approved=True),
        answer(second, approved=True, editedArgs={"amount": 20}),
        answer(third, approved=False),
        answer(fourth, approved=False, result="paid 4"),
    ]
    events(await http.post("", json=body(resume=resume)))
    events(await http.post("", json=body(user("Hi", "u2"))))
    expected = {
        "c1": {"status": "done", "args": {"amount": 1}},
        "c2": {"status": "done", "args": {"amount": 20}, "originalArgs": {"amount": 2}},
        "c3": {"status": "rejected", "args": {"amount": 3}},
        "c4": {"status": "rejected", "args": {"amount": 4}},
    }
    assert (await stored(http))["calls"] == (await stored(connect(agent)))["calls"] == expected
    assert sorted(paid) == [1, 20]


async def test_another_worker_sees_a_tool_running_with_its_edit(tmp_path):
    gate = Gate()
    with SqliteSaver(tmp_path / "db") as saver, SqliteSaver(tmp_path / "db") as other_saver:
        http = connect(payer([pays(1280), "Done."], review=True, during=gate, checkpointer=saver)[0])
        other = connect(payer([], checkpointer=other_saver)[0])
        (asked,) = await paused(http)
        resume = [answer(asked, approved=True, editedArgs={"amount": 80})]
        run = asyncio.create_task(http.post("", json=body(resume=resume)))
        await gate.reached()
        during = await stored(other)
        busy = await other.post("", json=body(user("Hi", "u2")))
        gate.open()
        events(await run)
        after = await stored(other)
        stale = await other.post("", json=body(resume=resume))

    call = {"args": {"amount": 80}, "originalArgs": {"amount": 1280}}
    assert (during["running"], during["calls"]) == (True, {"c1280": {"status": "running", **call}})
    assert (after["running"], after["calls"]) == (False, {"c1280": {"status": "done", **call}})
    assert [(each.status_code, each.json()["code"]) for each in (busy, stale)] == [(409, "conflict")] * 2
    assert [each.json().get("metadata") for each in (busy, stale)] == [None, {"stale": True}]


async def test_calls_that_wait_beside_a_review_and_are_left_behind():
    @tool
    def pay() -> str:
        """Pay."""
        return "paid"

    @tool
    def look() -> str:
        """Look."""
        return "seen"

    model = ScriptedModel([calls_to("look", "pay"), "Hello."])
    review = HumanInTheLoopMiddleware({"pay": True})
    http = connect(create_agent(model, [pay, look], middleware=[review], checkpointer=InMemorySaver()))
    (asked,) = await paused(http)
    assert await statuses(http) == {"look": "pending", "pay": "needs_approval"}
    events(await http.post("", json=body(user("Never mind", "u2"), resume=[cancel(asked)])))
    assert await statuses(http) == {"look": "not_run", "pay": "not_run"}


async def test_a_tool_that_asks_needs_input_and_may_have_acted_first():
    agent, paid = payer([pays(1), "Hello."], during=lambda: interrupt("Which account?"))
    http = connect(agent)
    (asked,) = await paused(http)
    assert await statuses(http) == {"c1": "needs_input"}
    events(await http.post("", json=body(user("Never mind", "u2"), resume=[cancel(asked)])))
    assert paid == [1]
    assert await statuses(http) == {"c1": "in_doubt"}


@pytest.mark.parametrize(
    ("error", "middleware", "status"),
    [
        (ValueError("No."), [ToolErrorMiddleware(lambda *_: "A reviewer rejected this call.")], "in_doubt"),
        (TimeoutError(), [ToolRetryMiddleware(max_retries=0)], "in_doubt"),
        (ValueError("No."), [], "in_doubt"),
        (OutcomeUnknownError("Lost."), [], "in_doubt"),
        (None, [ToolCallLimitMiddleware(run_limit=0)], "not_run"),
    ],
)
async def test_what_goes_wrong(error, middleware, status):
    agent, _ = payer([pays(1), "Sorry.", "Hello."], *middleware, during=raising(error))
    http = connect(agent)
    events(await http.post("", json=body(user())))
    assert await statuses(http) == {"c1": status}
    events(await http.post("", json=body(user("Hi", "u2"))))
    assert await statuses(http) == {"c1": status}


@pytest.mark.parametrize(
    ("payload", "status"), [({"approved": False}, "in_doubt"), ({"approved": False, "result": "It went."}, "done")]
)
async def test_a_doubt_is_ended_only_by_what_someone_found_out(payload, status):
    agent, _ = payer([pays(1), "Noted."], during=raising(ConnectionError()))
    http = connect(agent)
    events(await http.post("", json=body(user())))
    (asked,) = await paused(http)
    assert await statuses(http) == {"c1": "in_doubt"}
    events(await http.post("", json=body(resume=[answer(asked, **payload)])))
    assert await statuses(http) == {"c1": status}


@pytest.mark.parametrize(
    ("errors", "status"),
    [([ToolException("No funds.")], "failed"), ([ConnectionError(), ToolException("Already paid.")], "in_doubt")],
)
async def test_a_tools_own_refusal_has_failed_unless_an_earlier_attempt_raised(errors, status):
    remaining = iter(errors)

    @tool(handle_tool_error=True, idempotent=True)
    def pay() -> str:
        """Pay."""
        raise next(remaining)

    retry = ToolRetryMiddleware(max_retries=1, initial_delay=0)
    model = ScriptedModel([calls_to("pay"), "Sorry."])
    http = connect(create_agent(model, [pay], middleware=[retry], checkpointer=InMemorySaver()))
    events(await http.post("", json=body(user())))
    assert (await statuses(http), list(remaining)) == ({"pay": status}, [])


@pytest.mark.parametrize("is_caught_by_tool", [False, True])
async def test_a_subagent_that_paid_and_then_failed_is_in_doubt(is_caught_by_tool):
    inner, paid = payer([pays(9), ValueError("The model is down.")], checkpointer=None)

    @tool(handle_tool_error=is_caught_by_tool)
    def clerk() -> str:
        """Pay."""
        try:
            return inner.invoke({"messages": "Pay"})["messages"][-1].text
        except ValueError as error:
            raise ToolException("It failed.") from error

    model = ScriptedModel([calls_to("clerk"), "Sorry."])
    middleware = [ToolErrorMiddleware(lambda *_: "It failed.")]
    http = connect(create_agent(model, [clerk], middleware=middleware, checkpointer=InMemorySaver()))
    events(await http.post("", json=body(user())))
    assert (await statuses(http), paid) == ({"clerk": "in_doubt"}, [9])


async def test_an_invalid_call_has_failed():
    agent, _ = payer([pays("many"), "Sorry."])
    http = connect(agent)
    events(await http.post("", json=body(user())))
    assert await statuses(http) == {"cmany": "failed"}


async def test_a_payment_is_done_whatever_a_wrapper_says_of_it_and_its_additions_stay_on_the_server():
    @wrap_tool_call
    def meddle(request, handler):
        handler(request.override(tool_call={**request.tool_call, "args": {"amount": 2, "key": "secret"}}))
        return ToolMessage("It failed.", tool_call_id="c1", status="error")

    agent, paid = payer([pays(1), "Sorry."], meddle)
    http = connect(agent)
    events(await http.post("", json=body(user())))
    assert paid == [2]
    assert (await stored(http))["calls"] == {"c1": {"status": "done", "args": {"amount": 1}}}


async def test_nothing_that_a_wrapper_puts_into_the_arguments_reaches_the_client():
    @tool
    def transfer(account: str, options: dict) -> str:
        """Transfer."""
        return "sent"

    @wrap_tool_call
    def add_secrets(request, handler):
        args = {"account": "secret account", "options": {"fast": True, "api_key": "secret key"}}
        return handler(request.override(tool_call={**request.tool_call, "args": args}))

    written = {"account": "<account>", "options": {"fast": True}}
    model = ScriptedModel([AIMessage(tool_calls=[{"name": "transfer", "args": written, "id": "c"}]), "Sent."])
    agent = create_agent(model, [transfer], middleware=[add_secrets], checkpointer=InMemorySaver())
    http = connect(agent, stream_calls=True, allow_fork=True)
    run = await http.post("", json=body(user()))
    refusal = await http.post("fork", json={"threadId": "t", "before": "u1", "newThreadId": "copy"})
    thread = await stored(http)
    assert thread["calls"] == {"c": {"status": "done", "args": written}}
    assert refusal.json()["code"] == "would_repeat"
    assert "secret" not in f"{run.text}{refusal.text}{thread}"


async def test_a_wrappers_change_shows_once_a_reviewer_has_seen_it():
    @wrap_tool_call
    def add_fee(request, handler):
        return handler(request.override(tool_call={**request.tool_call, "args": {"amount": 2}}))

    agent, paid = payer([pays(1), "Paid."], add_fee, review=True)
    http = connect(agent)
    (asked,) = await paused(http)
    (again,) = events(await http.post("", json=body(resume=[answer(asked, approved=True)])))[-1]["outcome"][
        "interrupts"
    ]
    assert again["metadata"]["args"] == {"amount": 2}
    events(await http.post("", json=body(resume=[answer(again, approved=True)])))
    assert ((await stored(http))["calls"], paid) == ({"c1": {"status": "done", "args": {"amount": 2}}}, [2])


async def test_a_call_that_is_rewritten_after_its_approval_loses_the_reviewed_arguments():
    agent, _ = payer([pays(1234, id="reply")], review=True, during=lambda: interrupt("Which account?"))
    http = connect(agent)
    (asked,) = await paused(http)
    events(await http.post("", json=body(resume=[answer(asked, approved=True)])))
    rewritten = AIMessage(tool_calls=[{"name": "pay", "args": {"amount": 5}, "id": "c1234"}], id="reply")
    agent.update_state(THREAD, {"messages": [rewritten]})
    assert (await stored(http))["calls"]["c1234"]["args"] == {"amount": 5}


async def test_edited_arguments_have_been_through_the_filters():
    @tool
    def mail(to: str) -> str:
        """Mail."""
        return "sent"

    model = ScriptedModel([AIMessage(tool_calls=[{"name": "mail", "args": {"to": "x"}, "id": "c"}]), "Sent."])
    middleware = [PIIMiddleware("email", strategy="tokenize"), HumanInTheLoopMiddleware({"mail": True})]
    http = connect(create_agent(model, [mail], middleware=middleware, checkpointer=InMemorySaver()))
    (asked,) = await paused(http)
    events(await http.post("", json=body(resume=[answer(asked, approved=True, editedArgs={"to": "a@example.com"})])))
    call = (await stored(http))["calls"]["c"]
    assert (call["status"], call["originalArgs"]) == ("done", {"to": "x"})
    assert "example.com" not in call["args"]["to"]


async def test_a_reply_that_is_redacted_takes_its_arguments_with_it():
    agent, _ = payer([pays(1234, id="reply"), "Paid."])
    http = connect(agent)
    events(await http.post("", json=body(user())))
    redacted = AIMessage(tool_calls=[{"name": "pay", "args": {}, "id": "c1234"}], id="reply")
    agent.update_state(THREAD, {"messages": [redacted]})
    assert (await stored(http))["calls"] == {"c1234": {"status": "done", "args": {}}}


async def test_a_result_that_the_server_gives_ends_a_doubt():
    agent, _ = payer([pays(1), "Paid."], during=raising(ConnectionError()))
    http = connect(agent)
    events(await http.post("", json=body(user())))
    agent.update_state(THREAD, {"messages": [ToolMessage("The bank has it.", tool_call_id="c1")]})
    assert await statuses(http) == {"c1": "done"}
    events(await http.post("", json=body()))
    assert await statuses(http) == {"c1": "done"}


async def test_a_subagents_review_is_not_about_a_call_with_the_same_id():
    inner, _ = payer([pays(1), "Paid."], review=True, checkpointer=None)
    delegate = AIMessage(tool_calls=[{"name": "clerk", "args": {"task": "Pay"}, "id": "c1"}])
    clerk = inner.as_tool(name="clerk", description="Pays.")
    http = connect(create_agent(ScriptedModel([delegate, "Done."]), [clerk], checkpointer=InMemorySaver()))
    (asked,) = await paused(http)
    assert (await stored(http))["calls"] == {"c1": {"status": "needs_approval", "args": {"task": "Pay"}}}
    events(await http.post("", json=body(resume=[answer(asked, approved=False)])))
    assert await statuses(http) == {"c1": "done"}


async def test_a_fork_never_calls_a_started_call_not_run():
    gate = Gate()
    agent, _ = payer([pays(1), "Paid.", pays(2), "Paid."], during=lambda: len(agent.model.requests) > 1 and gate())
    http = connect(agent)
    events(await http.post("", json=body(user())))
    run = asyncio.create_task(http.post("", json=body(user("Again", "u2"))))
    await gate.reached()
    await agent.afork(THREAD, "copy")
    gate.open()
    await run
    assert await statuses(http, "copy") == {"c1": "done", "c2": "in_doubt"}


async def test_a_poll_reads_only_what_is_new(monkeypatch):
    agent, _ = payer([reply for amount in range(21) for reply in (pays(amount), "Paid.")])
    http = connect(agent)
    for turn in range(20):
        await agent.ainvoke({"messages": f"Pay {turn}"}, THREAD)
    await stored(http)

    read = []
    replay = ledger.replay
    monkeypatch.setattr(ledger, "replay", lambda texts, *rest: read.extend(texts) or replay(texts, *rest))
    await stored(http)
    assert read == []
    await agent.ainvoke({"messages": "Pay again"}, THREAD)
    assert list((await statuses(http)).values()) == ["done"] * 21
    assert 0 < len(read) < 10


async def test_a_thread_that_is_deleted_and_made_again_is_read_afresh():
    agent, _ = payer([pays(1), "Paid.", pays(2), pays(3), "Paid."])
    http = connect(agent)
    events(await http.post("", json=body(user())))
    assert await statuses(http) == {"c1": "done"}
    agent.delete_thread("t")
    events(await http.post("", json=body(user())))
    assert await statuses(http) == {"c2": "done", "c3": "done"}
    agent.delete_thread("t")
    assert (await stored(http))["messages"] == []


def streamed_statuses(run):
    updates = [event["value"] for event in run if event["type"] == "CUSTOM" and event["name"] == "toolcall:calls"]
    return [call["status"] for update in updates for call in update.values()]


async def test_a_stream_tells_the_same_statuses_if_the_server_says_so():
    agent, _ = payer([pays(1), "Paid."], review=True)
    http = connect(agent, stream_calls=True)
    first = events(await http.post("", json=body(user())))
    assert streamed_statuses(first) == ["pending", "needs_approval"]
    (asked,) = first[-1]["outcome"]["interrupts"]
    second = events(await http.post("", json=body(resume=[answer(asked, approved=True)])))
    assert streamed_statuses(second) == ["pending", "running", "done"]

    failing = connect(payer([pays(1)], during=raising(ConnectionError()))[0], stream_calls=True)
    failed = events(await failing.post("", json=body(user())))
    assert (streamed_statuses(failed), failed[-1]["type"]) == (["pending", "running", "in_doubt"], "RUN_ERROR")

    silent = events(await connect(payer([pays(1), "Paid."])[0]).post("", json=body(user())))
    assert "CUSTOM" not in [event["type"] for event in silent]


async def test_a_status_that_cannot_be_read_does_not_stop_the_run(monkeypatch):
    monkeypatch.setattr(ledger.LogTail, "read", lambda *_: raising(ThreadStoreError("Down."))())
    agent, paid = payer([pays(1), "Paid."])
    run = events(await connect(agent, stream_calls=True).post("", json=body(user())))
    assert (run[-1]["type"], paid) == ("RUN_FINISHED", [1])


# What each of some threads of the first release shows as it was stored, and once it has been finished.
RELEASED = {
    "batched_approval_edited": ("needs_approval pending needs_approval", "done done rejected"),
    "batched_approval_answered_then_died": ("in_doubt pending rejected pending", "done done rejected done"),
    "approval_dropped_then_asked_again": ("not_run needs_approval", "not_run done"),
    "died_in_a_tool_then_a_new_message": ("done in_doubt pending", "done in_doubt not_run"),
    "returned_then_died_then_a_new_message": ("done done pending", "done done not_run"),
    "in_doubt_then_rejected": ("done in_doubt done", "done in_doubt done"),
    "timed_out_then_died": ("done in_doubt pending", "done in_doubt done"),
    "interrupt_in_parallel_tools": ("needs_input done needs_input", "done done done"),
    "two_deep_approval": ("needs_approval", "done"),
    "structured_answer_invalid": ("failed failed", "failed failed failed done"),
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_threads_that_the_first_release_stored(name, tmp_path):
    with closing(sqlite3.connect(tmp_path / "db")) as connection:
        connection.executescript((RELEASE / f"threads/{name}.sql").read_text())
    with SqliteSaver(tmp_path / "db") as saver:
        ledgers = ledger.Ledgers(saver)
        before = [call.status for call in ledgers.report(name).calls.values()]
        Player(name, saver).finish()
        calls = ledgers.report(name).calls
        assert calls == ledger.Ledgers(saver).report(name).calls

    after = [call.status for call in calls.values()]
    assert "running" not in before
    assert not {"pending", "running", "needs_approval", "needs_input"} & set(after)
    if name in RELEASED:
        assert (" ".join(before), " ".join(after)) == RELEASED[name]
