"""Splitting server-sent events."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolcall.wire.sse import EventSplitter

from ..splitting import cut_points, split

EVENTS = '\ufeffdata: {"a": "é\u2028"}\n\n: ping\n\n\nevent: b\nid: 1\ndata:{"b":\ndata: 2}\n\nretry: 5\n\ndata: [DONE]'


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@given(cuts=cut_points, ending=st.sampled_from(["", "\n", "\n\n"]))
def test_events_survive_any_split_and_line_ending(newline, cuts, ending):
    splitter = EventSplitter()
    events = [e for data in split((EVENTS + ending).replace("\n", newline).encode(), cuts) for e in splitter.feed(data)]
    assert events + splitter.finish() == [{"a": "é\u2028"}, {"b": 2}, "[DONE]"]


def test_a_broken_event_is_reported_and_a_cut_one_is_not_guessed_at():
    splitter = EventSplitter()
    assert "not JSON" in splitter.feed(b'data: {"a": 1\n\ndata: {"a": 1')[0]["error"]["message"]
    assert splitter.finish() == []
