"""Resuming a tool call after a pause, a crash, a timeout or a cancellation."""

import asyncio
import itertools
import threading

import pytest

from toolcall import ToolMessage, tool
from toolcall.agent import Command, ResumeError, ToolRuntime, interrupt
from toolcall.agent.middleware import wrap_tool_call

from ..kit import CONFIG, GO, Bank, Crash, asked, build, call, decide, gate, results
from ..wrappers import stubborn


@wrap_tool_call
def confirm(request, handler):
    result = handler(request)
    interrupt("Keep it?")
    return result


def crashed(invoke, agent):
    with pytest.raises(Crash):
        invoke(agent, GO)


def test_a_wrapper_that_pauses_after_the_tool_gets_the_logged_result(invoke):
    bank = Bank()
    stamps = itertools.count()

    @wrap_tool_call
    def stamp(request, handler):
        return handler(
            request.override(tool_call=request.tool_call | {"args": {"amount": 1, "memo": f"{next(stamps)}"}})
        )

    agent = build(bank.tools, [call("a")], middleware=[confirm, stamp])
    invoke(agent, GO)
    assert results(invoke(agent, Command(resume=True))) == ["paid 1"]
    assert bank.paid == [1]


@pytest.mark.parametrize("second", [call("a", 2), call("a", 2, "note")], ids=["other arguments", "other tool"])
def test_a_failed_attempt_is_not_silently_run_again_once_its_fallback_has_taken_effect(invoke, second):
    bank = Bank(OSError)

    @wrap_tool_call
    def fall_back(request, handler):
        try:
            return handler(request)
        except OSError:
            return handler(request.override(tool_call=second))

    agent = build(bank.tools, [call("a")], middleware=[confirm, fall_back])
    invoke(agent, GO)
    assert asked(invoke(agent, Command(resume=True))).value["type"] == "tool_in_doubt"
    assert results(invoke(agent, decide("respond", "a", message="Once"))) == ["Once"]
    assert len(bank.paid) == 2


@pytest.mark.parametrize(
    ("decision", "text", "paid"),
    [("approve", "paid 1", [1, 1]), ("respond", "It went through", [1]), ("reject", "outcome is unknown", [1])],
)
def test_a_call_in_doubt_waits_for_a_decision(invoke, decision, text, paid):
    bank = Bank(Crash)
    agent = build(bank.tools, [call("a")], middleware=[stubborn])
    crashed(invoke, agent)
    assert asked(invoke(agent, None)).value["type"] == "tool_in_doubt"
    assert bank.paid == [1]
    assert text in results(invoke(agent, decide(decision, "a", message="It went through")))[0]
    assert bank.paid == paid


def test_a_call_in_doubt_that_is_now_refused_does_not_read_as_never_run(invoke):
    agent = build(Bank(Crash).tools, [call("a")])
    crashed(invoke, agent)
    (text,) = results(invoke(build([], [call("a")], saver=agent.checkpointer), None))
    assert "outcome is unknown" in text


def test_an_earlier_answer_does_not_settle_a_later_doubt(invoke):
    bank = Bank(Crash, Crash)
    agent = build(bank.tools, [call("a")], middleware=[gate()])

    def crash_then_answer_again(answer):
        with pytest.raises(Crash):
            invoke(agent, Command(resume=answer))
        assert asked(invoke(agent, None)).value["type"] == "tool_in_doubt"
        with pytest.raises(ResumeError):
            invoke(agent, Command(resume=answer))

    invoke(agent, GO)
    crash_then_answer_again({"decisions": [{"type": "approve", "tool_call_id": "a"}]})
    doubt = asked(invoke(agent, None))
    crash_then_answer_again({doubt.id: {"type": "approve"}})
    assert bank.paid == [1, 1]


def test_an_idempotent_call_runs_again_with_its_key(invoke):
    bank = Bank(Crash, idempotent=True)
    agent = build(bank.tools, [call("a")], [call("b")])
    crashed(invoke, agent)
    assert results(invoke(agent, None)) == ["paid 1", "paid 1"]
    invoke(agent, GO, {"configurable": {"thread_id": "other"}})
    assert bank.keys[0] == bank.keys[1]
    assert len(set(bank.keys)) == 4


@pytest.mark.parametrize(("idempotent", "attempts"), [(False, 1), (True, 3)])
def test_a_timeout_is_retried_only_if_that_is_safe(invoke, idempotent, attempts):
    started = []

    @tool(timeout=0.01, idempotent=idempotent)
    async def pay(amount: int) -> str:
        """Pay."""
        started.append(amount)
        await asyncio.Event().wait()

    agent = build([pay], [call("a")], middleware=[stubborn])
    (text,) = results(invoke(agent, GO))
    assert len(started) == attempts
    assert "outcome is unknown" in text


def test_a_result_that_cannot_be_stored_does_not_repeat_its_tool(invoke):
    paid = []

    @tool(response_format="content_and_artifact")
    def pay(amount: int):
        """Pay."""
        paid.append(amount)
        return "paid", threading.Lock()

    agent = build([pay], [call("a")], middleware=[stubborn])
    with pytest.raises(TypeError, match="artifact"):
        invoke(agent, GO)
    assert invoke(agent, None)["messages"][-1].text == "Done"
    assert paid == [1]


@pytest.mark.parametrize("how", ["cancel", "close"])
async def test_stopping_an_async_run_in_a_tool_leaves_the_call_in_doubt(saver, how):
    inside = asyncio.Event()
    bank = Bank()

    @tool
    async def hang(amount: int, runtime: ToolRuntime) -> str:
        """Hang."""
        inside.set()
        runtime.stream_writer("inside")
        await asyncio.Event().wait()

    bank.pay.sequential = True
    agent = build([bank.pay, hang], [call("a"), call("h", name="hang")], saver=saver, middleware=[stubborn])
    if how == "cancel":
        task = asyncio.create_task(agent.ainvoke(GO, CONFIG))
        await inside.wait()
        task.cancel()
        await asyncio.wait([task])
    else:
        stream = agent.astream(GO, CONFIG, stream_mode="custom")
        await anext(stream)
        await stream.aclose()
    state = await agent.ainvoke(None, CONFIG)
    assert asked(state).tool_call_ids == ["h"]
    assert results(state) == ["paid 1"]
    assert bank.paid == [1]


def test_closing_a_sync_stream_in_a_tool_keeps_its_result(saver):
    closing = threading.Event()
    paid = []

    @tool
    def pay(amount: int, runtime: ToolRuntime) -> str:
        """Pay."""
        runtime.stream_writer("inside")
        paid.append(closing.wait(60))
        return "paid"

    agent = build([pay], [call("a")], saver=saver)
    stream = agent.stream(GO, CONFIG, stream_mode="custom")
    next(stream)
    threading.Timer(0.02, closing.set).start()
    stream.close()
    assert results(agent.invoke(None, CONFIG)) == ["paid"]
    assert paid == [True]


def test_a_wrapper_that_asks_before_a_retry_never_retries_before_the_answer(invoke):
    bank = Bank(OSError)

    @wrap_tool_call
    def escalate(request, handler):
        try:
            return handler(request)
        except OSError:
            if interrupt("Try again?"):
                return handler(request)
            return ToolMessage("Gave up", tool_call_id="a")

    agent = build(bank.tools, [call("a")], middleware=[escalate])
    invoke(agent, GO)
    assert asked(invoke(agent, Command(resume=False))).value["type"] == "tool_in_doubt"
    assert bank.paid == [1]
    assert results(invoke(agent, decide("approve", "a"))) == ["paid 1"]
    assert bank.paid == [1, 1]


@pytest.mark.parametrize(("idempotent", "paid"), [(False, [1]), (True, [1, 1])])
def test_confirm_retries_asks_before_a_call_that_raised_runs_again(invoke, idempotent, paid):
    bank = Bank(OSError, idempotent=idempotent)
    agent = build(bank.tools, [call("a")])
    with pytest.raises(OSError):
        invoke(agent, GO)
    assert ("__interrupt__" in invoke(agent, None, CONFIG | {"confirm_retries": True})) != idempotent
    assert bank.paid == paid
