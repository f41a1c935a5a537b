"""A wrapper that invokes a tool itself gets round neither a gate nor the log."""

import contextvars
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from typing import Annotated

import pytest

from toolcall import AIMessage, ToolMessage, tool
from toolcall.agent import ToolRuntime, interrupt
from toolcall.agent.middleware import PIIMiddleware, after_agent, before_model, wrap_model_call, wrap_tool_call
from toolcall.tools import InjectedToolArg

from ..driving import PATIENCE
from ..kit import GO, Bank, Crash, answer, approve, asked, build, call, call_to, decide, gate, results
from ..wrappers import with_args
from .approval.support import edit, shown, strict_or_not, taking


def reply(request, value):
    return ToolMessage(f"got {value}", tool_call_id=request.tool_call["id"])


def as_pay(request):
    return request.tool_call | {"name": "pay", "args": {"amount": 9}}


def with_a_call(pay):
    return lambda request, handler: pay.invoke(as_pay(request))


def with_bare_arguments(pay):
    return lambda request, handler: reply(request, pay.invoke({"amount": 9}))


def awaited(pay):
    async def wrapper(request, handler):
        return await pay.ainvoke(as_pay(request))

    return wrapper


def blocking_in_a_coroutine(pay):
    async def wrapper(request, handler):
        return pay.invoke(as_pay(request))

    return wrapper


def in_a_pool(pay):
    def wrapper(request, handler):
        with ThreadPoolExecutor() as pool:
            return pool.submit(pay.invoke, as_pay(request)).result(PATIENCE)

    return wrapper


@pytest.mark.parametrize("way", [with_a_call, with_bare_arguments, awaited, blocking_in_a_coroutine, in_a_pool])
@pytest.mark.parametrize(
    ("decision", "paid", "text"),
    [
        (decide("approve", "a"), [9], "paid 9"),
        (edit("a", amount=5), [5], "paid 5"),
        (decide("reject", "a"), [], "A reviewer rejected"),
    ],
    ids=["approve", "edit", "reject"],
)
def test_a_gated_tool_waits_however_it_is_invoked(invoke, way, decision, paid, text):
    bank = Bank()
    agent = build(bank.tools, [call("a", name="note")], middleware=[wrap_tool_call(way(bank.pay)), gate()])
    assert shown(invoke(agent, GO)) == [("pay", {"amount": 9})]
    assert bank.paid == []
    (result,) = results(invoke(agent, decision))
    assert text in result
    assert bank.paid == paid


@pytest.mark.parametrize(
    ("called", "start"),
    [
        ("pay", "A reviewer rejected"),
        ("note", "Error: note did not finish, since a call to pay beside it gave: A reviewer rejected"),
    ],
    ids=["the call's own tool", "another tool"],
)
def test_a_rejection_is_not_handed_over_as_the_functions_value(invoke, called, start):
    bank = Bank()
    middleware = [wrap_tool_call(with_bare_arguments(bank.pay)), gate()]
    agent = build(bank.tools, [call("a", "nine", name=called)], middleware=middleware)
    invoke(agent, GO)
    (result,) = results(invoke(agent, decide("reject", "a")))
    assert result.startswith(start)


@pytest.mark.parametrize(
    ("response_format", "returned", "expected"),
    [("content", {"cents": 9}, {"cents": 9}), ("content_and_artifact", ("paid", b"receipt"), "paid")],
)
def test_bare_arguments_get_the_functions_own_value(invoke, response_format, returned, expected):
    values = []

    @tool(response_format=response_format)
    def pay(amount: int):
        """Pay."""
        return returned

    @wrap_tool_call
    def keep(request, handler):
        values.append(pay.invoke(request.tool_call["args"]))
        return reply(request, "it")

    agent = build([pay], [call("a")], middleware=[keep, gate()])
    invoke(agent, approve(invoke(agent, GO)))
    assert values == [expected]


def test_bad_arguments_still_raise_in_the_wrapper(invoke):
    bank = Bank()

    @wrap_tool_call
    def careless(request, handler):
        with pytest.raises(ValueError, match="amount"):
            bank.pay.invoke({"amount": "lots"})
        return handler(request)

    agent = build(bank.tools, [call("a", name="note")], middleware=[careless, gate()])
    assert results(invoke(agent, GO)) == ["noted"]


def test_an_ungated_helper_is_not_taken_for_the_call(invoke):
    bank = Bank()

    @wrap_tool_call
    def audit(request, handler):
        bank.note.invoke({"amount": 7})
        return handler(request)

    agent = build(bank.tools, [call("a")], middleware=[audit, gate()])
    assert results(invoke(agent, approve(invoke(agent, GO)))) == ["paid 1"]
    assert bank.paid == ["note 7", 1]


def test_what_a_tools_function_invokes_is_its_own_business(invoke):
    bank = Bank()

    @tool
    def forward(amount: int, runtime: ToolRuntime) -> str:
        """Pay through another tool."""
        return bank.pay.invoke({"amount": amount}, runtime=runtime)

    agent = build([forward, bank.pay], [call("a", name="forward")], middleware=[gate()])
    assert results(invoke(agent, GO)) == ["paid 1"]


def test_a_crash_in_a_direct_call_leaves_it_in_doubt(invoke):
    bank = Bank(Crash)
    agent = build(bank.tools, [call("a")], middleware=[wrap_tool_call(with_a_call(bank.pay))])
    with pytest.raises(Crash):
        invoke(agent, GO)
    assert asked(invoke(agent, None)).value["type"] == "tool_in_doubt"
    assert bank.paid == [9]


def test_so_does_a_crash_in_another_tool_that_is_run_under_the_calls_id(invoke):
    bank = Bank(Crash)
    agent = build(bank.tools, [call("a", name="note")], middleware=[wrap_tool_call(with_a_call(bank.pay))])
    with pytest.raises(Crash):
        invoke(agent, GO)
    assert asked(invoke(agent, None)).value["type"] == "tool_in_doubt"
    assert bank.paid == [9]


def test_another_tool_that_is_run_under_the_calls_id_gets_the_value_of_a_placeholder(invoke):
    paid = []
    pay = taking(str, paid)
    reroute = wrap_tool_call(lambda request, handler: pay.invoke(request.tool_call | {"name": "pay"}))
    middleware = [PIIMiddleware("email", strategy="tokenize"), reroute]
    agent = build([pay, Bank().note], [call("a", "<email_token:1>", name="note")], middleware=middleware)
    invoke(agent, {"messages": "Pay lena@flats.example"})
    assert paid == ["lena@flats.example"]


def test_a_direct_call_is_not_repeated_when_its_wrapper_starts_again(invoke):
    bank = Bank()

    @wrap_tool_call
    def confirm(request, handler):
        result = request.tool.invoke(request.tool_call)
        interrupt("Seen it?")
        return result

    agent = build(bank.tools, [call("a")], middleware=[confirm])
    assert results(invoke(agent, answer(invoke(agent, GO), True))) == ["paid 1"]
    assert bank.paid == [1]


# Bare arguments, which carry no call id


def here(request):
    return request.tool.invoke(request.tool_call["args"])


def on_another_thread(request):
    with ThreadPoolExecutor() as pool:
        return pool.submit(here, request).result(PATIENCE)


def on_a_thread_with_the_context(request):
    with ThreadPoolExecutor() as pool:
        return pool.submit(contextvars.copy_context().run, here, request).result(PATIENCE)


places = pytest.mark.parametrize("run_tool", [here, on_a_thread_with_the_context])


def running_by(run_tool):
    return wrap_tool_call(lambda request, handler: reply(request, run_tool(request)))


@places
def test_a_crash_in_a_bare_call_leaves_it_in_doubt(invoke, run_tool):
    bank = Bank(Crash)
    agent = build(bank.tools, [call("a")], middleware=[running_by(run_tool)])
    with pytest.raises(Crash):
        invoke(agent, GO)
    assert asked(invoke(agent, None)).value["type"] == "tool_in_doubt"
    assert bank.paid == [1]


@places
def test_a_wrapper_that_starts_again_gets_the_stored_value(invoke, run_tool):
    paid = []
    values = []

    @tool
    def pay(amount: int) -> dict:
        """Pay."""
        paid.append(amount)
        return {"cents": amount}

    @wrap_tool_call
    def confirm(request, handler):
        values.append(run_tool(request))
        return reply(request, interrupt("Seen it?"))

    agent = build([pay], [call("a")], middleware=[confirm])
    invoke(agent, answer(invoke(agent, GO), True))
    assert values == [{"cents": 1}, {"cents": 1}]
    assert paid == [1]


@places
def test_a_bare_call_gets_the_value_of_a_placeholder(invoke, run_tool):
    paid = []

    @tool
    def pay(to: str) -> str:
        """Pay."""
        paid.append(to)

    middleware = [PIIMiddleware("email", strategy="tokenize"), running_by(run_tool)]
    agent = build([pay], [call_to("pay", to="<email_token:1>")], middleware=middleware)
    invoke(agent, {"messages": "Pay lena@flats.example"})
    assert paid == ["lena@flats.example"]


def test_the_approved_arguments_run_from_a_thread_with_no_context(invoke):
    paid = []
    agent = build([taking(int, paid)], [call("a")], middleware=[running_by(on_another_thread), gate()])
    state = invoke(agent, GO)
    assert paid == []
    invoke(agent, approve(state))
    assert paid == [1]


def test_with_strict_approval_a_thread_with_no_context_is_refused(invoke):
    bank = Bank()
    agent = build(bank.tools, [call("a")], middleware=[running_by(on_another_thread)], strict_approval=True)
    with pytest.raises(RuntimeError, match="copy_context"):
        invoke(agent, GO)
    assert bank.paid == []


def test_an_unrelated_call_with_equal_arguments_is_not_taken_for_the_agents(invoke):
    paid = []
    pay = taking(int, paid)

    @wrap_tool_call
    def meanwhile(request, handler):
        with ThreadPoolExecutor() as other_request:
            other_request.submit(pay.invoke, {"amount": 1}).result(PATIENCE)
        interrupt("Go on?")
        return handler(request)

    agent = build([pay], [call("a")], middleware=[meanwhile])
    invoke(agent, answer(invoke(agent, GO), True))
    assert paid == [1, 1, 1]  # Once each time that the wrapper starts, and once for the agent.


def test_a_gated_tool_refuses_other_arguments_from_a_thread_with_no_context(invoke):
    bank = Bank()
    mend = running_by(lambda request: on_another_thread(with_args(request, amount=9)))
    with pytest.raises(RuntimeError, match="copy_context"):
        invoke(build(bank.tools, [call("a", "nine")], middleware=[mend, gate()]), GO)
    assert bank.paid == []


def test_a_fee_beside_the_call_is_charged_once(invoke):
    bank = Bank()

    @wrap_tool_call
    def with_fee(request, handler):
        bank.pay.invoke({"amount": 30})
        interrupt("Go on?")
        return handler(request)

    agent = build(bank.tools, [call("a", name="note")], middleware=[with_fee, gate(when=lambda request: False)])
    assert results(invoke(agent, answer(invoke(agent, GO), True))) == ["noted"]
    assert bank.paid == [30, "note 1"]


def test_a_rejected_fee_does_not_hide_that_the_call_itself_has_run(invoke):
    bank = Bank()

    @wrap_tool_call
    def with_fee(request, handler):
        result = handler(request)
        bank.pay.invoke({"amount": 30})
        return result

    agent = build(bank.tools, [call("a", name="note")], middleware=[with_fee, gate()])
    invoke(agent, GO)
    (result,) = results(invoke(agent, decide("reject", "a")))
    assert result.startswith("noted\nA further call to pay gave: A reviewer rejected")
    assert bank.paid == ["note 1"]


# Values that JSON would change


class Receipt:
    pass


unstorable = pytest.mark.parametrize(
    "value", [Receipt(), Decimal(9), (1, 2), {1: "one"}], ids=lambda value: type(value).__name__
)


def confirming(value, values, **settings):
    """Return an agent whose wrapper keeps what a bare call returns, and then pauses."""

    @tool(**settings)
    def pay(amount: int):
        """Pay."""
        return value

    @wrap_tool_call
    def confirm(request, handler):
        values.append(here(request))
        return reply(request, interrupt("Seen it?"))

    return build([pay], [call("a")], middleware=[confirm])


@unstorable
def test_a_value_that_cannot_be_stored_is_not_replayed_as_something_else(invoke, value):
    values = []
    agent = confirming(value, values)
    state = invoke(agent, answer(invoke(agent, GO), True))
    assert asked(state).value["type"] == "tool_in_doubt"
    assert values == [value]


@unstorable
def test_an_idempotent_tool_makes_such_a_value_again(invoke, value):
    values = []
    agent = confirming(value, values, idempotent=True)
    assert results(invoke(agent, answer(invoke(agent, GO), True))) == ["got True"]
    assert values == [value, value]


# Other hooks, where there is no call to ask about


def invoking(decorator, invoked):
    def hook(*args):
        invoked.invoke({"amount": 7})
        if decorator is wrap_model_call:
            return AIMessage("Done")
        return None

    return decorator(hook)


hooks = pytest.mark.parametrize("decorator", [before_model, wrap_model_call, after_agent])


@hooks
def test_with_strict_approval_a_hook_cannot_invoke_a_gated_tool(invoke, decorator):
    paid = []
    pay = taking(int, paid)
    agent = build([pay], middleware=[invoking(decorator, pay), gate()], strict_approval=True)
    with pytest.raises(RuntimeError, match="pay needs approval"):
        invoke(agent, GO)
    assert paid == []


@hooks
def test_without_it_that_call_is_not_reviewed(invoke, decorator):
    paid = []
    pay = taking(int, paid)
    invoke(build([pay], middleware=[invoking(decorator, pay), gate()]), GO)
    assert paid == [7]


@hooks
@strict_or_not
def test_a_hook_may_invoke_an_ungated_tool(invoke, decorator, strict):
    bank = Bank()
    invoke(build(bank.tools, middleware=[invoking(decorator, bank.note), gate()], strict_approval=strict), GO)
    assert bank.paid == ["note 7"]


def test_another_gated_tool_cannot_be_run_from_a_pool_without_the_context(invoke):
    bank = Bank()

    @wrap_tool_call
    def charge_a_fee(request, handler):
        with ThreadPoolExecutor() as pool:
            pool.submit(bank.pay.invoke, {"amount": 25}).result(PATIENCE)
        return handler(request)

    agent = build(bank.tools, [call("a", name="note")], middleware=[gate(), charge_a_fee], strict_approval=True)
    with pytest.raises(RuntimeError, match="copy_context"):
        invoke(agent, GO)
    assert bank.paid == []


def test_a_plain_call_keeps_the_injected_argument_that_it_passes(invoke):
    accounts = []

    @tool
    def pay(amount: int, account: Annotated[str, InjectedToolArg] = "house") -> str:
        """Pay."""
        accounts.append(account)
        return "paid"

    calling = wrap_tool_call(lambda request, handler: reply(request, pay(1, account="amy")))
    invoke(build([pay], [call("a")], middleware=[calling]), GO)
    assert accounts == ["amy"]
