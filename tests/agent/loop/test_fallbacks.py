"""A wrapper that tries several tools for one call, and then starts again."""

from contextlib import suppress

import pytest

from toolcall import tool
from toolcall.agent import Command, create_agent
from toolcall.agent.middleware import wrap_tool_call

from ..kit import GO, Bank, Crash, Plan, asked, build, call, decide, results


def falling_back_to(backup):
    @wrap_tool_call
    def fall_back(request, handler):
        try:
            return handler(request)
        except OSError:
            return handler(request.override(tool=backup))

    return fall_back


def crashing_once(ran):
    @tool
    def ticket(amount: int) -> str:
        """Open a ticket."""
        ran.append(amount)
        if len(ran) == 1:
            raise Crash
        return "opened"

    return ticket


def test_approving_a_fallback_in_doubt_does_not_rerun_the_tool_before_it(invoke):
    bank = Bank(OSError())
    tickets = []
    agent = build(bank.tools, [call("a")], middleware=[falling_back_to(crashing_once(tickets))])
    with pytest.raises(Crash):
        invoke(agent, GO)
    assert asked(invoke(agent, None)).value["name"] == "ticket"
    assert results(invoke(agent, decide("approve", "a"))) == ["opened"]
    assert bank.paid == [1]


def test_a_doubt_names_the_other_attempt_that_approving_would_run(invoke):
    bank = Bank(Crash)
    routes = iter([bank.pay, bank.note, crashing_once([])])
    reroute = wrap_tool_call(lambda request, handler: handler(request.override(tool=next(routes))))
    agent = build(bank.tools, [call("a")], middleware=[reroute])
    with pytest.raises(Crash):
        invoke(agent, GO)
    first = asked(invoke(agent, None))
    assert first.value["would_run"] == {"name": "note", "args": {"amount": 1}}
    second = asked(invoke(agent, Command(resume={first.id: {"type": "approve"}})))
    assert second.value["would_run"]["name"] == "ticket"


def test_a_sub_agent_keeps_its_log_when_a_lookup_before_it_starts_to_work(invoke):
    bank = Bank(None, OSError("down"))
    lookups = []

    @tool(idempotent=True)
    def look_up(task: str) -> str:
        """Look it up."""
        lookups.append(task)
        if len(lookups) == 1:
            raise OSError
        return "found"

    @wrap_tool_call
    def check_first(request, handler):
        with suppress(OSError):
            handler(request.override(tool=look_up))
        return handler(request)

    inner = create_agent(Plan([call("a", 1)], [call("b", 2)]), bank.tools, name="inner")
    delegate = {"name": "inner", "args": {"task": "Pay"}, "id": "o"}
    agent = build([inner.as_tool()], [delegate], middleware=[check_first])
    with pytest.raises(OSError, match="down"):
        invoke(agent, GO)
    invoke(agent, None)
    assert len(lookups) == 2
    assert bank.paid == [1, 2, 2]
