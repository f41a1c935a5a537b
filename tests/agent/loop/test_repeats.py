"""What must not make a tool with a side effect run a second time."""

import subprocess

import httpx2
import pytest

from toolcall import tool
from toolcall.agent.middleware import ToolRetryMiddleware, wrap_tool_call

from ..kit import CONFIG, GO, Bank, build, call, results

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
