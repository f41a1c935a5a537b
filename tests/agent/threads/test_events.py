"""Each event's stored form. The expected JSON was written from the table in docs/threads.md."""

import json

import pytest

from toolcall.agent.threads.events import (
    AgentId,
    CallApproved,
    CallFinished,
    CallOutput,
    ChildFailed,
    ChildLogged,
    ChildOpened,
    Event,
    NoteWritten,
    Outcome,
    Paused,
    RequestTaken,
    Resumed,
    Routed,
    RunCancelled,
    StateEdited,
    StepEnded,
    StoppedAtBreakpoint,
    ThreadCreated,
    ThreadForked,
    ToolEnded,
    ToolStarted,
    event_from_json,
    event_to_json,
)
from toolcall.agent.threads.interrupts import Interrupt
from toolcall.agent.threads.steps import MODEL, TOOLS, Phase, Step

UPDATE = {"count": 1}
REVIEW = {"tool_call_id": "a", "name": "pay", "allowed_decisions": ["approve"]}

STORED_FORMS = [
    (RequestTaken("k", "d"), {"event": "request", "key": "k", "digest": "d"}),
    (ThreadForked(["a", "b"], {"a": "pay"}), {"event": "fork", "call_ids": ["a", "b"], "started": {"a": "pay"}}),
    (RunCancelled(), {"event": "cancel"}),
    (ThreadCreated("u"), {"event": "thread", "uid": "u"}),
    (
        StepEnded(Step(Phase.AFTER_AGENT, "audit"), UPDATE, None),
        {"event": "step", "step": "audit.after_agent", "update": UPDATE, "next": None},
    ),
    (
        StepEnded(MODEL, UPDATE, TOOLS, offered=[]),
        {"event": "step", "step": "model", "update": UPDATE, "next": "tools", "offered": []},
    ),
    (
        StepEnded(TOOLS, {}, MODEL, ["a", "b"], invalid_reply_count=2, drops_answer=True),
        {
            "event": "step",
            "step": "tools",
            "update": {},
            "next": "model",
            "calls": ["a", "b"],
            "strikes": 2,
            "drops_answer": True,
        },
    ),
    (
        CallApproved("a", "gate", "q", "d", ["amount"], is_edit=False),
        {
            "event": "approval",
            "call_id": "a",
            "gate": "gate",
            "interrupt_id": "q",
            "digest": "d",
            "given": ["amount"],
            "is_edit": False,
        },
    ),
    (
        ToolEnded("a", Outcome.RAISED, error_class="builtins.OSError"),
        {"event": "tool_ended", "call": "a", "outcome": "raised", "error": "builtins.OSError"},
    ),
    (
        ChildLogged("a/0", "k/0", [], AgentId("clerk", ["pay"])),
        {"event": "child", "scope": "a/0", "key": "k/0", "events": [], "agent": {"name": "clerk", "tools": ["pay"]}},
    ),
    (
        NoteWritten("Ours", "thread", "count", 3, ["Ours"]),
        {"event": "note", "owner": "Ours", "scope": "thread", "key": "count", "value": 3, "classes": ["Ours"]},
    ),
    (
        ToolStarted("a", "pay", {"to": "***"}, {"to": "d"}),
        {"event": "tool_started", "call": "a", "name": "pay", "args": {"to": "***"}, "digests": {"to": "d"}},
    ),
    (
        ToolEnded("a", Outcome.PAUSED, position=0),
        {"event": "tool_ended", "call": "a", "outcome": "paused", "attempt": 0},
    ),
    (
        ChildOpened("a/0", "k/0", attempt=2, act_count=1),
        {"event": "child_opened", "scope": "a/0", "key": "k/0", "attempt": 2, "act_count": 1},
    ),
    (
        ChildFailed("a/0", "k/0", "builtins.OSError"),
        {"event": "child_failed", "scope": "a/0", "key": "k/0", "error": "builtins.OSError"},
    ),
    (
        ChildLogged("a/0", "k/0", [], variant="v", input="i"),
        {"event": "child", "scope": "a/0", "key": "k/0", "events": [], "variant": "v", "input": "i"},
    ),
    (Routed(MODEL), {"event": "route", "next": "model"}),
    (Routed(None), {"event": "route", "next": None}),
    (StateEdited(UPDATE), {"event": "edit", "update": UPDATE}),
    (
        NoteWritten("limit", "run", "count", 3),
        {"event": "note", "owner": "limit", "scope": "run", "key": "count", "value": 3},
    ),
    (ToolStarted("a", "pay"), {"event": "tool_started", "call": "a", "name": "pay"}),
    (ToolStarted("a", "pay", {}), {"event": "tool_started", "call": "a", "name": "pay", "args": {}}),
    (ToolEnded("a", Outcome.RAISED), {"event": "tool_ended", "call": "a", "outcome": "raised"}),
    (ToolEnded("a", Outcome.PAUSED), {"event": "tool_ended", "call": "a", "outcome": "paused"}),
    (ToolEnded("a", Outcome.UNKNOWN), {"event": "tool_ended", "call": "a", "outcome": "unknown"}),
    (
        ToolEnded("a", Outcome.RETURNED, "pay", CallOutput(UPDATE)),
        {"event": "tool_ended", "call": "a", "outcome": "returned", "name": "pay", "update": UPDATE},
    ),
    (CallFinished("a", CallOutput(UPDATE)), {"event": "tool_result", "call": "a", "update": UPDATE}),
    (
        CallFinished("a", CallOutput(UPDATE), refused=True),
        {"event": "tool_result", "call": "a", "update": UPDATE, "refused": True},
    ),
    (
        CallFinished("a", CallOutput(UPDATE, is_command=True, goto="end"), return_direct=True),
        {"event": "tool_result", "call": "a", "update": UPDATE, "command": True, "goto": "end", "direct": True},
    ),
    (ChildLogged("a/0", "k/0", ["{}"]), {"event": "child", "scope": "a/0", "key": "k/0", "events": ["{}"]}),
    (
        Paused("a", [Interrupt("Pay?", "new", [REVIEW]), "pending"]),
        {"event": "pause", "task": "a", "interrupts": [{"value": "Pay?", "id": "new", "reviews": [REVIEW]}, "pending"]},
    ),
    (Resumed({"new": "yes"}), {"event": "resume", "answers": {"new": "yes"}}),
    (StoppedAtBreakpoint(), {"event": "breakpoint"}),
]
each_stored_form = pytest.mark.parametrize(
    ("event", "stored"), STORED_FORMS, ids=[event.kind for event, _ in STORED_FORMS]
)


@each_stored_form
def test_an_event_is_written_in_its_stored_form(event, stored):
    assert json.loads(json.dumps(event_to_json(event))) == stored


@each_stored_form
def test_a_stored_form_is_read_as_its_event(event, stored):
    assert event_from_json(stored) == event


@each_stored_form
def test_a_stored_form_survives_a_round_trip(event, stored):
    # Not implied by the two above: equal interrupts may differ in their reviews.
    assert event_to_json(event_from_json(stored)) == stored


def test_every_kind_of_event_has_a_stored_form_here():
    assert {type(event) for event, _ in STORED_FORMS} == set(Event.__subclasses__())


@pytest.mark.parametrize("stored", [{"event": "from_the_future"}, {}])
def test_an_unknown_event_is_refused(stored):
    with pytest.raises(ValueError, match="unknown event"):
        event_from_json(stored)


def test_an_opening_that_names_a_batch_is_still_read():
    stored = {"event": "child_opened", "scope": "a/0", "key": "k/0", "attempt": 2, "act_count": 1, "batch": "b"}
    assert event_from_json(stored) == ChildOpened("a/0", "k/0", attempt=2, act_count=1)
