"""Storing the values of a state, and reading them back."""

import operator
import threading
from collections import Counter, defaultdict
from datetime import UTC, datetime
from typing import Annotated
from zoneinfo import ZoneInfo

import pytest
from pydantic import BaseModel, field_validator

from toolcall.agent import AgentState

from ..kit import CONFIG, GO, Bank, build, call, decide, gate, results
from .values import POINT, VALUES, Colour, Gift, Line, Order, State


def test_state_comes_back_as_its_declared_types(saver, invoke):
    agent = build([], saver=saver, state_schema=State)
    invoke(agent, GO | VALUES)
    agent = build([], saver=saver, state_schema=State)
    values = invoke(agent, GO | {"log": [POINT]})
    assert {key: values[key] for key in VALUES} == VALUES | {"log": [POINT, POINT]}
    assert build([], saver=saver).get_state(CONFIG).values["colours"] == {"red"}


def test_a_model_keeps_the_subclasses_in_its_fields():
    order = Order(lines=[Gift(Price=1, colour=Colour.RED, at=POINT, to="Ada")], scan=b"", tags=set())
    agent = build([], state_schema=State)
    agent.invoke(GO | {"order": order}, CONFIG)
    assert agent.get_state(CONFIG).values["order"] == order


@pytest.mark.parametrize("bad", [threading.Lock(), [POINT]], ids=["no JSON form", "not declared"])
def test_a_value_that_cannot_be_stored_names_its_key_and_loses_nothing(saver, invoke, bad):
    bank = Bank()
    agent = build(bank.tools, [call("a")], saver=saver, state_schema=State, middleware=[gate()])
    invoke(agent, GO | VALUES)
    before = agent.get_state(CONFIG)
    with pytest.raises(TypeError, match="'anything'"):
        invoke(agent, GO | {"anything": bad})
    assert agent.get_state(CONFIG) == before
    assert results(invoke(agent, decide("approve", "a"))) == ["paid 1"]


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
    hold = Hold(line=VALUES["order"].lines[0], until=until)
    agent = build([], saver=saver, state_schema=Holding)
    for _ in range(2):
        agent.update_state(CONFIG, {"hold": hold, "counts": Counter(a=1), "lists": defaultdict(list, a=[1])})
    with pytest.raises(TypeError, match="counts.*defaultdict"):
        agent.update_state(CONFIG, {"counts": defaultdict(lambda: 1)})
    NOW.insert(0, datetime(2031, 1, 1, tzinfo=UTC))
    try:
        values = agent.get_state(CONFIG).values
    finally:
        NOW.pop(0)
    assert values["hold"] == hold
    assert values["counts"] == Counter(a=2)
    assert values["lists"]["a"] == [1]
    assert values["lists"]["new"] == []
    assert values["hold"].until.tzinfo == until.tzinfo
    assert values["hold"].until.fold == 1
