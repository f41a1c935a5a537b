"""Reading saved events whose framing is incomplete."""

import pytest

from toolcall.wire.saved import saved_events


@pytest.mark.parametrize(
    "text",
    [
        'data: {"a": 1}\ndata: {"b": {}}\ndata: [DONE]',
        'event: a\ndata: {"a": 1}\n: ping\nevent: b\ndata: {"b":\ndata: {}\ndata: }\ndata: [DONE]\n',
        'data: keep-alive\ndata: {"a": 1}\ndata:\ndata: {"b": {}}\n \ndata: [DONE]\n',
        '{"a": 1}\n\n{"b": {}}\n[DONE]\n',
    ],
)
def test_every_event_is_found(text):
    assert saved_events(text.encode()) == [{"a": 1}, {"b": {}}, "[DONE]"]


def test_a_name_stays_with_the_data_after_it():
    events = saved_events(b'data: {"a": 1}\nevent: error\ndata: {"message": "No"}\n')
    assert events == [{"a": 1}, {"error": {"message": "No"}}]


def test_a_damaged_event_is_not_skipped():
    events = saved_events(b'data: {"a": 1\ndata: {"b": 2}\ndata: [DONE]\n')
    assert "not JSON" in events[0]["error"]["message"]
