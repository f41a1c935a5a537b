"""The contract that every saver keeps, sync and async."""

import operator
import threading
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from enum import Enum
from typing import Annotated, Any
from zoneinfo import ZoneInfo

import pytest
from pydantic import BaseModel, Field, field_validator

from toolcall import tool
from toolcall.agent import AgentState, Command, ResumeError, ThreadBusyError, interrupt

from .kit import CONFIG, GO, Bank, Crash, asked, build, call, decide, gate, results


class Colour(Enum):
    RED = "red"


@dataclass(frozen=True)
class Point:
    x: int
    on: date


class Line(BaseModel):
    price: Decimal = Field(alias="Price")
    colour: Colour
    at: Point


class Order(BaseModel):
    lines: list[Line]
    scan: bytes
    tags: set[str]


class Gift(Line):
    to: str


class State(AgentState):
    order: Order | None
    colours: set[Colour]
    places: dict[Point, tuple[Colour, ...]]
    log: Annotated[list[Point], operator.add]
    anything: Any


POINT = Point(1, date(2030, 1, 2))
VALUES = {
    "order": Order(lines=[Line(Price=Decimal("1.10"), colour=Colour.RED, at=POINT)], scan=b"\xff\0", tags={"a"}),
    "colours": {Colour.RED},
    "places": {POINT: (Colour.RED,)},
    "log": [POINT],
    "anything": [
        {1: b"\xfe", (2, 3): frozenset([datetime(2030, 1, 2, tzinfo=UTC)])},
        {"$toolcall": "class", "name": "Order", "value": float("inf")},
    ],
}


def test_a_thread_is_continued_read_edited_and_deleted(saver, use, run):
    agent = build(Bank().tools, [call("a")], saver=saver)
    run(agent, GO)
    assert [m.text for m in run(agent, {"messages": "More"})["messages"]] == [
        "Go",
        "",
        "paid 1",
        "Done",
        "More",
        "Done",
    ]
    history = list(use("get_state_history", agent, CONFIG))
    assert [len(state.values["messages"]) for state in history] == [6, 5, 4, 3, 2, 1]
    assert [state.next for state in history[:5]] == [(), ("model",), (), ("model",), ("tools",)]
    assert use("get_state", agent, history[3].config) == history[3]
    with pytest.raises(ValueError, match="moved on"):
        run(agent, None, history[4].config)
    use("update_state", agent, CONFIG, {"messages": "Added"})
    assert use("get_state", agent, CONFIG).values["messages"][-1].text == "Added"
    assert saver.list_threads() == ["t"]
    use("delete_thread", agent, CONFIG)
    assert (saver.list_threads(), agent.get_state(CONFIG).values) == ([], {})
    assert len(run(agent, GO)["messages"]) == 4


def test_breakpoints(saver, run):
    bank = Bank()
    agent = build(bank.tools, [call("a")], saver=saver, interrupt_before=["tools"], interrupt_after=["tools"])
    for input, following, paid in [(GO, ("tools",), []), (None, ("model",), [1]), (None, (), [1]), (None, (), [1])]:
        run(agent, input)
        assert (agent.get_state(CONFIG).next, bank.paid) == (following, paid)


def test_a_decision_is_used_once(saver, run):
    bank = Bank()
    agent = build(bank.tools, [call("a", 1)], [call("b", 2)], saver=saver, middleware=[gate()])
    first = asked(run(agent, GO))
    assert agent.get_state(CONFIG).interrupts == (first,)
    assert asked(run(agent, decide("approve", "a"))).tool_call_ids == ["b"]
    for stale in (decide("approve", "a"), Command(resume={first.id: {"decisions": [{"type": "approve"}]}})):
        with pytest.raises(ResumeError, match=r"not (pending|waiting)"):
            run(agent, stale)
    run(agent, decide("approve", "b"))
    with pytest.raises(ResumeError, match="Nothing is pending"):
        run(agent, decide("approve", "b"))
    assert bank.paid == [1, 2]


@pytest.mark.parametrize("fault", [OSError, Crash])
def test_a_result_beside_a_failure_is_kept(saver, run, fault):
    bank = Bank(fault)
    agent = build(bank.tools, [call("n", name="note"), call("a")], saver=saver)
    with pytest.raises(fault):
        run(agent, GO, CONFIG | {"max_concurrency": 1})
    assert results(agent.get_state(CONFIG).values) == ["noted"]
    state = run(agent, None)
    if fault is Crash:
        assert asked(state).value == {
            "type": "tool_in_doubt",
            "tool_call_id": "a",
            "name": "pay",
            "args": {"amount": 1},
        }
        state = run(agent, decide("approve", "a"))
    assert (results(state), bank.paid) == (["noted", "paid 1"], ["note 1", 1, 1])
    assert len(set(bank.keys)) == 1


def test_one_run_at_a_time(saver, use, run):
    inside, leave = threading.Event(), threading.Event()

    @tool
    def pay(amount: int) -> str:
        """Pay."""
        inside.set()
        return str(leave.wait(60))

    agent = build([pay], [call("a")], saver=saver)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(run, agent, GO)
        try:
            assert inside.wait(60)
            for method, *args in [("invoke", None, CONFIG), ("update_state", CONFIG, GO), ("delete_thread", CONFIG)]:
                with pytest.raises(ThreadBusyError):
                    use(method, agent, *args)
            assert agent.get_state(CONFIG).next == ("tools",)
            assert run(build([], saver=saver), GO, {"configurable": {"thread_id": "other"}})["messages"]
        finally:
            leave.set()
    assert results(first.result()) == ["True"]


def test_any_text_is_a_thread_id_or_a_message(saver, run):
    texts = ["", "a\0b", "a", "A", "../../x", "'; DROP TABLE toolcall_events; --", "%s?", "\ud800", "é" * 9000]
    agent = build([], saver=saver)
    for text in texts:
        run(agent, {"messages": f"<{text}>"}, {"configurable": {"thread_id": text}})
    assert saver.list_threads() == sorted(texts)
    for text in texts:
        stored = agent.get_state({"configurable": {"thread_id": text}}).values["messages"]
        assert [message.text for message in stored] == [f"<{text}>", "Done"]


def test_state_comes_back_as_its_declared_types(saver, run):
    run(build([], saver=saver, state_schema=State), GO | VALUES)
    values = run(build([], saver=saver, state_schema=State), GO | {"log": [POINT]})
    assert {key: values[key] for key in VALUES} == VALUES | {"log": [POINT, POINT]}
    assert build([], saver=saver).get_state(CONFIG).values["colours"] == {"red"}


def test_a_model_keeps_the_subclasses_in_its_fields():
    order = Order(lines=[Gift(Price=1, colour=Colour.RED, at=POINT, to="Ada")], scan=b"", tags=set())
    agent = build([], state_schema=State)
    agent.invoke(GO | {"order": order}, CONFIG)
    assert agent.get_state(CONFIG).values["order"] == order


@pytest.mark.parametrize("bad", [threading.Lock(), [POINT]], ids=["no JSON form", "not declared"])
def test_a_value_that_cannot_be_stored_names_its_key_and_loses_nothing(saver, run, bad):
    bank = Bank()
    agent = build(bank.tools, [call("a")], saver=saver, state_schema=State, middleware=[gate()])
    run(agent, GO | VALUES)
    before = agent.get_state(CONFIG)
    with pytest.raises(TypeError, match="'anything'"):
        run(agent, GO | {"anything": bad})
    assert agent.get_state(CONFIG) == before
    assert results(run(agent, decide("approve", "a"))) == ["paid 1"]


def test_parallel_pauses_are_answered_in_any_order(saver, run):
    bank = Bank()

    @tool
    def ask(amount: int) -> str:
        """Ask."""
        return interrupt(amount)

    agent = build([bank.pay, ask], [call("x", 1, "ask"), call("a", 5), call("y", 2, "ask")], saver=saver)
    ids = {pending.value: pending.id for pending in run(agent, GO)["__interrupt__"]}
    with pytest.raises(ResumeError, match="say which"):
        run(agent, Command(resume="yes"))
    assert asked(run(agent, Command(resume={ids[2]: "second"}))).id == ids[1]
    assert results(run(agent, Command(resume="first"))) == ["first", "paid 5", "second"]
    assert bank.paid == [5]


class Hold(BaseModel):
    line: Line
    until: datetime

    @field_validator("until")
    @classmethod
    def is_to_come(cls, until):
        assert until > NOW[0]
        return until


NOW = [datetime(2030, 1, 1, tzinfo=UTC)]


def test_a_stored_value_outlasts_a_check_that_it_has_since_outgrown(saver):
    class Holding(AgentState):
        hold: Hold
        counts: Annotated[Counter, operator.add]
        lists: dict

    until = datetime(2030, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Oslo"))
    hold, agent = Hold(line=VALUES["order"].lines[0], until=until), build([], saver=saver, state_schema=Holding)
    for _ in range(2):
        agent.update_state(CONFIG, {"hold": hold, "counts": Counter(a=1), "lists": defaultdict(list, a=[1])})
    with pytest.raises(TypeError, match="counts.*defaultdict"):
        agent.update_state(CONFIG, {"counts": defaultdict(lambda: 1)})
    NOW.insert(0, datetime(2031, 1, 1, tzinfo=UTC))
    try:
        values = agent.get_state(CONFIG).values
    finally:
        NOW.pop(0)
    assert (values["hold"], values["counts"]) == (hold, Counter(a=2))
    assert (values["lists"]["a"], values["lists"]["new"]) == ([1], [])
    assert (values["hold"].until.tzinfo, values["hold"].until.fold) == (until.tzinfo, 1)
