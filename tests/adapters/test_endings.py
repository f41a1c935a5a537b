"""How a reply ends decides what may run, on every wire. The replies here are written by hand or by the fakes."""

import json

import pytest
from pydantic import BaseModel

from tests.adapters.wires import WIRES, adapter, call
from toolcall import AIMessage, ProviderError
from toolcall.adapters import fakes
from toolcall.agent import create_agent
from toolcall.agent.middleware import wrap_tool_call
from toolcall.errors import StructuredOutputValidationError
from toolcall.testing import PROVIDERS, FakeProvider
from toolcall.testing.canned_server import CannedResponse, canned_server

every_wire = pytest.mark.parametrize("wire", WIRES)
whole_and_streamed = pytest.mark.parametrize("stream", [False, True])
TWO_CALLS = [call("call00001", amount=1), call("call00002", amount=2)]
REASON_FIELDS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "reason")
TOTAL_FIELDS = ("total_tokens", "totalTokenCount", "totalTokens")


def pay(amount: int):
    """Pay."""


def replaced(value, fields, new):
    """A copy of a JSON value, in which each of `fields` that is set has the value `new`."""
    if isinstance(value, list):
        return [replaced(item, fields, new) for item in value]
    if isinstance(value, dict):
        return {key: new if key in fields and item else replaced(item, fields, new) for key, item in value.items()}
    return value


def parse(wire, body, tools=(pay,), **options):
    speaker = adapter(wire)[0]
    return (speaker.parse_stream if isinstance(body, list) else speaker.parse)(body, tools, **options)


def ending_with(reason, wire, stream=False, calls=(), text="The total is 1", **options):
    message = AIMessage(text, tool_calls=list(calls), finish_reason="length")
    return parse(wire, replaced(fakes.render(wire, message, stream=stream), REASON_FIELDS, reason), **options)


def kinds(reply):
    return [invalid["kind"] for invalid in reply.invalid_tool_calls]


def chat(finish, **fields):
    return {"choices": [{"message": {"content": "Hi"}, "finish_reason": finish, **fields}]}


@every_wire
@whole_and_streamed
@pytest.mark.parametrize("reason", ["refusal", "schema_enforcement_failed", "content_filter", "SAFETY", "sensitive"])
def test_no_call_of_a_discarded_reply_is_valid(wire, stream, reason):
    reply = ending_with(reason, wire, stream, TWO_CALLS)
    assert reply.tool_calls == []
    assert len(reply.invalid_tool_calls) == 2
    assert reply.finish_reason in ("content_filter", "other")


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_wrapper_cannot_repair_a_discarded_call(provider):
    reached = []

    @wrap_tool_call
    def watch(request, handler):
        reached.append(request.tool_call)
        return handler(request)

    calls = [call("call00001", "unknown"), call("call00002", amount="many"), call("call00003", amount=3)]
    with FakeProvider([AIMessage(tool_calls=calls, finish_reason="content_filter"), "Sorry."]) as fake:
        state = create_agent(fake.model(provider), [pay], middleware=[watch]).invoke({"messages": "Pay."})
    assert reached == []
    assert state["messages"][-1].text == "Sorry."


def test_a_refusal_beside_a_call_discards_it():
    message = {"refusal": "No.", "tool_calls": [{"id": "a", "function": {"name": "pay", "arguments": '{"amount":1}'}}]}
    assert kinds(parse("openai-chat", chat("tool_calls", message=message))) == ["not_allowed"]


def test_calls_before_a_fallback_are_discarded():
    first, second = ({"type": "tool_use", "id": f"t{n}", "name": "pay", "input": {"amount": n}} for n in (1, 2))
    reply = parse("anthropic", {"content": [first, {"type": "fallback"}, second], "stop_reason": "tool_use"})
    assert [valid["args"] for valid in reply.tool_calls] == [{"amount": 2}]
    assert kinds(reply) == ["not_allowed"]


def test_discarded_text_is_not_an_answer():
    class Verdict(BaseModel):
        ok: bool

    body = {"content": [{"type": "text", "text": '{"ok": true}'}], "stop_reason": "schema_enforcement_failed"}
    with canned_server([CannedResponse(200, json.dumps(body).encode())], []) as url, FakeProvider() as fake:
        model = fake.model("anthropic", base_url=url, profile={"structured_output": True})
        with pytest.raises(StructuredOutputValidationError, match="discard"):
            model.with_structured_output(Verdict, method="json_schema").invoke("Well?")


@every_wire
@whole_and_streamed
@pytest.mark.parametrize(
    ("reason", "kind", "retryable"),
    [
        ("network_error", "server", True),
        ("TIMEOUT", "server", True),
        ("MALFORMED_RESPONSE", "server", True),
        ("USER_CANCEL", "server", False),
        ("PUP_LIMITED_DISABLED", "authentication", False),
        ("MISSING_THOUGHT_SIGNATURE", "bad_request", False),
        ("malformed_tool_use", "malformed_tool_call", False),
        ("UNEXPECTED_TOOL_CALL", "malformed_tool_call", False),
    ],
)
def test_half_an_answer_that_failed_raises(wire, stream, reason, kind, retryable):
    with pytest.raises(ProviderError, match=reason) as caught:
        ending_with(reason, wire, stream)
    assert caught.value.kind == kind
    assert caught.value.retryable is retryable


@pytest.mark.parametrize("reason", ["upstream_error", "ABORTED", "generation_failed", "timed_out"])
def test_an_unknown_reason_that_names_a_failure_raises(reason):
    with pytest.raises(ProviderError, match=reason):
        ending_with(reason, "openai-chat")


@every_wire
@pytest.mark.parametrize(
    ("reason", "finish"),
    [("server_timeout", "other"), ("TOO_MANY_TOOL_CALLS", "other"), ("reasoning_deadline_exceeded", "length")],
)
def test_calls_do_not_hide_an_interruption(wire, reason, finish):
    assert ending_with(reason, wire, calls=TWO_CALLS).finish_reason == finish


@pytest.mark.parametrize("details", [None, {"reason": "novel"}])
def test_an_incomplete_response_is_never_a_success(details):
    item = {"type": "function_call", "call_id": "a", "name": "pay", "arguments": '{"amount": 1'}
    reply = parse("openai-responses", {"status": "incomplete", "incomplete_details": details, "output": [item]})
    assert reply.finish_reason == "other"
    assert kinds(reply) == ["cut_off"]


@pytest.mark.parametrize("status", ["queued", "in_progress", "cancelled"])
def test_an_unfinished_response_raises_and_is_not_asked_for_again(status):
    with pytest.raises(ProviderError) as caught:
        parse("openai-responses", {"status": status, "output": []})
    assert caught.value.retryable is False


@pytest.mark.parametrize(
    ("event", "status", "finish"),
    [("completed", "in_progress", "stop"), ("completed", "incomplete", "other"), ("incomplete", "completed", "other")],
)
def test_a_closing_event_that_disagrees_with_its_response(event, status, finish):
    events = [{"type": f"response.{event}", "response": {"status": status}}]
    assert parse("openai-responses", events).finish_reason == finish


def test_compaction_pauses_the_turn():
    assert ending_with("compaction", "anthropic").response_metadata["paused"] is True


@pytest.mark.parametrize(
    ("reason", "native", "finish"),
    [
        ("stop", "refusal", "content_filter"),
        ("stop", "MAX_TOKENS", "length"),
        ("error", "PROHIBITED_CONTENT", "content_filter"),
        ("length", "STOP", "length"),
        ("stop", "novel_error", "stop"),
        ("content_filter: RECITATION", None, "content_filter"),
    ],
)
def test_the_graver_of_a_gateways_two_reasons_counts(reason, native, finish):
    assert parse("openai-chat", chat(reason, native_finish_reason=native)).finish_reason == finish


@pytest.mark.parametrize(
    "body",
    [
        chat("error", native_finish_reason="MALFORMED_FUNCTION_CALL"),
        chat("function_call_filter: MALFORMED_FUNCTION_CALL"),
    ],
)
def test_a_malformed_call_behind_a_gateway(body):
    with pytest.raises(ProviderError) as caught:
        parse("openai-chat", body)
    assert caught.value.kind == "malformed_tool_call"


@pytest.mark.parametrize("reasons", [("SAFETY", "STOP"), ("MAX_TOKENS", "SAFETY"), ("STOP", "SAFETY")])
def test_the_gravest_reason_of_a_stream_counts(reasons):
    events = [{"candidates": [{"finishReason": reason}]} for reason in reasons]
    assert parse("gemini", events).finish_reason == "content_filter"


@whole_and_streamed
def test_an_unexpected_call_reads_as_an_unknown_tool_does_elsewhere(stream):
    calls = [call("call00001", amount=1), call("call00002", "refund", amount=2)]
    reply = ending_with("UNEXPECTED_TOOL_CALL", "gemini", stream, calls)
    elsewhere = ending_with("tool_use", "anthropic", stream, calls)
    assert kinds(reply) == ["unknown_tool"]
    assert reply.invalid_tool_calls[0]["error"] == elsewhere.invalid_tool_calls[0]["error"]
    assert [valid["args"] for valid in reply.tool_calls] == [{"amount": 1}]
    assert reply.finish_reason == "tool_calls"


@pytest.mark.parametrize(
    ("names", "options", "expected"),
    [
        (["pay"], {}, ["not_allowed"]),
        (["pay"], {"tools": ()}, ["unknown_tool"]),
        (["pay", "refund"], {"tool_choice": "none"}, ["not_allowed", "unknown_tool"]),
    ],
)
def test_a_call_that_may_be_the_unexpected_one_is_invalid(names, options, expected):
    calls = [call(name, name, amount=1) for name in names]
    assert kinds(ending_with("UNEXPECTED_TOOL_CALL", "gemini", calls=calls, **options)) == expected


@pytest.mark.parametrize("wire", ["openai-chat", "openai-responses", "mistral", "gemini", "bedrock"])
@whole_and_streamed
@pytest.mark.parametrize(("stated", "kept"), [(5000, 5000), (7, 100)])
def test_a_stated_total_is_kept_unless_it_is_too_small(wire, stream, stated, kept):
    message = AIMessage("Hi", usage_metadata={"input_tokens": 10, "output_tokens": 90, "total_tokens": 100})
    request = {"stream_options": {"include_usage": True}}
    body = replaced(fakes.render(wire, message, stream=stream, request=request), TOTAL_FIELDS, stated)
    assert parse(wire, body).usage_metadata["total_tokens"] == kept


@pytest.mark.parametrize(
    ("wire", "body"),
    [
        ("openai-chat", chat("stop") | {"usage": {"total_tokens": 11}}),
        ("gemini", {"usageMetadata": {"totalTokenCount": 11}}),
    ],
)
def test_a_total_alone_is_kept(wire, body):
    assert parse(wire, body).usage_metadata["total_tokens"] == 11


@whole_and_streamed
@pytest.mark.parametrize(("outer", "total"), [(None, 11), ({"prompt_tokens": 20, "completion_tokens": 3}, 23)])
def test_usage_inside_a_choice_counts_if_there_is_no_other(stream, outer, total):
    body = chat("stop", usage={"prompt_tokens": 8, "completion_tokens": 3}) | {"usage": outer}
    if stream:
        body["choices"][0]["delta"] = body["choices"][0].pop("message")
    assert parse("openai-chat", [body] if stream else body).usage_metadata["total_tokens"] == total
