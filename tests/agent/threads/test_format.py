"""What a thread stores, and opening what was stored earlier."""

import runpy
import sys
from pathlib import Path

from pydantic import BaseModel, field_validator

from toolcall.agent import create_agent

from ..kit import CONFIG, GO, Bank, Plan, build, call, decide, gate, opened, results
from .databases import events, load, paused, sql
from .values import VALUES, State

HERE = Path(__file__).parent


def frozen_agent(bank, saver):
    """The agent that wrote format-1.sql."""
    inner = create_agent(Plan([call("i", 3)]), bank.tools, middleware=[gate("per_call")], name="inner")
    delegate = {"name": "inner", "args": {"task": "Pay"}, "id": "o"}
    calls = [call("n", name="note"), call("a", 1), delegate, call("b", 2)]
    return build([*bank.tools, inner.as_tool()], calls, saver=saver, middleware=[gate("per_call")], state_schema=State)


def test_format_1_always_opens(database):
    """Never write this file again: a new format gets a new one beside it."""
    load(database, (HERE / "format-1.sql").read_text())
    bank = Bank()
    with opened(database) as saver:
        agent = frozen_agent(bank, saver)
        values = agent.get_state(CONFIG).values
        assert {key: values[key] for key in VALUES} == VALUES
        pending = {p.tool_call_ids[0]: p.value["type"] for p in agent.invoke(None, CONFIG)["__interrupt__"]}
        assert pending == {"a": "tool_in_doubt", "i": "tool_approval", "b": "tool_approval"}
        for decision in (decide("respond", "a", message="paid 1"), decide("approve", "i"), decide("approve", "b")):
            state = agent.invoke(decision, CONFIG)
    assert results(state) == ["noted", "paid 1", "Done", "paid 2"]
    assert bank.paid == [3, 2]


def test_loading_builds_nothing_that_the_data_names(tmp_path):
    database = str(tmp_path / "threads.db")
    paused(database)
    event = '{"event":"edit","update":{"anything":{"$toolcall":"class","name":"this.s","value":1}}}'
    sql(database, f"INSERT INTO toolcall_events SELECT thread, max(seq) + 1, '{event}' FROM toolcall_events")
    with opened(database) as saver:
        assert build([], saver=saver, state_schema=State).get_state(CONFIG).values["anything"] == 1
    assert "this" not in sys.modules


def test_an_old_answer_that_its_schema_now_refuses_does_not_close_the_thread():
    allowed = [1]

    class Offer(BaseModel):
        amount: int

        @field_validator("amount")
        @classmethod
        def still_open(cls, amount):
            assert amount in allowed
            return amount

    agent = build([], [call("a", name="Offer")], response_format=Offer)
    agent.invoke(GO, CONFIG)
    assert agent.get_state(CONFIG).values["structured_response"] == Offer(amount=1)
    allowed.clear()
    assert agent.get_state(CONFIG).values["structured_response"] == {"amount": 1}


def test_a_batch_question_is_stored_once(database):
    with opened(database) as saver:
        agent = build(Bank().tools, [call(id) for id in "abc"], saver=saver, middleware=[gate()])
        assert agent.invoke(GO, CONFIG)["__interrupt__"] == list(agent.get_state(CONFIG).interrupts)
    assert str(events(database)).count("action_requests") == 1


def test_storage_grows_with_what_was_added(tmp_path):
    measure = runpy.run_path(str(HERE.parents[2] / "benchmarks/threads.py"))["measure"]
    short, long = (measure(str(tmp_path / f"{steps}.db"), steps)["bytes"] for steps in (20, 200))
    assert 8 * short < long < 12 * short
