"""Trimming a history to a budget."""

import pytest

from toolcall import AIMessage, HumanMessage, SystemMessage, ToolMessage
from toolcall.messages import count_tokens_approximately, trim_messages


def calling(*ids):
    return AIMessage(tool_calls=[{"name": "pay", "args": {"n": 1}, "id": id} for id in ids])


HISTORY = [
    SystemMessage("Be brief."),
    HumanMessage("Pay both."),
    calling("a", "b"),
    ToolMessage("Paid.", tool_call_id="a"),
    ToolMessage("Paid.", tool_call_id="b"),
    AIMessage("Done."),
    HumanMessage("Again."),
    AIMessage(invalid_tool_calls=[{"name": "pay", "args": "{", "id": "a"}]),
    ToolMessage("Cut off.", tool_call_id="a"),
]


@pytest.mark.parametrize(
    ("budget", "options", "kept"),
    [
        (9, {}, range(9)),
        (6, {}, [5, 6, 7, 8]),
        (1, {}, []),
        (7, {"start_on": "human"}, [6, 7, 8]),
        (4, {"include_system": True}, [0, 6, 7, 8]),
        (0, {"include_system": True}, [0]),
        (2, {"end_on": ("human", SystemMessage)}, [5, 6]),
        (4, {"strategy": "first"}, [0, 1]),
        (6, {"strategy": "first", "end_on": ToolMessage}, range(5)),
    ],
)
def test_trimming_keeps_calls_with_their_results(budget, options, kept):
    history = list(HISTORY)
    assert trim_messages(history, max_tokens=budget, token_counter=len, **options) == [HISTORY[at] for at in kept]
    assert history == HISTORY


def test_trimming_by_the_rough_count():
    budget = count_tokens_approximately(HISTORY[2:])
    assert trim_messages(HISTORY, max_tokens=budget) == HISTORY[2:]
    assert trim_messages(HISTORY, max_tokens=budget - 1) == HISTORY[5:]
    assert trim_messages([], max_tokens=1) == []
