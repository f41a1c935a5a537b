"""Estimating tokens in any script."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolcall import AIMessage, HumanMessage
from toolcall.messages import count_tokens_approximately
from toolcall.messages.text_size import split_text, text_size


def tokens_of(message):
    return count_tokens_approximately([message]) - count_tokens_approximately([HumanMessage("")])


@pytest.mark.parametrize(
    ("character", "tokens"),
    [
        ("a", 25),
        ("é", 25),
        ("—", 25),
        ("ж", 50),
        ("ع", 50),
        ("क", 75),
        ("ก", 75),
        ("会", 100),
        ("한", 100),
        ("😀", 300),
    ],
)
def test_a_hundred_characters(character, tokens):
    assert tokens_of(HumanMessage(character * 100)) == tokens


def test_arguments_and_reasoning_are_counted_by_script_too():
    call = {"name": "say", "args": {"text": "会" * 100}, "id": "c"}
    reply = AIMessage([{"type": "reasoning", "reasoning": "会" * 100}], tool_calls=[call])
    assert tokens_of(reply) == 204


@given(text=st.text("a ж会😀"), max_size=st.integers(1, 40))
def test_a_split_keeps_all_the_text_in_parts_that_fit(text, max_size):
    parts = list(split_text(text, max_size))
    assert "".join(parts) == text
    assert all(text_size(part) <= max_size or len(part) == 1 for part in parts)
