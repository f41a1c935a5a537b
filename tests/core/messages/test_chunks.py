"""Adding chunks, and the previews of unfinished calls."""

import copy
import json
import pickle
from functools import reduce
from itertools import accumulate, pairwise
from operator import add

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolcall import AIMessage, AIMessageChunk
from toolcall.messages import deltas as deltas_module
from toolcall.messages import dumps, loads

from ..splitting import cut_points, split
from .support import Streaming, piece, pieces


def view(chunk):
    return copy.deepcopy(
        (chunk.to_message(), chunk.text, chunk.reasoning, chunk.tool_call_chunks, chunk.chunk_position)
    )


def is_start_of(part, whole):
    if isinstance(part, dict):
        return list(part) == list(whole)[: len(part)] and is_start_of(list(part.values()), list(whole.values()))
    if isinstance(part, list):
        return not part or (part[:-1] == whole[: len(part) - 1] and is_start_of(part[-1], whole[len(part) - 1]))
    if isinstance(part, str):
        return whole.startswith(part)
    return part == whole


texts = st.text('a "\\\n{]:,é😀\u2028', max_size=6)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)
STREAM = list(
    Streaming(
        [
            AIMessageChunk(reasoning="Hm"),
            AIMessageChunk("Pay"),
            AIMessageChunk("ing."),
            *pieces('{"to": ["A'),
            piece('{"n": 1', 1, name="log", id="b"),
            piece('l", "B"], "n": 12'),
            piece("50}"),
            AIMessageChunk(usage_metadata={"input_tokens": 1, "output_tokens": 2, "total_tokens": 3}),
        ]
    ).stream("Go.")
)


@given(st.dictionaries(texts, values, max_size=4), st.booleans(), st.sampled_from([None, 1]), cut_points)
def test_previews_lead_to_the_final_value_and_never_change(args, escaped, indent, cuts):
    text = json.dumps(args, ensure_ascii=escaped, indent=indent)
    total = None
    seen = []
    for chunk in Streaming(pieces(*filter(None, split(text, cuts)))).stream("Go."):
        total += chunk
        seen.append((total.tool_calls[0], copy.deepcopy(total.tool_calls[0])))
    *previews, (final, _) = seen
    assert final == {"name": "pay", "args": args, "id": "a", "type": "tool_call"}
    assert previews[-1][0]["args"] == args
    for preview, as_it_was in previews:
        assert preview == as_it_was
        assert preview["partial"] is True
        assert is_start_of(preview["args"], args)


@given(st.text('{}[]":,\\u1d8 tN-e'), cut_points)
def test_a_preview_of_any_text_is_a_dict(text, cuts):
    for total in accumulate(pieces(*split("{" + text, cuts)[:30])):
        assert isinstance(total.tool_calls[0]["args"], dict)


@given(st.lists(st.integers(0, 999), max_size=4))
def test_grouping_does_not_matter_and_operands_do_not_change(cuts):
    groups = [sum(group) for group in split(STREAM, cuts) if group]
    before = [view(group) for group in groups]
    from_left = reduce(add, groups)
    from_right = reduce(lambda right, left: left + right, reversed(groups))
    assert view(from_left) == view(from_right) == view(sum(STREAM))
    assert [view(group) for group in groups] == before


def test_a_sum_can_be_continued_in_two_ways():
    start = sum(pieces('{"to": "A'))
    left = start + piece("l")
    right = start + piece("nn")
    assert [total.tool_calls[0]["args"]["to"] for total in (left, right, start, left)] == ["Al", "Ann", "A", "Al"]


def test_reading_each_sum_and_the_one_before_takes_linear_work(monkeypatch):
    sizes = []
    original = deltas_module.Total.add

    def counting_add(self, new):
        sizes.append(len(new))
        return original(self, new)

    monkeypatch.setattr(deltas_module.Total, "add", counting_add)
    for before, after in pairwise(accumulate(pieces('{"to": "', *"x" * 200))):
        assert after.tool_calls != before.tool_calls
    assert sum(sizes) < 3 * 200


@pytest.mark.parametrize("count", [1, 6, len(STREAM)])
@pytest.mark.parametrize("clone", [copy.copy, copy.deepcopy, lambda chunk: pickle.loads(pickle.dumps(chunk))])
def test_a_sum_can_be_copied_and_stored(count, clone):
    total = sum(STREAM[:count])
    assert view(clone(total)) == view(total)
    assert sum(STREAM[count:], clone(total)) == sum(STREAM)
    assert loads(dumps(total)) == total


def test_the_finished_sum():
    total = sum(STREAM)
    assert total.text == "Paying."
    assert total.reasoning == "Hm"
    assert total.usage_metadata["total_tokens"] == 3
    assert [call["args"] for call in total.tool_calls] == [{"to": ["Al", "B"], "n": 1250}]
    assert [call["args"] for call in total.invalid_tool_calls] == ['{"n": 1']
    assert [chunk.chunk_position for chunk in STREAM[-2:]] == [None, "last"]


def test_a_call_that_proved_invalid_is_not_previewed_again():
    first = sum(Streaming(pieces('{"n": 1')).stream("Go."))
    assert [call["name"] for call in (first + piece("{", name="log")).tool_calls] == ["log"]


def test_a_preview_cannot_be_passed_off_as_a_whole_call():
    with pytest.raises(ValueError, match="preview"):
        AIMessageChunk(tool_calls=sum(pieces('{"to": "A')).tool_calls)


def test_a_chunk_adds_only_to_a_chunk():
    with pytest.raises(TypeError):
        AIMessageChunk("a") + AIMessage("b")
