"""ScriptedModel returns its replies in order, and keeps what it was sent."""

import itertools
import threading

import pytest

from toolcall import AIMessage, HumanMessage, ProviderError, ToolMessage
from toolcall.testing import ScriptedModel

from .support import pay

CALLS = AIMessage(
    "Paying both now.",
    reasoning="Two are due.",
    tool_calls=[{"name": "pay", "args": {"payee": name, "cents": 1250}} for name in ("Northwind Ltd", "Zoë")],
    invalid_tool_calls=[{"name": "pay", "args": '{"payee": "x', "id": "cut", "error": "Cut off."}],
    usage_metadata={"input_tokens": 1, "output_tokens": 2, "total_tokens": 3},
)


def test_gives_replies_and_raises_exceptions_in_order_then_says_it_ran_out():
    model = ScriptedModel(["one", ProviderError("busy", "rate_limit"), TimeoutError, AIMessage("two")])
    assert model.invoke("a").text == "one"
    with pytest.raises(ProviderError, match="busy"):
        model.invoke("b")
    with pytest.raises(TimeoutError):
        list(model.stream("c"))
    assert model.invoke("d").text == "two"
    with pytest.raises(AssertionError, match="run out: add a reply for call 5.*'e'"):
        model.invoke("e")


async def test_every_way_of_calling_gives_the_same_reply():
    model = ScriptedModel(itertools.repeat(CALLS)).bind_tools([pay])
    whole = model.invoke("Pay")
    assert [call["args"]["payee"] for call in whole.tool_calls] == ["Northwind Ltd", "Zoë"]
    assert len({call["id"] for call in whole.tool_calls} - {""}) == 2
    assert sum(model.stream("Pay")) == whole
    assert sum([chunk async for chunk in model.astream("Pay")]) == whole
    assert await model.ainvoke("Pay") == whole


def test_previews_fill_in_under_the_ids_that_the_calls_end_with():
    sums = list(itertools.accumulate(ScriptedModel([CALLS]).stream("Pay")))
    previews = [total.tool_calls[0] for total in sums[:-1] if total.tool_calls]
    assert len({preview["args"].get("payee") for preview in previews}) > 3
    assert {preview["id"] for preview in previews} == {sums[-1].tool_calls[0]["id"]}


def test_requests_are_snapshots_and_include_calls_to_bound_copies():
    model = ScriptedModel(["ok"])
    call = AIMessage(tool_calls=[{"name": "pay", "args": {"cents": 1}, "id": "a"}])
    history = [HumanMessage("Pay"), call, ToolMessage("paid", tool_call_id="a", artifact=threading.Lock())]
    model.bind_tools([pay], tool_choice="any").invoke(history, temperature=0)
    history[0].content = "changed"
    call.tool_calls[0]["args"]["cents"] = 2
    (request,) = model.requests
    assert request.messages[0].text == "Pay"
    assert request.messages[1].tool_calls[0]["args"] == {"cents": 1}
    assert [each.name for each in request.tools] == ["pay"]
    assert request.options == {"tool_choice": "any", "temperature": 0}


def test_concurrent_threads_get_one_reply_each():
    numbers = [str(number) for number in range(100)]
    model = ScriptedModel(number for number in numbers)
    reply_to = dict(zip(numbers, model.batch(numbers), strict=True))
    questions_as_they_arrived = [request.messages[0].text for request in model.requests]
    assert [reply_to[question].text for question in questions_as_they_arrived] == numbers


async def test_concurrent_tasks_get_their_replies_in_order():
    numbers = [str(number) for number in range(100)]
    replies = await ScriptedModel(numbers).abatch(numbers)
    assert [reply.text for reply in replies] == numbers


def test_a_wrong_entry_is_refused_at_once():
    with pytest.raises(TypeError, match="an AIMessage, a string or an exception"):
        ScriptedModel([{"content": "hi"}])
