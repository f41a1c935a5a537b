"""FakeProvider as each vendor's own SDK sees it."""

import pytest

from toolcall.testing import ContextOverflow, FakeProvider, HttpError, StreamError

from .sdk_readers import SDKS, Call, Reading, status_of
from .support import ARGS, HI, REPLY, every_wire, whole_and_streamed


@every_wire
def test_the_sdk_reads_the_same_reply_whole_and_streamed(wire):
    sdk = SDKS[wire]
    with FakeProvider([REPLY, REPLY]) as fake:
        whole = sdk.read(fake.url, False, HI)
        streamed = sdk.read(fake.url, True, HI)

    made_up_id = whole.calls[0].id
    assert len(made_up_id) >= 8
    assert whole == Reading(
        reasoning=REPLY.reasoning,
        text=REPLY.text,
        calls=[Call(made_up_id, "weather", ARGS), Call("abcdefghi", "now", {})],
        finish_reason=sdk.finish_reason_with_calls,
        input_tokens=30,
        output_tokens=12,
    )
    assert streamed == whole
    assert [request.wire for request in fake.requests] == [wire, wire]
    assert [request.model for request in fake.requests] == ["m", "m"]
    assert [request.stream for request in fake.requests] == [False, True]


@every_wire
@whole_and_streamed
def test_the_sdk_raises_for_errors_and_refusals(wire, stream):
    sdk = SDKS[wire]
    script = [HttpError(429, "Slow down"), HttpError(), HttpError(401, "Bad key"), ContextOverflow()]
    expected_errors = [
        (429, "Slow down"),
        (500, "Internal Server"),
        (401, "Bad key"),
        (400, sdk.overflow_words),
        (400, "run out"),
    ]
    # Mistral's SDK would not send an unknown role, but its API refuses a system message at the end.
    refused_role = "system" if wire == "mistral" else "robot"

    with FakeProvider(script) as fake:
        with pytest.raises(sdk.error_class, match="must be one of|last message") as refused:
            sdk.read(fake.url, stream, [*HI, {"role": refused_role, "content": "Hi"}])
        assert status_of(refused.value) == 400

        for status, words in expected_errors:
            with pytest.raises(sdk.error_class, match=words) as raised:
                sdk.read(fake.url, stream, HI)
            assert status_of(raised.value) == status
            if wire.startswith("openai"):
                has_overflow_code = raised.value.code == "context_length_exceeded"
                assert has_overflow_code == (words == sdk.overflow_words)

    refused_request, *accepted_requests = fake.requests
    assert refused_request.violations
    assert [request.violations for request in accepted_requests] == [[]] * 5


@every_wire
@whole_and_streamed
def test_the_sdk_meets_an_error_inside_a_stream(wire, stream):
    with FakeProvider([StreamError(REPLY, message="It broke")]) as fake, pytest.raises(Exception) as raised:
        SDKS[wire].read(fake.url, stream, HI)
    assert "It broke" in f"{raised.value} {getattr(raised.value, 'body', '')}"
