"""Questions and answers are filtered, whatever their shape."""

import sqlite3
from contextlib import closing
from dataclasses import dataclass

import pytest
from pydantic import BaseModel

from toolcall import tool
from toolcall.agent import SqliteSaver, interrupt
from toolcall.agent.middleware import PIIMiddleware

from ..kit import GO, Bank, answer, approve, asked, build, call, call_to, decide, delegate, gate, results, subagent
from ..wrappers import setting

ADDRESS = "lena@flats.example"
REDACTED = "[REDACTED_EMAIL]"
EVERYWHERE = PIIMiddleware("email", apply_to_output=True, apply_to_tool_results=True)


class Contact(BaseModel):
    addresses: list[str]


@dataclass
class PlainContact:
    address: str


shapes = pytest.mark.parametrize(
    "value",
    [
        ADDRESS,
        [{"to": (ADDRESS,)}],
        {ADDRESS: 1},
        {"type": ADDRESS},
        {ADDRESS},
        Contact(addresses=[ADDRESS]),
        PlainContact(ADDRESS),
    ],
    ids=["text", "nested", "key", "type", "set", "model", "dataclass"],
)


@pytest.fixture
def saver(tmp_path):
    with SqliteSaver(tmp_path / "threads.db") as saver:
        yield saver


@pytest.fixture
def stored(tmp_path):
    def dump():
        with closing(sqlite3.connect(tmp_path / "threads.db")) as connection:
            return "\n".join(connection.iterdump())

    return dump


def asking(question):
    @tool
    def ask() -> str:
        """Ask."""
        return repr(interrupt(question))

    return ask


@shapes
def test_a_question(invoke, saver, stored, value):
    agent = build([asking(value)], [call_to("ask")], saver=saver, middleware=[EVERYWHERE])
    assert REDACTED in repr(asked(invoke(agent, GO)).value)
    assert ADDRESS not in stored()


@shapes
def test_an_answer(invoke, saver, stored, value):
    agent = build([asking("Who?")], [call_to("ask")], saver=saver, middleware=[PIIMiddleware("email")])
    assert REDACTED in results(invoke(agent, answer(invoke(agent, GO), value)))[0]
    assert ADDRESS not in stored()


def test_a_subagents_question(invoke):
    inner = subagent([asking(ADDRESS)], [call_to("ask")])
    agent = build([inner.as_tool()], [delegate()], middleware=[EVERYWHERE])
    assert asked(invoke(agent, GO)).value == REDACTED


def test_a_filtered_question_can_be_answered_under_strict_approval(invoke):
    agent = build([asking(ADDRESS)], [call_to("ask")], middleware=[EVERYWHERE], strict_approval=True)
    assert results(invoke(agent, answer(invoke(agent, GO), True))) == ["True"]


@pytest.mark.parametrize("kind", ["reject", "respond"])
def test_the_message_of_a_decision(invoke, saver, stored, kind):
    agent = build(Bank().tools, [call("a")], saver=saver, middleware=[PIIMiddleware("email"), gate()])
    invoke(agent, GO)
    assert results(invoke(agent, decide(kind, "a", message=ADDRESS)))[0].endswith(REDACTED)
    assert ADDRESS not in stored()


def test_a_default_and_a_description_are_filtered_but_the_tool_gets_the_value(invoke, saver, stored):
    got = []

    @tool
    def pay(amount: int, to: str = ADDRESS) -> str:
        """Pay."""
        got.append(to)

    agent = build([pay], [call("a")], saver=saver, middleware=[EVERYWHERE, gate("per_call", description=ADDRESS)])
    state = invoke(agent, GO)
    assert asked(state).value["resolved_args"]["to"] == REDACTED
    assert asked(state).value["description"] == REDACTED
    invoke(agent, approve(state))
    assert got == [ADDRESS]


def test_a_question_about_a_wrappers_arguments(invoke, saver, stored):
    bank = Bank()
    middleware = [EVERYWHERE, gate("per_call"), setting(memo=ADDRESS)]
    agent = build(bank.tools, [call("a")], saver=saver, middleware=middleware, strict_approval=True)
    state = invoke(agent, approve(invoke(agent, GO)))
    assert asked(state).value["args"]["memo"] == REDACTED
    invoke(agent, approve(state))
    assert bank.paid == [1]
    assert ADDRESS not in stored()
