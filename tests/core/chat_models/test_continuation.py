"""A reply that Gemini hands over in several responses is one reply. The responses are written by hand."""

import json
from contextlib import contextmanager

import pytest

from toolcall import ProviderError, init_chat_model
from toolcall.chat_models.continuation import MAX_CONTINUATIONS
from toolcall.testing import UnusedExchangeWarning, recording
from toolcall.testing.canned_server import CannedResponse, canned_server

BUSY = CannedResponse(503, b'{"error": {"message": "Busy."}}')


def part(content, token=None, stream=False, finish="CONTINUATION"):
    candidate = {"content": {"parts": [{"text": content} if isinstance(content, str) else content]}}
    candidate |= {"finishReason": finish, "continuationToken": token} if token else {"finishReason": "STOP"}
    usage = {"promptTokenCount": 10, "candidatesTokenCount": 5}
    text = json.dumps({"candidates": [candidate], "usageMetadata": usage})
    return CannedResponse(200, (f"data: {text}\n\n" if stream else text).encode())


@contextmanager
def gemini(*responses):
    bodies = []
    with canned_server(list(responses), bodies) as url:
        yield init_chat_model("gemini:m", base_url=url, api_key="test"), bodies


def tokens(bodies):
    return [body.get("continuationToken") for body in bodies]


@pytest.fixture(autouse=True)
def no_backoff(monkeypatch):
    monkeypatch.setattr("toolcall.chat_models.retries.FIRST_RETRY_DELAY", 0)


@pytest.mark.parametrize("stream", [False, True])
async def test_the_parts_add_up(stream):
    with gemini(part("One", "YQ==", stream), part(" two", "Yg==", stream), part(" three", None, stream)) as (
        model,
        sent,
    ):
        reply = sum([chunk async for chunk in model.astream("Count.")]) if stream else model.invoke("Count.")
    assert reply.text == "One two three"
    assert reply.finish_reason == "stop"
    assert reply.usage_metadata == {"input_tokens": 30, "output_tokens": 15, "total_tokens": 45}
    assert "continuation_token" not in reply.response_metadata
    assert tokens(sent) == [None, "YQ==", "Yg=="]
    assert sent[2]["contents"] == sent[0]["contents"]


def test_a_token_without_a_finish_reason_is_followed():
    with gemini(part("One", "YQ==", finish=None), part(" two")) as (model, _):
        assert model.invoke("Count.").text == "One two"


def test_calls_of_every_part_are_kept():
    first, second = ({"functionCall": {"name": "pay", "args": {"amount": n}}} for n in (1, 2))
    with gemini(part(first, "YQ=="), part(second)) as (model, _):
        calls = model.invoke("Pay.").tool_calls
    assert [call["args"] for call in calls] == [{"amount": 1}, {"amount": 2}]
    assert calls[0]["id"] != calls[1]["id"]


def test_only_the_part_that_failed_is_retried():
    with gemini(part("One", "YQ=="), BUSY, part(" two")) as (model, sent):
        assert model.invoke("Count.").text == "One two"
    assert tokens(sent) == [None, "YQ==", "YQ=="]


def test_a_reply_is_not_started_again_when_a_later_part_fails():
    with gemini(part("One", "YQ=="), BUSY) as (model, sent), pytest.raises(ProviderError):
        model.invoke("Count.")
    assert tokens(sent) == [None, "YQ==", "YQ==", "YQ=="]


def test_a_later_part_that_breaks_off_is_no_success():
    cut = CannedResponse(200, b'data: {"candidates": [{"content": {"parts": [{"text": " tw"}]}}]}\n\n')
    with gemini(part("One", "YQ==", stream=True), cut) as (model, _), pytest.raises(ProviderError) as caught:
        list(model.stream("Count."))
    assert caught.value.kind == "incomplete_stream"


@pytest.mark.parametrize(("different", "requests"), [(1, 2), (99, MAX_CONTINUATIONS + 1)])
def test_an_endless_reply_ends_as_cut_off(different, requests):
    with gemini(*(part("More", f"t{n}") for n in range(different))) as (model, sent):
        reply = model.invoke("Count.")
    assert len(sent) == requests
    assert reply.finish_reason == "length"
    assert reply.response_metadata["continuation_token"]


def test_it_replays(tmp_path):
    path = tmp_path / "parts.json"
    with gemini(part("One", "YQ=="), BUSY, part(" two")) as (model, _), recording(path, "record"):
        model.invoke("Count.")
    with recording(path):
        assert model.invoke("Count.").text == "One two"


def test_a_recording_that_was_not_continued_still_replays(tmp_path, monkeypatch):
    path = tmp_path / "first_part.json"
    with gemini(part("One", "YQ==")) as (model, _), recording(path, "record"), monkeypatch.context() as patch:
        patch.setattr("toolcall.chat_models.continuation.MAX_CONTINUATIONS", 0)
        model.invoke("Count.")
    with recording(path):
        assert model.invoke("Count.").finish_reason == "length"


def test_a_stream_is_not_continued_live_after_its_replay(tmp_path):
    path = tmp_path / "parts.json"
    parts = [part("One", "YQ==", stream=True), part(" two", stream=True)]
    with gemini(*parts, parts[1]) as (model, sent):
        with recording(path, "record"):
            list(model.stream("Count."))
        with pytest.warns(UnusedExchangeWarning), recording(path):
            stream = model.stream("Count.")
            next(stream)
        with pytest.raises(RuntimeError, match="inside the block"):
            list(stream)
    assert len(sent) == 2
