"""What must not make a tool with a side effect run a second time."""

import asyncio
import itertools
import subprocess

import httpx2
import pytest

from toolcall import ToolMessage, tool
from toolcall.agent import interrupt
from toolcall.agent.middleware import ToolRetryMiddleware, wrap_tool_call
from toolcall.tools import OutcomeUnknownError
from toolcall.tools.base import BadReturnError

from ..kit import CONFIG, GO, Bank, answer, asked, build, call, results
from ..wrappers import apologising, with_args

RETRY = ToolRetryMiddleware(initial_delay=0)


def caused_by(cause):
    error = RuntimeError("The bank failed.")
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    "timeout",
    [
        httpx2.ReadTimeout("slow"),
        subprocess.TimeoutExpired("pay", 1),
        caused_by(TimeoutError()),
        ExceptionGroup("tasks", [OSError(), TimeoutError()]),
    ],
    ids=lambda error: type(error).__name__,
)
@pytest.mark.parametrize("idempotent", [False, True])
def test_any_librarys_timeout_is_retried_only_if_that_is_safe(timeout, idempotent):
    bank = Bank(timeout, idempotent=idempotent)
    agent = build(bank.tools, [call("a")], middleware=[RETRY])
    (text,) = results(agent.invoke(GO, CONFIG))
    assert len(bank.paid) == 1 + idempotent
    assert ("may have taken effect" in text) == (not idempotent)


def test_a_wrapper_that_fails_after_the_tool_returned_is_not_retried():
    @wrap_tool_call
    def audit(request, handler):
        handler(request)
        raise OSError("The log is full.")

    bank = Bank()
    agent = build(bank.tools, [call("a")], middleware=[RETRY, audit])
    (text,) = results(agent.invoke(GO, CONFIG))
    assert bank.paid == [1]
    assert "may have taken effect" in text


def test_a_return_value_of_the_wrong_shape_is_an_error_and_not_a_repeat():
    paid = []

    @tool(response_format="content_and_artifact")
    def pay(amount: int):
        """Pay."""
        paid.append(amount)
        return "Not a pair"

    agent = build([pay], [call("a")], middleware=[RETRY])
    with pytest.raises(TypeError, match="must return a pair"):
        agent.invoke(GO, CONFIG)
    assert "Do not repeat it" in results(agent.invoke(None, CONFIG))[0]
    assert paid == [1]


def counting_in(name, value_of):
    """A wrapper that gives the argument `name` a new value each time that it starts, and pauses after the tool."""
    numbers = itertools.count(2)

    @wrap_tool_call
    def confirm(request, handler):
        result = handler(with_args(request, **{name: value_of(next(numbers))}))
        interrupt("Seen it?")
        return result

    return confirm


def test_a_stored_result_is_used_although_an_added_argument_has_changed(invoke):
    bank = Bank()
    agent = build(bank.tools, [call("a")], middleware=[counting_in("memo", str)])
    assert results(invoke(agent, answer(invoke(agent, GO), True))) == ["paid 1"]
    assert bank.paid == [1]


@pytest.mark.parametrize(
    ("name", "value_of", "strict"), [("amount", int, False), ("amount", int, True), ("memo", str, True)]
)
def test_any_other_change_is_neither_replayed_nor_run_unasked(invoke, name, value_of, strict):
    bank = Bank()
    agent = build(bank.tools, [call("a")], middleware=[counting_in(name, value_of)], strict_approval=strict)
    state = invoke(agent, answer(invoke(agent, GO), True))
    assert asked(state).value["type"] == "tool_in_doubt"
    assert len(bank.paid) == 1


def test_the_result_of_a_preview_is_not_taken_for_the_payments(invoke):
    bank = Bank()

    @wrap_tool_call
    def preview_once(request, handler):
        if not bank.paid:
            handler(with_args(request, amount=0))
        interrupt("Go on?")
        return handler(request)

    agent = build(bank.tools, [call("a")], middleware=[preview_once])
    state = invoke(agent, answer(invoke(agent, GO), True))
    assert results(invoke(agent, answer(state, {"type": "approve"}))) == ["paid 1"]
    assert bank.paid == [0, 1]


def in_parts(*amounts):
    @wrap_tool_call
    def split(request, handler):
        return [handler(with_args(request, amount=amount)) for amount in amounts][-1]

    return split


@pytest.mark.parametrize("parts", [(6, 4), (5, 5)])
def test_a_retry_does_not_go_round_a_part_that_has_returned(invoke, parts):
    bank = Bank(None, OSError())
    agent = build(bank.tools, [call("a", 10)], middleware=[RETRY, in_parts(*parts)])
    (text,) = results(invoke(agent, GO))
    assert bank.paid == list(parts)
    assert "may have taken effect" in text


def test_a_retry_inside_a_split_repeats_only_the_part_that_failed(invoke):
    bank = Bank(None, OSError())
    agent = build(bank.tools, [call("a", 10)], middleware=[in_parts(6, 4), RETRY])
    assert results(invoke(agent, GO)) == ["paid 4"]
    assert bank.paid == [6, 4, 4]


def test_an_idempotent_tool_is_not_retried_together_with_one_that_is_not(invoke):
    bank = Bank(OSError(), idempotent=True)

    @wrap_tool_call
    def noting(request, handler):
        handler(request.override(tool=bank.note))
        return handler(request)

    invoke(build(bank.tools, [call("a")], middleware=[RETRY, noting]), GO)
    assert bank.paid == ["note 1", 1]


async def test_overlapping_attempts_each_keep_their_own_outcome(saver):
    second_has_started = asyncio.Event()
    first_has_ended = asyncio.Event()
    paid = []

    @tool(idempotent=True)
    async def pay(amount: int) -> str:
        """Pay."""
        if amount == 6:
            await second_has_started.wait()
        elif not second_has_started.is_set():
            second_has_started.set()
            await asyncio.Future()
        paid.append(amount)
        return f"paid {amount}"

    @wrap_tool_call
    async def split(request, handler):
        first = asyncio.ensure_future(handler(with_args(request, amount=6)))
        first.add_done_callback(lambda _: first_has_ended.set())
        outputs = await asyncio.gather(first, handler(with_args(request, amount=4)))
        return ToolMessage(", ".join(output.text for output in outputs), tool_call_id="a")

    agent = build([pay], [call("a", 10)], middleware=[split], saver=saver)
    run = asyncio.ensure_future(agent.ainvoke(GO, CONFIG))
    await first_has_ended.wait()
    run.cancel()
    await asyncio.wait([run])

    assert results(await agent.ainvoke(None, CONFIG)) == ["paid 6, paid 4"]
    assert paid == [6, 4]


def test_an_answer_that_is_lost_in_a_task_group_is_not_retried(invoke):
    bank = Bank(ExceptionGroup("outer", [OSError(), ExceptionGroup("inner", [OutcomeUnknownError("No answer.")])]))
    (text,) = results(invoke(build(bank.tools, [call("a")], middleware=[RETRY]), GO))
    assert bank.paid == [1]
    assert "No answer" in text
    assert "may have taken effect" in text


@pytest.mark.parametrize("idempotent", [False, True])
def test_an_error_does_not_hide_the_parts_that_succeeded(invoke, idempotent):
    bank = Bank(None, None, OSError(), idempotent=idempotent)
    agent = build(bank.tools, [call("a", 10)], middleware=[apologising, in_parts(5, 3, 2)], strict_approval=True)
    (text,) = results(invoke(agent, GO))
    assert ("these ran: pay (2 times)" in text) == (not idempotent)


def test_a_value_that_cannot_be_written_is_not_retried(invoke):
    paid = []

    class Receipt:
        def __str__(self):
            raise OSError("The session is closed.")

    @tool
    def pay(amount: int):
        """Pay."""
        paid.append(amount)
        return Receipt()

    with pytest.raises(BadReturnError, match="ran, but its value cannot be written"):
        invoke(build([pay], [call("a")], middleware=[RETRY]), GO)
    assert paid == [1]
